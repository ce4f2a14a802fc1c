//! Any text parses or is refused without a panic, and what is printed parses to the same path.

#![no_main]

use plimsoll::internals::reprint_field_path;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(printed) = reprint_field_path(text) {
        assert_eq!(reprint_field_path(&printed).as_ref(), Some(&printed));
    }
});

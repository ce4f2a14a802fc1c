//! Any text parses or is refused without a panic, and what is printed parses to the same path.

#![no_main]

#[allow(dead_code)]
#[path = "../../../src/objects/field_path.rs"]
mod field_path;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(path) = text.parse::<field_path::FieldPath>() {
        assert_eq!(path.to_string().parse(), Ok(path));
    }
});

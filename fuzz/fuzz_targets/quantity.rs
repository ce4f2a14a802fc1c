//! Any text parses or is refused without a panic, and a plain number agrees with floating point.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((units, millis)) = plimsoll::internals::parse_quantity(text) else { return };
    assert!(0 <= units && units <= millis);
    if let Ok(float @ 0.0..1e15) = text.parse::<f64>() {
        assert!((units as f64 - float).abs() <= 1.0, "{text} gave {units}");
    }
});

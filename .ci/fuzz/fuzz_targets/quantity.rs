//! Any text parses or is refused without a panic, and a plain number agrees with floating point.

#![no_main]

#[allow(dead_code)]
#[path = "../../../src/objects/quantity.rs"]
mod quantity;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(quantity) = text.parse::<quantity::Quantity>() else { return };
    let (units, millis) = (quantity.units(), quantity.millis());
    assert!(0 <= units && units <= millis);
    if let Ok(float @ 0.0..1e15) = text.parse::<f64>() {
        assert!((units as f64 - float).abs() <= 1.0, "{text} gave {units}");
    }
});

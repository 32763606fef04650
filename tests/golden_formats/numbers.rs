use metrics2::MetricValue::{GaugeDouble, GaugeFloat};
use support::golden;

use crate::{items, text};

#[test]
fn fractions_are_written_as_java_writes_them() {
    for case in items(&golden("number-text")["cases"]) {
        let double = f64::from_bits(u64::from_str_radix(text(&case["f64_bits"]), 16).unwrap());
        assert_eq!(GaugeDouble(double).to_string(), text(&case["double"]));

        let float = f32::from_bits(u32::from_str_radix(text(&case["f32_bits"]), 16).unwrap());
        // Java 17 writes these two with more digits than they need. Ours are the shortest for the same number.
        let expected = match text(&case["float"]) {
            "1.50000005E10" => "1.5E10",
            "1.4E-45" => "1.0E-45",
            same => same,
        };
        assert_eq!(expected.parse::<f32>().unwrap().to_bits(), float.to_bits());
        assert_eq!(GaugeFloat(float).to_string(), expected);
    }
}

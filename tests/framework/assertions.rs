use std::panic::{AssertUnwindSafe, catch_unwind};

use metrics2::testing::*;
use metrics2::{MetricsCollector, MetricsRecord};

fn records() -> Vec<MetricsRecord> {
    let mut collector = MetricsCollector::new();
    collector
        .add_record("Queue")
        .tag("User", "alice")
        .counter("Apps", 3_u64)
        .gauge("AllocatedMB", 5)
        .gauge("Ratio", 0.5_f32);
    collector.add_record("Queue").tag("User", "bob").counter("Apps", 4_u64);
    collector.into_records()
}

#[test]
fn true_claims_pass_whatever_the_width() {
    let records = records();
    assert_gauge("AllocatedMB", 5_u64, &records);
    assert_gauge("Ratio", 0.500001, &records[0]);
    assert_gauge_gt("AllocatedMB", 4, &records);
    assert_gauge_gte("AllocatedMB", 5, &records);
    assert_counter_gt("Apps", 3, with_tag("User", "bob", &records));
    assert_eq!((get_counter("Apps", &records[0]), get_gauge("AllocatedMB", &records)), (3, 5));
}

#[test]
fn false_claims_say_what_was_there() {
    let records = records();
    let cases: [(&dyn Fn(), &str); 8] = [
        (&|| assert_gauge("AllocatedMb", 5, &records), "the nearest names are `AllocatedMB`"),
        (&|| assert_gauge("AllocatedMB", 6, &records), "is 5"),
        (&|| assert_gauge_gt("AllocatedMB", 5, &records), "is 5"),
        (&|| assert_gauge("Ratio", 0.5001, &records), "is 0.5"),
        (&|| assert_counter("AllocatedMB", 5, &records), "is a gauge (of 5), not a counter"),
        (&|| assert_counter("Apps", 3, &records), "4 in Queue [User=bob]"),
        (&|| assert_tag("User", "bob", &records[0]), "alice"),
        (&|| assert_quantile_gauges("Sync", "Latency", &records), "there is no gauge `Sync"),
    ];
    for (claim, part) in cases {
        let message = *catch_unwind(AssertUnwindSafe(claim)).unwrap_err().downcast::<String>().unwrap();
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn a_percentile_can_be_read_as_an_integer_whatever_its_samples() {
    let mut collector = metrics2::MetricsCollector::new();
    collector.add_record("Disk").gauge("Sync99thPercentileTime", 1.6);
    assert_eq!(metrics2::testing::get_gauge("Sync99thPercentileTime", &collector), 2);
}

use metrics2::testing::get_metrics;
use metrics2::{Metrics, MutableCounterLong, MutableQuantiles, MutableRates, MutableStat, Unit};

#[derive(Default, Metrics)]
struct Disk {
    #[metric(unit = Bytes)]
    written: MutableCounterLong,
    #[metric(unit = Milliseconds, extended)]
    sync: MutableStat,
    #[metric(unit = Milliseconds)]
    read: MutableQuantiles,
    #[metric(unit = Milliseconds)]
    calls: MutableRates,
}

#[test]
fn what_is_measured_has_the_unit_and_counts_of_samples_have_none() {
    let disk = Disk::default();
    disk.calls.add("open", 1);
    let records = get_metrics(&disk);
    assert_eq!(records[0].metrics().len(), 17);
    for metric in records[0].metrics() {
        let expected = match metric.name() {
            "Written" => Some(Unit::Bytes),
            name => name.ends_with("Time").then_some(Unit::Milliseconds),
        };
        assert_eq!(metric.info().unit(), expected, "{}", metric.name());
    }
}

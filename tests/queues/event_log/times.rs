//! The field `at`.

use metrics2::ManualClock;
use metrics2::testing::get_gauge;
use queue_metrics::events::TimeUnit;

use super::{refusal, start};

/// Whether an app that runs at `from` has run for an hour at `to`.
fn is_an_hour(unit: TimeUnit, from: &str, to: &str) -> bool {
    let (system, replay) = start(ManualClock::new());
    let mut replay = replay.with_time_unit(unit);
    let log = format!(
        r#"{{"op":"run_app_attempt","queue":"root","user":"ann","app":"a","at":{from}}}
        {{"op":"add_queue","queue":"root","at":{to}}}"#
    );
    for step in replay.read(log.as_bytes()) {
        assert_eq!(step.unwrap().warnings().next(), None);
    }
    let snapshot = system.snapshot();
    let buckets: [i64; 2] = ["running_0", "running_60"]
        .map(|name| get_gauge(name, snapshot.source("QueueMetrics,q0=root").unwrap()));
    assert!(buckets.contains(&1), "{from}: {buckets:?}");
    buckets == [0, 1]
}

#[test]
fn a_time_is_read_to_the_millisecond_in_any_spelling_and_unit() {
    for (unit, time) in [
        (TimeUnit::Milliseconds, "1767254400123.456"),
        (TimeUnit::Milliseconds, "1.767254400123E12"),
        (TimeUnit::Milliseconds, r#""1767254400123""#),
        (TimeUnit::Milliseconds, r#""2026-01-01T08:00:00.123Z""#),
        (TimeUnit::Milliseconds, r#""2026-01-01T08:00:00.123456+00:00""#),
        (TimeUnit::Seconds, r#""2026-01-01T08:00:00.123456789Z""#),
        (TimeUnit::Seconds, "1767254400.123"),
        (TimeUnit::Microseconds, "1767254400123456"),
        (TimeUnit::Nanoseconds, "1767254400123456789"),
    ] {
        let ends = [r#""2026-01-01T09:00:00.122Z""#, r#""2026-01-01T09:00:00.123Z""#];
        assert_eq!(ends.map(|end| is_an_hour(unit, time, end)), [false, true], "{time}");
    }
}

#[test]
fn a_time_that_could_mean_several_things_is_refused_with_an_example() {
    for time in
        [r#""2026-01-01T08:00:00""#, r#""01/02/2026""#, r#""0001-01-01T00:00:00Z""#, "-1", "1e30", "{}"]
    {
        let error = refusal(&format!(r#"{{"op":"snapshot","at":{time}}}"#));
        assert!(error.contains("2026-01-01T08:00:00Z"), "{error}");
    }
}

#[test]
fn short_lines_do_not_wait_for_a_step_without_end() {
    let dated = r#"{"op":"add_queue","queue":"a","at":1767254400000}
        {"op":"add_queue","queue":"b","at":1769254400000}
        "#;
    let log = [dated.as_bytes(), &b"\xff\n".repeat(600_000)].concat();
    let mut unread = &log[..];
    let step = start(ManualClock::new()).1.read(&mut unread).nth(1).unwrap().unwrap();
    assert_eq!((step.line(), step.has_wrong_time()), (2, false));
    assert!(!unread.is_empty());
}

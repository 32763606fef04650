mod damage;
mod events;
mod limits;
mod not_json;
mod numbers;
mod quantities;
mod times;
mod warnings;

use std::io::{self, Read};
use std::time::Duration;

use metrics2::testing::assert_gauge;
use metrics2::{ManualClock, MetricsSystem, jmx};
use proptest::prelude::*;
use queue_metrics::events::{LogErrorKind, Replay};
use queue_metrics::{QueueMetrics, QueueTree, Resource, Scheduler};
use support::{as_people_save, seeded};

const LOG: &str = r#"{"op":"submit_app_attempt","queue":"root.é","user":"alice","unmanaged":"true"}
{"op":"run_app_attempt","queue":"root.é","user":"alice","app":"a","unmanaged":true,"at":1000}
{"op":"allocate_resources","queue":"root.é","user":"alice","containers":2,"each":{"memory-mb":512,"gpu":1},"decr_pending":false}
{"op":"set_resource","queue":"root.é","user":"alice","kind":"am_used","resource":{"millicores":1500}}
{"op":"set_ratio","queue":"root","kind":"used_capacity","value":0.5,"at":3601000}
{"op":"preempt_container","queue":"root.b","resource":{"vcores":2},"seconds":1.5}
{"op":"move_node","to":"active"}
"#;

fn start(clock: ManualClock) -> (MetricsSystem, Replay) {
    let system = MetricsSystem::with_clock("ResourceManager", clock);
    let tree = QueueTree::builder().scheduler(Scheduler::Capacity).user_metrics(true).resource_types(["gpu"]);
    (system.clone(), Replay::new(tree.timing(true), &system).unwrap())
}

/// The `/jmx` document after the log, and its errors.
fn replayed(log: impl Read) -> (String, Vec<String>) {
    let (system, mut replay) = start(ManualClock::new());
    let errors = replay.read(log).filter_map(Result::err).map(|error| error.to_string()).collect();
    (jmx::encode(&system.snapshot()), errors)
}

/// The queue `root` after a log that has no bad line.
#[track_caller]
fn root_after(log: &str) -> QueueMetrics {
    let (_system, mut replay) = start(ManualClock::new());
    for step in replay.read(log.as_bytes()) {
        step.unwrap();
    }
    replay.tree().queue("root").unwrap()
}

/// The error for one line, which must change nothing.
#[track_caller]
fn refusal(line: &str) -> String {
    let (document, mut errors) = replayed(line.as_bytes());
    assert_eq!((errors.len(), document), (1, replayed(io::empty()).0), "{line}");
    errors.remove(0)
}

/// A line that allocates one container in `root`.
fn allocation(resource: &str) -> String {
    format!(
        r#"{{"op":"allocate_resources","queue":"root","user":"ann","containers":1,"each":{resource},"decr_pending":false}}"#
    )
}

#[track_caller]
fn allocated(resource: &str) -> Resource {
    root_after(&allocation(resource)).allocated_resources()
}

#[test]
fn a_log_as_people_save_it_reads_like_a_clean_one() {
    let clean = replayed(LOG.as_bytes());
    assert!(
        clean.1.is_empty()
            && clean.0.contains("\"running_60\":1")
            && clean.0.contains("\"AggregateVcoreSecondsPreempted\":3")
    );
    let respelled = LOG
        .replace("\"op\":\"move_node\"", "\"OP\": \" Move_Node \", \"from\": null")
        .replace("512", "512.0")
        .replace("gpu", "GPU");
    for (way, bytes) in as_people_save(LOG).into_iter().chain([("case and spelling", respelled.into())]) {
        assert_eq!(replayed(&bytes[..]), clean, "{way}");
    }
}

#[test]
fn a_bad_line_names_its_cause_and_changes_nothing() {
    let allocate = |rest: &str| {
        format!(r#"{{"op":"allocate_resources","queue":"root.new","user":"bob","at":9999999999,{rest}}}"#)
    };
    let long_user = format!(r#"{{"op":"submit_app","queue":"root.new","user":"{}"}}"#, "u".repeat(1025));
    let deep = format!(r#"{{"op":"add_queue","queue":"{}"}}"#, ["q"; 65].join("."));
    let clean = replayed(LOG.as_bytes()).0;
    for (line, cause) in [
        ("[1]", "expected a JSON object"),
        (r#"{"op":"add_queue""#, "not valid JSON"),
        (r#"{"op":"add_queue","queue":"a"} x"#, "trailing characters at column 32"),
        (r#"{"queue":"a"}"#, "`op` is missing"),
        (r#"{"op":"add_queu","queue":"a"}"#, "unknown op `add_queu`"),
        (r#"{"op":"add_queue","queue":"a","user":"b"}"#, "`add_queue` has no field `user`"),
        (r#"{"op":"set_app","app":"a","Usr":"b"}"#, "`set_app` has no field `Usr`; the nearest is `user`"),
        (r#"{"op":"add_queue","queue":"a","usr":"b"}"#, "no field `usr`; to skip such fields"),
        (r#"{"op":"add_queue","queue":"a","queue":"b"}"#, "`queue` is given twice"),
        (r#"{"op":"add_queue","queue":"root. a"}"#, "starts or ends with a space"),
        (r#"{"op":"finish_app","queue":"a","user":"b","state":"done"}"#, "one of completed, failed, killed"),
        (
            r#"{"op":"move_app","queue":"root.é","to":"new","user":"alice","app":"a","pending":true}"#,
            "is running in that queue",
        ),
        (
            r#"{"op":"finish_app_attempt","queue":"new","user":"alice","app":"a","pending":false}"#,
            "is not running",
        ),
        (r#"{"op":"remove_queue","queue":"root","at":9999999999}"#, "while it has child queues"),
        (
            r#"{"op":"set_resource","queue":"new","kind":"fair_share","resource":{}}"#,
            "belongs to the FairScheduler",
        ),
        (r#"{"op":"set_resource","queue":"new","kind":"max","user":"b","resource":{}}"#, "take a `user`"),
        (r#"{"op":"set_ratio","queue":"new","kind":"max_capacity","value":1e99}"#, "32-bit"),
        (r#"{"op":"move_node"}"#, "`from` or `to`"),
        (&allocate(r#""containers":1"#), "`each` or `total` is missing"),
        (&allocate(r#""containers":1,"each":{},"total":{}"#), "not both"),
        (&allocate(r#""containers":-1,"each":{}"#), "0 or more"),
        (&allocate(r#""containers":1,"each":{"vcors":1}"#), "`vcors` is no resource type; write `vcores`"),
        (&allocate(r#""containers":1,"each":{"gpu":1,"gpu":2}"#), "`gpu` is given twice"),
        (&allocate(r#""containers":1,"each":{"vcores":1,"millicores":2}"#), "not both"),
        (&allocate(r#""containers":1,"each":{"gpu":9223372036854775808}"#), "overflows 64 bits"),
        (
            &allocate(r#""containers":1,"each":{"memory-mb":8796093022208}"#),
            "overflows 64 bits as `memory-bytes`",
        ),
        (&allocate(r#""containers":2,"each":{"memory-mb":4398046511104}"#), "times 2 containers overflows"),
        (&long_user, "longer than 1024 bytes"),
        (&deep, "more than 64 queues deep"),
        (&format!("{{\"op\":{}", "[".repeat(100_000)), "not valid JSON"),
        (&" ".repeat(3 << 20), "longer than 1 MiB"),
    ] {
        let (before, last) = LOG.trim_end().rsplit_once('\n').unwrap();
        let (document, errors) = replayed(format!("{before}\n{line}\n{last}").as_bytes());
        assert!(
            matches!(&errors[..], [error] if error.starts_with("line 7: ") && error.contains(cause)),
            "{cause}: {errors:?}"
        );
        assert_eq!(document, clean, "{cause}");
    }
}

#[test]
fn another_encoding_is_refused_and_merges_no_names() {
    let errors = replayed(&b"{\"op\":\"activate_app\",\"queue\":\"q\",\"user\":\"Ren\xe9\"}"[..]).1;
    assert!(errors[0].contains("byte 45 is not UTF-8"), "{errors:?}");
}

#[test]
fn an_endless_line_is_refused_at_once() {
    let (_system, mut replay) = start(ManualClock::new());
    assert_eq!(replay.read(io::repeat(b'x')).next().unwrap().unwrap_err().line(), 1);
}

#[test]
fn an_error_in_reading_is_told_from_a_bad_line_and_ends_the_steps() {
    let (_system, mut replay) = start(ManualClock::new());
    let log = b"bad\n".chain(flate2::read::GzDecoder::new(&b"this is not packed"[..]));
    let kinds: Vec<_> = replay.read(log).map(|step| step.unwrap_err().io_kind()).collect();
    assert_eq!(kinds, [None, Some(io::ErrorKind::InvalidInput)]);
}

#[test]
fn an_error_has_a_kind() {
    let (_system, mut replay) = start(ManualClock::new());
    let log = b"bad\n{\"op\":\"remove_queue\",\"queue\":\"a\"}\n"
        .chain(flate2::read::GzDecoder::new(&b"this is not packed"[..]));
    let kinds: Vec<_> = replay.read(log).map(|step| step.unwrap_err().kind()).collect();
    assert_eq!(kinds, [LogErrorKind::Malformed, LogErrorKind::Refused, LogErrorKind::Unreadable]);
}

#[test]
fn at_most_a_thousand_partitions_are_in_use_at_a_time() {
    let node = |id, label| {
        format!(r#"{{"op":"set_node","node":{id},"partition":"p{label}","resource":{{}}}}"#) + "\n"
    };
    let holder = |label| allocation(&format!(r#"{{"vcores":1}},"partition":"p{label}""#)) + "\n";
    let crowded: String = (0..500).map(|label| node(label, label)).chain((500..1001).map(holder)).collect();
    let refusals = |log: String| {
        start(ManualClock::new())
            .1
            .read(log.as_bytes())
            .filter_map(Result::err)
            .map(|it| it.to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(refusals(crowded), ["line 1001: at most 1000 partitions may be in use at a time"]);
    assert_eq!(refusals((0..1100).map(|label| node(1, label)).collect()), [""; 0]);
}

#[test]
fn a_partition_past_the_limit_is_refused_without_a_report() {
    let holder = |label| allocation(&format!(r#"{{"vcores":1}},"partition":"p{label}""#)) + "\n";
    let (_system, mut replay) = start(ManualClock::new());
    assert!(replay.read(String::from_iter((0..1000).map(holder)).as_bytes()).all(|step| step.is_ok()));
    let mut refuse = || assert!(replay.read(holder(1000).as_bytes()).next().unwrap().is_err());
    refuse();
    let allocations = allocation_counter::measure(refuse).count_total;
    assert!(allocations < 100, "{allocations}");
}

#[test]
fn a_line_brings_back_a_queue_that_the_log_or_the_program_has_removed() {
    let (_system, mut replay) = start(ManualClock::new());
    let mut exists_after = |op: &str| {
        let line = format!(r#"{{"op":"{op}","queue":"root.a"}}"#);
        assert!(replay.read(line.as_bytes()).all(|step| step.is_ok()));
        (replay.tree().get("root.a").is_some(), replay.tree().clone())
    };
    assert!(exists_after("add_queue").0 && !exists_after("remove_queue").0);
    let (exists, tree) = exists_after("add_queue");
    assert!(exists);
    tree.remove_queue("root.a").unwrap();
    assert!(exists_after("add_queue").0);
}

#[test]
fn a_recorded_log_has_a_clock_that_only_its_lines_move() {
    let clock = ManualClock::new();
    let (system, mut replay) = start(clock.clone());
    assert_eq!(replay.read(LOG.as_bytes()).filter(Result::is_ok).count(), 7);
    clock.advance(Duration::from_secs(240 * 60));
    assert_gauge("running_60", 1, system.snapshot().source("QueueMetrics,q0=root").unwrap());
}

#[test]
fn listed_resource_types_are_the_only_ones() {
    let mut site = metrics2::config::Configuration::new();
    site.set("yarn.resource-types", "gpu");
    let mut replay =
        Replay::new(QueueTree::builder().configure(&site).unwrap(), &MetricsSystem::new("Test")).unwrap();
    let log = [allocation(r#"{"gpu":1}"#), allocation(r#"{"fpga":1}"#)].join("\n");
    let errors: Vec<_> =
        replay.read(log.as_bytes()).filter_map(Result::err).map(|it| it.to_string()).collect();
    assert!(
        matches!(&errors[..], [it] if it.contains("`fpga` is not declared in yarn.resource-types")),
        "{errors:?}"
    );
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_damaged_log_never_panics_and_gives_valid_json(edits in prop::collection::vec((0..LOG.len(), 0..4_usize, r#"[0-9]{0,20}|[-.e"{}:,\\]|(?s)."#), 1..4)) {
        let mut log = LOG.as_bytes().to_vec();
        for (at, length, text) in edits {
            log.splice(at.min(log.len())..(at + length).min(log.len()), text.bytes());
        }
        let (document, errors) = replayed(&log[..]);
        prop_assert!(serde_json::from_str::<serde_json::Value>(&document).is_ok());
        prop_assert!(errors.iter().all(|error| !error.contains(char::is_control)));
    }
}

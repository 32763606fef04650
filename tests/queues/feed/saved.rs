//! A replay that is saved and restored cannot be told from one that has not stopped.

use fastrand::Rng;
use metrics2::{ManualClock, MetricsSystem, jmx};
use queue_metrics::events::{Feed, Replay};
use queue_metrics::{QueueTree, QueueTreeBuilder, Scheduler, UsageKey, UsageQuery, YuniKornEncoder};

use super::property::Cluster;
use super::{FOUR_CORES_AT_EIGHT, Log, counters, hour, line};

const EVERY_OTHER_OP: &str = r#"{"op":"submit_app","queue":"root.p","user":"dee","unmanaged":true}
{"op":"submit_app_attempt","queue":"root.p","user":"dee"}
{"op":"run_app_attempt","queue":"root.p","user":"dee","app":"p1"}
{"op":"incr_pending_resources","queue":"root.p","user":"dee","partition":"x","containers":3,"each":{"fpga":2}}
{"op":"allocate_resources","queue":"root.p","user":"dee","partition":"x","containers":2,"each":{"fpga":2}}
{"op":"set_resource","queue":"root.p","kind":"am_used","user":"dee","resource":{"vcores":2}}
{"op":"set_resource","queue":"root.p","kind":"preempting","resource":{"vcores":1}}
{"op":"set_resource","queue":"root.a","kind":"guaranteed","resource":{"vcores":90}}
{"op":"set_limit","queue":"root.b","resource":{"gpu":0}}
{"op":"set_max_apps","queue":"root.b","value":7}
{"op":"set_available_resources","queue":"root.p","user":"dee","resource":{"vcores":5}}
{"op":"add_latency","kind":"try_node","millis":3}
{"op":"add_latency","kind":"am_launch","millis":30}
{"op":"move_node","to":"lost"}
{"op":"set_node","node":"gone","state":"lost"}
{"op":"set_app","app":"z","queue":"root.q.r","user":"eve","state":"pending","name":"held","eligible":1772500000}
{"op":"set_container","container":"z","app":"z","node":0,"resource":{"vcores":1},"state":"reserved"}
{"op":"set_container","container":"z","state":"running"}
{"op":"set_app","app":"z","state":"failed"}
{"op":"remove_queue","queue":"root.q.r"}
{"op":"set_resource","queue":"root.p","kind":"am_used","user":"dee","resource":{"vcores":0}}
{"op":"set_resource","queue":"root.p","kind":"preempting","resource":{"vcores":3}}
{"op":"finish_app_attempt","queue":"root.p","user":"dee","app":"p1"}
{"op":"release_resources","queue":"root.p","user":"dee","partition":"x","containers":1,"each":{"fpga":2}}
{"op":"add_queue","queue":"root.q.r"}"#;

fn start(tree: QueueTreeBuilder) -> (MetricsSystem, Replay) {
    let system = MetricsSystem::with_clock("Test", ManualClock::new());
    let query =
        UsageQuery::default().by([UsageKey::Queue, UsageKey::User, UsageKey::Partition, UsageKey::App]);
    let replay = Replay::new(tree.scheduler(Scheduler::Capacity).user_metrics(true), &system).unwrap();
    (system, replay.with_usage(query))
}

fn saved(replay: &Replay) -> Vec<u8> {
    let mut bytes = Vec::new();
    replay.save(&mut rmp_serde::Serializer::new(&mut bytes)).unwrap();
    bytes
}

fn restore(replay: &mut Replay, bytes: &[u8]) -> Result<(), rmp_serde::decode::Error> {
    replay.restore(&mut rmp_serde::Deserializer::from_read_ref(bytes))
}

/// One fact a line.
fn everything((system, replay): &(MetricsSystem, Replay)) -> Vec<String> {
    let tree = replay.tree();
    let mut facts: Vec<_> = jmx::encode(&system.snapshot()).split(",\"").map(String::from).collect();
    facts.extend(YuniKornEncoder::new().encode(tree).lines().map(String::from));
    facts.extend(tree.usage().iter().map(|row| format!("{row:?}")));
    facts.extend(replay.restate().map(|event| event.to_string()));
    facts.extend(
        tree.nodes()
            .map(|node| format!("{:?}", (node.id(), node.allocated().vcores(), node.last_heard_at()))),
    );
    facts.extend(tree.apps().map(|app| {
        let times = (app.submitted_at(), app.started_at(), app.finished_at(), app.oldest_pending());
        format!(
            "{:?}",
            (app.app(), app.queue(), app.state(), times, app.resource_seconds(), app.pending().vcores())
        )
    }));
    facts.extend(
        tree.queues().map(|it| format!("{:?}", (it.path(), it.apps_submitted(), it.allocated_vcores()))),
    );
    // A mean is of recent samples, and those are older after a restart.
    facts.retain(|fact| !fact.contains("AvgTime"));
    facts
}

#[test]
fn a_replay_goes_on_from_any_line_as_if_it_had_not_stopped() {
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let mut lines = Cluster::random(rng, 70).delivered(rng);
        let mut positions: Vec<_> = EVERY_OTHER_OP.lines().map(|_| rng.usize(5..lines.len())).collect();
        positions.sort_unstable();
        for (line, position) in EVERY_OTHER_OP.lines().rev().zip(positions.into_iter().rev()) {
            lines.insert(position, line.to_owned());
        }
        let tree = || QueueTree::builder().max_users(if seed % 2 == 0 { 100 } else { 2 });
        let (mut steady, mut stopped) = (start(tree()), start(tree()));
        for (part, some) in lines.chunks(lines.len() / 5).enumerate() {
            let [first, second] = [&mut steady, &mut stopped].map(|(_, replay)| {
                replay.read(some.join("\n").as_bytes()).map(|step| step.is_ok()).collect::<Vec<_>>()
            });
            assert_eq!(first, second, "seed {seed}");
            let bytes = saved(&stopped.1);
            stopped = start(tree());
            restore(&mut stopped.1, &bytes).unwrap();
            let (expected, found) = (everything(&steady), everything(&stopped));
            let difference = expected.iter().zip(&found).find(|(expected, found)| expected != found);
            assert_eq!((difference, expected.len()), (None, found.len()), "seed {seed}, part {part}");
        }
    }
}

#[test]
fn an_end_that_waits_for_its_time_is_saved() {
    let (mut first, mut second) = (Log::of(FOUR_CORES_AT_EIGHT), Log::of(""));
    let part = ["80 app a1 completed", "9 tick", "- snapshot"].map(line).join("\n");
    assert_eq!(first.replay.read_part(part.as_bytes(), Default::default()).count(), 2);
    restore(&mut second.replay, &saved(&first.replay)).unwrap();
    second.read("30 tick; 50 tick; 70 tick; 90 tick");
    assert_eq!((second.bill().1, second.core_hours()), (288.0, 288.0));
}

#[test]
fn queues_made_on_demand_keep_their_order() {
    let file = "root.queues=a; root.a.capacity=100; root.a.auto-create-child-queue.enabled=true; \
                root.a.leaf-queue-template.capacity=50";
    let tree = || QueueTree::builder().definitions(crate::definitions::capacity_file(file));
    let ((_, mut first), (_, mut second)) = (start(tree()), start(tree()));
    let paths = ["m", "b", "z", "a"].map(|name| format!("root.a.{name}"));
    let log = paths.iter().map(|path| format!(r#"{{"op":"add_queue","queue":"{path}"}}"#));
    let node = r#"{"op":"set_node","node":"n","resource":{"memory-mb":4096,"vcores":4}}"#.to_owned();
    assert!(first.read(log.chain([node]).collect::<Vec<_>>().join("\n").as_bytes()).all(|step| step.is_ok()));
    restore(&mut second, &saved(&first)).unwrap();
    assert_eq!(paths.map(|path| second.tree().queue(&path).unwrap().guaranteed_mb()), [2048, 2048, 0, 0]);
}

#[test]
fn a_restored_user_expires_only_once_they_hold_nothing() {
    let tree = || QueueTree::builder().user_expiry(crate::MINUTE);
    let read = |replay: &mut Replay, lines: &str| {
        lines.split(';').for_each(|it| assert!(replay.read(line(it).as_bytes()).all(|step| step.is_ok())));
    };
    let ((_, mut first), (system, mut second)) = (start(tree()), start(tree()));
    read(&mut first, FOUR_CORES_AT_EIGHT);
    restore(&mut second, &saved(&first)).unwrap();
    let has_ann = || counters(&system).keys().any(|name| name.contains("ann"));
    read(&mut second, "10 tick");
    assert!(has_ann());
    read(&mut second, "10 app a1 completed; 11 tick");
    assert!(!has_ann());
}

#[test]
fn a_live_feed_without_times_goes_on_by_the_readers_clock() {
    let mut first = Log::live(8.0);
    first.read("- app a1 ann running; - container c1 a1 4 running");
    first.clock.set(hour(9.0));
    let mut second = Log::asking(UsageQuery::default());
    second.clock.set(hour(10.0));
    restore(&mut second.replay, &saved(&first.replay)).unwrap();
    second.replay.set_feed(Feed::Live);
    assert_eq!((second.bill().1, second.core_hours()), (8.0, 8.0));
}

#[test]
fn settled_accounts_can_be_kept_apart_and_cut_into_other_periods() {
    let floor = |time: std::time::SystemTime| {
        hour(time.duration_since(hour(0.0)).unwrap_or_default().as_secs().div_euclid(3600) as f64)
    };
    let mut first =
        Log::asking(UsageQuery::default().in_periods(move |at| floor(at)..floor(at) + 60 * crate::MINUTE));
    let call =
        |at, op| format!(r#"{at} {op} "queue":"root.etl","user":"ann","containers":1,"each":{{"vcores":2}}"#);
    first.read(&format!(
        "{}; {}; 20 tick",
        call(8.5, "allocate_resources"),
        call(12.25, "release_resources")
    ));
    let entries = first.replay.take_settled();
    assert_eq!((entries.len(), first.replay.tree().usage().len()), (2, 0));

    for (from, hours) in [(0.0, 7.5), (10.0, 4.5)] {
        let mut second = Log::asking(UsageQuery::default().from(hour(from)));
        restore(&mut second.replay, &saved(&first.replay)).unwrap();
        entries.iter().for_each(|entry| second.replay.add_settled(entry));
        assert_eq!(second.bill().1, hours);
    }
}

#[test]
fn a_later_version_and_a_cut_copy_are_refused() {
    let mut bytes = saved(&Log::of(FOUR_CORES_AT_EIGHT).replay);
    assert!(restore(&mut Log::of("").replay, &bytes[..bytes.len() - 9]).is_err());
    // The version follows the three bytes that say how many fields there are.
    assert_eq!(std::mem::replace(&mut bytes[3], 2), 1);
    let error = restore(&mut Log::of("").replay, &bytes).unwrap_err().to_string();
    assert!(error.contains("has version 2"), "{error}");
}

#[test]
fn nothing_settles_while_the_only_time_is_0() {
    let (_system, mut replay) = start(QueueTree::builder());
    let held =
        r#"{"op":"allocate_resources","queue":"root","user":"a","containers":1,"each":{"vcores":4},"at":0}"#;
    replay.read(held.as_bytes()).for_each(|step| _ = step.unwrap());
    let early = replay.take_settled();
    let later = r#"{"op":"snapshot","at":"2026-03-01T08:00:00Z"}
        {"op":"snapshot","at":"2026-03-01T10:00:00Z"}"#;
    replay.read(later.as_bytes()).for_each(|step| _ = step.unwrap());
    early.iter().for_each(|entry| replay.add_settled(entry));
    assert_eq!(replay.tree().usage()[0].resource_seconds.hours("vcores"), 8.0);
}

//! Reading a large tree: its memory, as counted on the test's own thread, and the lean option.

use std::collections::BTreeSet;

use allocation_counter::measure;
use metrics2::MetricValue;
use metrics2::config::MetricsConfig;
use metrics2::http::{Handler, Request};
use metrics2::sink::SinkOptions;
use metrics2::testing::assert_gauge;
use metrics2::{Filter, prometheus};
use proptest::prelude::*;
use queue_metrics::{App, Containers, FinalState, QueueTreeBuilder, Scheduler};
use support::sinks::probe;
use support::{PATIENCE, seeded};

use crate::{MINUTE, Rig, size, small};

/// A tenth of the benchmark's tree: each user holds memory and a GPU in three leaves, over two partitions.
fn cluster(settings: impl FnOnce(QueueTreeBuilder) -> QueueTreeBuilder) -> Rig {
    let (rig, held) = (Rig::with(settings), Containers::each(1, size(2).with("gpu", 1)).leave_pending());
    for (user, turn) in (0..200).flat_map(|user| (0..3).map(move |turn| (user, turn))) {
        let leaf = (user * 7 + turn * 6) % 40;
        let queue = rig.queue(&format!("root.d{}.t{}.q{}", leaf / 20, leaf / 10 % 2, leaf % 10));
        for partition in ["", "gpu"] {
            queue.partition(partition).allocate_resources(&format!("user{user}"), &held);
        }
    }
    rig
}

/// The lines of an answer that are not comments, and the most memory that it held at once.
fn lines_and_peak(rig: &Rig, path: &str) -> (u64, u64) {
    let (handler, mut lines, mut at_start) = (Handler::new(&rig.system), 0, true);
    let peak = measure(|| {
        for byte in handler.stream(&Request::get(path).body(()).unwrap()).into_body().flat_map(Result::unwrap)
        {
            lines += u64::from(at_start && byte != b'#');
            at_start = byte == b'\n';
        }
    });
    (lines, peak.bytes_max)
}

#[test]
fn a_scrape_takes_a_few_bytes_a_series_and_one_bean_next_to_nothing() {
    let rig = cluster(|tree| tree);
    let (series, peak) = lines_and_peak(&rig, "/prom");
    assert!(series > 200_000 && peak <= 32 * series, "{peak} bytes for {series} series");
    let (lines, peak) = lines_and_peak(&rig, "/jmx");
    assert!(lines > series && peak <= 16 * series, "{peak} bytes for /jmx");
    for bean in ["q0=root", "q0=root,user=user7"] {
        let (lines, peak) =
            lines_and_peak(&rig, &format!("/jmx?qry=Hadoop:service=*,name=QueueMetrics,{bean}"));
        assert!((50..70).contains(&lines) && peak < 256 << 10, "{peak} bytes for {lines} lines");
    }
}

#[test]
fn long_names_do_not_multiply_the_memory_of_a_scrape() {
    let rig = Rig::new();
    let queue = rig.queue(&["q".repeat(60).as_str(); 64].join("."));
    for user in 0..20 {
        queue.allocate_resources(&format!("user{user}"), &small(1));
    }
    let snapshot = rig.system.snapshot();
    let peak =
        measure(|| prometheus::Encoder::new().text(&snapshot).write_to(std::io::sink()).unwrap()).bytes_max;
    let series: usize = snapshot.records().iter().map(|record| record.metrics().len()).sum();
    assert!(peak <= 32 * series as u64, "{peak} bytes for {series} series");
}

#[test]
fn custom_types_add_no_allocation_to_a_record() {
    let allocations = |types: &[&str]| {
        let snapshot = cluster(|tree| tree.resource_types(types)).system.snapshot();
        measure(|| drop(prometheus::Encoder::new().text(&snapshot))).count_total
    };
    let (one, four) = (allocations(&[]), allocations(&["a", "b", "c"]));
    assert!(four < one + 2000, "{one} and {four} allocations, for over 4,000 records");
}

#[test]
fn a_sink_that_takes_no_users_is_still_told_how_many_sources_there_are() {
    let (rig, (sink, batches)) = (cluster(|tree| tree), probe());
    rig.queue("root.d0").add_app_attempt_first_container_allocation_delay(MINUTE);
    let options = SinkOptions::new()
        .with_period(1000 * MINUTE)
        .with_record_filter(Filter::glob().exclude_tag("User", "*").unwrap());
    rig.system.add_sink("probe", sink, options).unwrap();
    for round in 0..2 {
        rig.queue("root.d0").allocate_resources(&format!("newcomer{round}"), &small(1));
        let sources = rig.system.snapshot().sources().count();
        assert!(rig.system.start(&MetricsConfig::new()).unwrap().is_empty());
        assert!(rig.system.stop(PATIENCE));
        let batch = batches.recv().unwrap();
        assert_gauge("NumActiveSources", sources, batch.last().unwrap());
        assert_eq!(batch.len(), 47 * 3 + 2 + 2, "the queues, the partitions, the cluster and the system");
        let d0 = batch.iter().find(|record| record.tag("Queue") == Some("root.d0")).unwrap();
        assert_gauge("AppAttemptFirstContainerAllocationDelayAvgTime", [60_000.0, 0.0][round], d0);
    }
}

#[test]
fn a_tick_with_no_sink_still_ends_the_queues_intervals() {
    let rig = Rig::new();
    for minutes in [1, 3] {
        rig.queue("root").add_app_attempt_first_container_allocation_delay(minutes * MINUTE);
        assert!(rig.system.start(&MetricsConfig::new()).unwrap().is_empty());
        assert!(rig.system.stop(PATIENCE));
    }
    assert_gauge(
        "AppAttemptFirstContainerAllocationDelayAvgTime",
        180_000.0,
        rig.source("QueueMetrics,q0=root"),
    );
}

#[test]
fn a_lean_tree_has_at_most_a_sixth_of_the_series() {
    let [full, lean] = [false, true].map(|lean| lines_and_peak(&cluster(|tree| tree.lean(lean)), "/prom").0);
    assert!(6 * lean <= full, "{lean} of {full}");
}

#[test]
fn a_lean_user_has_only_what_was_written_and_only_there_and_at_the_top() {
    let rig = Rig::with(|tree| tree.lean(true).scheduler(Scheduler::Capacity).resource_types(["gpu"]));
    rig.queue("root.a.x").submit_app(&App::new("app", "alice"));
    rig.queue("root.a.x").allocate_resources("alice", &small(1));
    assert_eq!(
        [",user=alice", ",q1=a,user=alice", ",q1=a,q2=x,user=alice"].map(|keys| rig.has(keys)),
        [true, false, true]
    );
    assert!(rig.system.source("PartitionQueueMetrics,partition=,q0=root").is_none());
    let record = rig.source("QueueMetrics,q0=root,user=alice").remove(0);
    assert_eq!(
        record.metrics().iter().map(|metric| metric.name()).collect::<Vec<_>>(),
        [
            "AppsSubmitted",
            "AllocatedContainers",
            "AllocatedMB",
            "AllocatedVCores",
            "AllocatedMillicores",
            "AggregateContainersAllocated",
            "AggregateMemoryMBSeconds",
            "AggregateVcoreSeconds"
        ]
    );
}

/// Each source and metric, with its value.
fn series(rig: &Rig) -> std::collections::BTreeMap<(String, String), MetricValue> {
    let snapshot = rig.system.snapshot();
    let metrics = snapshot
        .sources()
        .flat_map(|(source, records)| records[0].metrics().iter().map(move |it| (source, it)));
    metrics.map(|(source, it)| ((source.to_owned(), it.name().to_owned()), it.value().clone())).collect()
}

fn write(rig: &Rig, (kind, path, user, partition): (u8, &str, &str, &str)) {
    let (queue, gpu) = (rig.queue(path), size(1).with("gpu", 1));
    let app = if partition.is_empty() { App::new("app", user) } else { App::new("app", user).unmanaged() };
    match kind {
        0 => queue.partition(partition).allocate_resources(user, &Containers::each(1, gpu)),
        1 => queue.partition(partition).release_resources(user, &small(1)),
        2 => queue.partition(partition).reserve_resource(user, &gpu),
        3 => queue.partition(partition).set_available_resources_to_user(user, &gpu),
        4 => queue.run_app_attempt(&app),
        5 => queue.finish_app_attempt(&app),
        6 => queue.activate_app(user),
        7 => queue.capacity().unwrap().incr_am_used(user, &gpu),
        8 => queue.capacity().unwrap().set_am_resource_limit_for_user(user, &gpu),
        9 => _ = rig.tree.remove_queue(path),
        _ => {
            let mut app = queue.track(app);
            app.run_attempt();
            app.partition(partition).request(2, &gpu).allocate(1).unwrap().preempt(MINUTE);
            app.finish(FinalState::Completed);
        }
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_lean_tree_agrees_with_the_full_one_and_never_takes_a_series_back(steps in prop::collection::vec((
        0..13_u8,
        prop::sample::select(&["root", "root.a", "root.a.x", "root.b"][..]),
        prop::sample::select(&["alice", "bob"][..]),
        prop::sample::select(&["", "gpu"][..]),
    ), 1..20)) {
        let [full, lean] = [false, true].map(|lean| Rig::with(|tree| tree.lean(lean).scheduler(Scheduler::Capacity)));
        let mut before = series(&lean);
        for step in steps {
            write(&full, step);
            write(&lean, step);
            let (all, now) = (series(&full), series(&lean));
            let sources: BTreeSet<&String> = now.keys().map(|(source, _)| source).collect();
            for (key @ (source, _), value) in &all {
                let is_queues_own = !source.contains(",user=") && !source.contains("partition=,") && !source.ends_with("partition=");
                let must_show = is_queues_own || sources.contains(source) && (value.as_f64() != Some(0.0) || before.contains_key(key));
                prop_assert!(now.get(key).map_or(!must_show, |lean| lean == value), "{key:?}");
            }
            prop_assert!(now.keys().all(|key| all.contains_key(key)));
            before = now;
        }
    }
}

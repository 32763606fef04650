mod property;
mod recount;
mod refusals;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use allocation_counter::measure;
use metrics2::testing::{assert_counter, get_double_gauge};
use metrics2::{ManualClock, MetricsSystem, jmx};
use queue_metrics::events::Replay;
use queue_metrics::{
    AppState, FinalState, GB, Node, NodeState, QueueMetrics, QueueTree, Resource, YuniKornEncoder,
};

const START: &str = r#"{"op":"set_node","node":"n1","resource":{"memory-mb":65536,"vcores":16}}
{"op":"set_app","app":"a1","queue":"root.etl","user":"ann","name":"nightly","state":"pending"}
{"op":"set_container","container":"c1","app":"a1","resource":{"memory-mb":2048,"vcores":1},"state":"pending"}"#;

const RUN: &str = r#"{"op":"set_container","container":"c1","state":"running","node":"n1"}"#;

struct Log {
    clock: ManualClock,
    system: MetricsSystem,
    replay: Replay,
}

impl Log {
    fn new() -> Self {
        let clock = ManualClock::new();
        let system = MetricsSystem::with_clock("ResourceManager", clock.clone());
        let tree = QueueTree::builder().user_metrics(true).timing(true).resource_types(["gpu"]);
        Self { replay: Replay::new(tree, &system).unwrap(), clock, system }
    }

    #[track_caller]
    fn of(lines: &[&str]) -> Self {
        let mut log = Self::new();
        log.apply(&lines.join("\n"));
        log
    }

    fn try_apply(&mut self, lines: &str) -> Result<(), String> {
        self.replay
            .read(lines.as_bytes())
            .try_for_each(|step| step.map(drop).map_err(|error| error.reason().to_owned()))
    }

    #[track_caller]
    fn apply(&mut self, lines: &str) {
        self.try_apply(lines).unwrap();
    }

    fn pass(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
    }

    fn tree(&self) -> &QueueTree {
        self.replay.tree()
    }

    fn root(&self) -> QueueMetrics {
        self.tree().queue("root").unwrap()
    }

    /// Every figure, and both tables.
    fn everything(&self) -> String {
        let tree = self.tree();
        jmx::encode(&self.system.snapshot())
            + &YuniKornEncoder::new().encode(tree)
            + &format!("{:?}", tree.snapshot())
    }
}

#[test]
fn a_life_in_state_lines_gives_its_figures() {
    let mut log = Log::of(&[r#"{"op":"snapshot","at":1767254400000}"#, START]);
    log.apply(r#"{"op":"set_container","container":"c1","state":"running","node":"n1","at":1767254430000}"#);
    log.apply(r#"{"op":"set_app","app":"a1","state":"running"}"#);
    assert_eq!((log.root().available_mb(), log.root().apps_running()), (62 * GB, 1));
    log.apply(r#"{"op":"set_app","app":"a1","state":"completed","at":1767254490000}"#);

    let used = &log.tree().usage()[0];
    assert_eq!(
        (used.resource_seconds.memory_mb(), used.mean_app_wait),
        (2048 * 60, Some(Duration::from_secs(30)))
    );
    assert_eq!((log.root().available_mb(), log.root().aggregate_containers_released()), (64 * GB, 1));
    assert_eq!(log.tree().app("a1").unwrap().state(), AppState::Ended(FinalState::Completed));
}

#[test]
fn repeating_any_latest_line_changes_nothing() {
    let mut log = Log::new();
    let rest = [
        r#"{"op":"set_container","container":"c1","state":"reserved","node":"n1","count":2}"#,
        RUN,
        r#"{"op":"set_app","app":"a1","state":"running","queue":"root.other","tags":["x"],"unmanaged":true}"#,
        r#"{"op":"set_app","app":"a1","state":"pending"}"#,
        r#"{"op":"set_container","container":"c2","app":"a1","resource":{"vcores":1},"state":"running","since":0}"#,
        r#"{"op":"set_container","container":"c2","state":"preempted"}"#,
        r#"{"op":"set_node","node":"n1","state":"lost"}"#,
        r#"{"op":"set_app","app":"a1","state":"failed"}"#,
        RUN,
        r#"{"op":"set_app","app":"a2","queue":"root.etl","user":"bob","state":"running"}"#,
        r#"{"op":"set_app","app":"a2","state":"detached"}"#,
    ];
    for line in START.lines().chain(rest) {
        log.pass(5);
        log.apply(line);
        let once = log.everything();
        log.apply(line);
        assert_eq!(log.everything(), once, "{line}");
    }
    assert_eq!((log.root().aggregate_vcore_seconds_preempted(), log.root().unmanaged_apps_failed()), (45, 1));
}

#[test]
fn a_repeated_line_refreshes_a_nodes_health_time() {
    let mut log = Log::of(&[START]);
    log.pass(7);
    log.apply(r#"{"op":"set_node","node":"n1"}"#);
    assert_eq!(log.tree().node("n1").unwrap().last_heard_at(), metrics2::Clock::now(&log.clock));
}

#[test]
fn the_other_fields_reach_the_tables_and_keep_their_values() {
    let log = Log::of(&[
        START,
        r#"{"op":"set_app","app":"a1","type":"SPARK","tags":"x, y","priority":-2,"progress":0.5,"diagnostics":"slow","url":"http://m"}"#,
        r#"{"op":"set_app","app":"a1","state":"running"}"#,
        r#"{"op":"set_node","node":"n1","rack":"/r","report":"hot","utilized":{"vcores":3}}"#,
        r#"{"op":"set_container","container":"c1","state":"running","locality":"rack"}"#,
    ]);
    let (info, node) = (log.tree().app("a1").unwrap(), log.tree().node("n1").unwrap());
    let app = info.app();
    assert_eq!((app.name(), app.app_type(), app.priority()), (Some("nightly"), Some("SPARK"), -2));
    assert_eq!(app.tags().collect::<Vec<_>>(), ["x", "y"]);
    assert_eq!((info.progress(), info.diagnostics(), info.url()), (0.5, Some("slow"), Some("http://m")));
    assert_eq!(
        (node.rack(), node.health_report(), node.capability().vcores()),
        (Some("/r"), Some("hot"), 16)
    );
    assert_eq!(
        (log.tree().cluster().utilized().vcores(), log.root().aggregate_rack_local_containers_allocated()),
        (3, 1)
    );
}

#[test]
fn what_is_pending_again_waits_from_then() {
    let mut log = Log::of(&[START, RUN]);
    log.pass(1000);
    log.apply(r#"{"op":"set_container","container":"c1","state":"pending"}"#);
    log.pass(3);
    assert_eq!(log.tree().snapshot().queues[0].oldest_pending, Some(Duration::from_secs(3)));
}

#[test]
fn a_restatement_ends_what_it_leaves_out_and_the_next_can_bring_it_back() {
    let (begin, end) = (r#"{"op":"begin_restate"}"#, r#"{"op":"end_restate"}"#);
    let plain = r#"{"op":"submit_app_attempt","queue":"root.plain","user":"bob"}"#;
    let mut log = Log::of(&[START, RUN, plain, begin]);
    assert_eq!(log.root().allocated_mb(), 2 * GB);
    log.apply(end);
    let root = log.root();
    assert_eq!((root.allocated_mb(), root.aggregate_containers_released(), root.apps_pending()), (0, 0, 1));
    assert_eq!(
        (log.tree().app("a1").is_none(), log.tree().node("n1").unwrap().state()),
        (true, NodeState::Shutdown)
    );

    log.apply(&[begin, START, end].join("\n"));
    assert_eq!((log.tree().node("n1").unwrap().state(), root.pending_mb()), (NodeState::Active, 2 * GB));
}

#[test]
fn a_failover_in_a_log_counts_nothing_twice() {
    let mut log = Log::of(&[START, RUN, r#"{"op":"set_app","app":"a1","state":"running"}"#]);
    log.pass(100);
    log.apply(
        r#"{"op":"set_app","app":"a1","state":"detached"}
        {"op":"set_app","app":"a1","queue":"root.etl","user":"ann","state":"running","since":0}
        {"op":"set_container","container":"c1","app":"a1","resource":{"vcores":1},"state":"running","since":0}"#,
    );
    log.pass(10);
    let root = log.root();
    assert_eq!(
        [root.apps_submitted(), root.aggregate_containers_allocated(), root.aggregate_containers_released()],
        [1, 1, 0]
    );
    assert_eq!((root.apps_running(), root.resource_seconds().vcores()), (1, 110));
    let accepted = r#"application_submission_total{result="accepted"} 1"#;
    assert!(YuniKornEncoder::new().encode(log.tree()).contains(accepted));
}

#[test]
fn a_tree_keeps_what_was_stated_when_its_replay_is_dropped() {
    let log = Log::of(&[START, RUN]);
    let (tree, before) = (log.tree().clone(), jmx::encode(&log.system.snapshot()));
    drop(log.replay);
    assert_eq!((jmx::encode(&log.system.snapshot()), tree.apps().count()), (before, 1));
    drop(tree);
    assert!(log.system.source("QueueMetrics,q0=root").is_none());
}

#[test]
fn latencies_reach_hadoops_and_yunikorns_timers() {
    let kinds = "am_launch am_register am_container_allocation scheduling scheduling_cycle try_node \
                 try_node_evaluation try_preemption sort_apps sort_queues";
    let mut log = Log::new();
    for (millis, kind) in (1..).zip(kinds.split(' ')) {
        log.apply(&format!(r#"{{"op":"add_latency","kind":"{kind}","millis":{millis}.5}}"#));
    }
    let (snapshot, text) = (log.system.snapshot(), YuniKornEncoder::new().encode(log.tree()));
    let cluster = snapshot.source("ClusterMetrics").unwrap();
    for (name, millis) in
        [("AMLaunchDelay", 1.5), ("AMRegisterDelay", 2.5), ("AMContainerAllocationDelay", 3.5)]
    {
        assert_counter(&format!("{name}NumOps"), 1, cluster);
        assert_eq!(get_double_gauge(&format!("{name}AvgTime"), cluster), millis);
    }
    for series in [
        "scheduling_latency_milliseconds_sum 0.0045",
        "scheduling_cycle_milliseconds_sum 0.0055",
        "trynode_latency_milliseconds_sum 0.0065",
        "trynode_evaluation_milliseconds_sum 0.0075",
        "trypreemption_latency_milliseconds_sum 0.0085",
        r#"node_sorting_latency_milliseconds_sum{level="app"} 0.0095"#,
        r#"node_sorting_latency_milliseconds_bucket{level="queue",le="0.01"} 0"#,
        r#"node_sorting_latency_milliseconds_bucket{level="queue",le="0.1"} 1"#,
    ] {
        assert!(text.contains(&format!("\nyunikorn_scheduler_{series}\n")), "{series} in {text}");
    }
}

#[test]
fn a_log_sets_limits_by_partition_and_a_limit_of_zero() {
    let log = Log::of(&[
        r#"{"op":"set_resource","queue":"root","kind":"guaranteed","partition":"x","resource":{"vcores":2}}"#,
        r#"{"op":"set_resource","queue":"root","kind":"max","partition":"x","resource":{"vcores":3,"gpu":0}}"#,
        r#"{"op":"set_limit","queue":"root","resource":{"gpu":0}}"#,
    ]);
    let root = log.root();
    assert_eq!((root.guaranteed_vcores(), root.partition("x").guaranteed_vcores()), (0, 2));
    let limits = |label| ["memory-mb", "vcores", "gpu"].map(|name| root.partition(label).limit_of(name));
    assert_eq!(["", "x"].map(limits), [[None, None, Some(0)], [None, Some(3), None]]);
}

#[test]
#[ignore = "takes minutes"]
fn short_apps_and_containers_leave_memory_flat_whether_or_not_anybody_reads() {
    let (remembered, apps) = (250_000, 500_000);

    let mut log = Log::of(&[START]);
    let mut come_and_go = |numbers: std::ops::Range<u32>| {
        for number in numbers {
            let (app, container) = (
                format!(r#""app":"a{number:07}""#),
                format!(r#""op":"set_container","container":"c{number:07}""#),
            );
            let end = ["completed", "detached"][number as usize % 2];
            log.apply(&format!(
                r#"{{"op":"set_app",{app},"queue":"root.etl","user":"ann","state":"running"}}
                {{{container},{app},"resource":{{"vcores":1}},"state":"reserved","node":"n1"}}
                {{{container},"state":"running","at":{number}e3}}
                {{"op":"set_app",{app},"state":"{end}"}}"#
            ));
            if number < apps * 3 / 4 && number % 5000 == 0 {
                log.tree().snapshot();
            }
        }
    };
    come_and_go(0..remembered);
    let bytes = measure(|| come_and_go(remembered..apps)).bytes_current;
    assert!(bytes < 128 << 10, "{bytes} bytes");
    assert_eq!((log.root().apps_completed(), log.root().allocated_containers()), (u64::from(apps / 2), 0));
}

#[test]
fn a_line_that_is_repeated_with_its_old_time_does_not_count_that_time_again() {
    let olds = [
        r#"{"op":"set_node","node":"n1","state":"active","at":1000}"#,
        r#"{"op":"set_node","node":"n2","state":"lost","at":1000}"#,
        r#"{"op":"set_app","app":"a1","state":"running","at":1000}"#,
        r#"{"op":"set_app","app":"a2","queue":"root","user":"ann","state":"killed","at":1000}"#,
        r#"{"op":"set_container","container":"c1","state":"running","at":1000}"#,
        r#"{"op":"set_container","container":"c2","state":"finished","at":1000}"#,
    ];
    let (mut log, later) =
        (Log::of(&[START, &olds.join("\n")]), r#"{"op":"add_queue","queue":"root","at":3601000}"#);
    for old in olds {
        log.apply(&[later, old, later, old, later].join("\n"));
        assert_eq!(log.root().resource_seconds().vcores(), 3600, "{old}");
    }
}

#[test]
fn the_newest_line_can_be_repeated_after_the_readers_clock_has_run_on() {
    let run = r#"{"op":"set_container","container":"c1","state":"running","at":1000}"#;
    let mut log = Log::of(&[START, run]);
    log.pass(300);
    assert_eq!(log.root().resource_seconds().vcores(), 0);
    log.apply(run);
    log.apply(r#"{"op":"set_container","container":"c1","state":"finished","at":302000}"#);
    assert_eq!(log.root().resource_seconds().vcores(), 301);
}

#[test]
fn no_reader_sees_the_time_of_a_line_that_is_refused() {
    let mut log = Log::of(&[START, RUN, r#"{"op":"add_queue","queue":"root","at":7200000}"#]);
    let (root, is_over) = (log.root(), AtomicBool::new(false));
    let _tracked = log.tree().track_node(Node::new("n2", Resource::default())).unwrap();
    let refused = [
        r#""op":"set_container","container":"c2","state":"running""#,
        r#""op":"set_app","app":"a1","user":"bob""#,
        r#""op":"set_node","node":"n2""#,
        r#""op":"end_restate""#,
        r#""op":"remove_queue","queue":"root.etl""#,
        r#""op":"set_scheduling_policy","queue":"root","policy":"fifo""#,
    ];
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                root.resource_seconds();
            }
        });
        let lines = refused.iter().cycle().take(6000).map(|fields| format!(r#"{{{fields},"at":0}}"#));
        let applied = lines.filter(|line| log.try_apply(line).is_ok()).count();
        is_over.store(true, Relaxed);
        assert_eq!(applied, 0);
    });
    assert_eq!(root.resource_seconds().vcores(), 0);
}

#[test]
fn a_node_that_offers_nothing_gets_a_warning() {
    let mut log = Log::of(&[START, r#"{"op":"set_node","node":"n2","state":"lost"}"#]);
    let step =
        log.replay.read(&br#"{"op":"set_node","node":"n2","state":"active"}"#[..]).next().unwrap().unwrap();
    assert!(step.warnings().any(|text| text.contains("`n2` has never been given")), "{step:?}");
}

#[test]
fn a_container_that_is_restated_keeps_its_app() {
    let lines = [START, r#"{"op":"begin_restate"}"#, RUN, r#"{"op":"end_restate"}"#];
    assert_eq!(Log::of(&lines).root().allocated_mb(), 2 * GB);
}

#[test]
fn an_app_that_a_later_line_calls_unmanaged_is_submitted_as_such() {
    let log = Log::of(&[
        START,
        r#"{"op":"set_app","app":"a1","unmanaged":true}"#,
        r#"{"op":"set_app","app":"a1","state":"completed"}"#,
    ]);
    assert_eq!((log.root().unmanaged_apps_submitted(), log.root().unmanaged_apps_completed()), (1, 1));
}

//! A real feed: late, repeated and out of order. The live figures keep one clock, and the accounts the lines' own times.

mod faults;
mod property;
mod saved;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use metrics2::testing::{get_gauge, get_metrics};
use metrics2::{Clock, ManualClock, MetricsSystem, prometheus};
use queue_metrics::events::{Feed, Replay, Step};
use queue_metrics::{App, QueueMetrics, QueueTree, QueueUsage, UsageKey, UsageQuery};

use crate::{Rig, small};

/// Midnight before 2 March 2026, in UTC.
const MIDNIGHT: u64 = 1_772_409_600;

fn hour(hours: f64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(MIDNIGHT) + Duration::from_secs_f64(hours * 3600.0)
}

/// Lines are written for short, as `8 app a1 ann running` or `9.5 container c1 finished`. The number is the hour, and
/// `-` is none. A container's first line has its app and its cores. Any other fields follow as JSON, with `@8` for a time.
fn line(short: &str) -> String {
    let (words, rest) =
        short.split_once(" \"").map_or((short, String::new()), |(words, rest)| (words, format!(",\"{rest}")));
    let words: Vec<_> = words.split_whitespace().collect();
    let fields = match words[1..] {
        ["app", id, state] => format!(r#""op":"set_app","app":"{id}","state":"{state}""#),
        ["app", id, user, state] => {
            format!(r#""op":"set_app","app":"{id}","queue":"root.etl","user":"{user}","state":"{state}""#)
        }
        ["container", id] => format!(r#""op":"set_container","container":"{id}""#),
        ["container", id, state] => format!(r#""op":"set_container","container":"{id}","state":"{state}""#),
        ["container", id, app, cores, state] => format!(
            r#""op":"set_container","container":"{id}","app":"{app}","resource":{{"vcores":{cores}}},"state":"{state}""#
        ),
        ["tick"] => r#""op":"add_queue","queue":"root""#.to_owned(),
        [op] => format!(r#""op":"{op}""#),
        _ => panic!("{short}"),
    };
    let at = if words[0] == "-" { String::new() } else { format!(r#","at":@{}"#, words[0]) };
    let json = format!("{{{fields}{rest}{at}}}");
    let mut parts = json.split('@');
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |json, part| {
        let (hours, rest) = part.split_at(part.find([',', '}']).unwrap());
        format!(
            "{json}{}{rest}",
            hour(hours.parse().unwrap()).duration_since(UNIX_EPOCH).unwrap().as_millis()
        )
    })
}

struct Log {
    clock: ManualClock,
    replay: Replay,
    refusals: Vec<String>,
}

impl Log {
    fn asking(query: UsageQuery) -> Self {
        let clock = ManualClock::new();
        let system = MetricsSystem::with_clock("Test", clock.clone());
        let replay = Replay::new(QueueTree::builder().user_metrics(true).timing(true), &system)
            .unwrap()
            .with_usage(query);
        Self { clock, replay, refusals: Vec::new() }
    }

    /// A live feed, whose reader's clock is at that hour.
    fn live(hours: f64) -> Self {
        let mut log = Self::asking(UsageQuery::default());
        log.clock.set(hour(hours));
        log.replay.set_feed(Feed::Live);
        log
    }

    #[track_caller]
    fn of(lines: &str) -> Self {
        let mut log = Self::asking(UsageQuery::default());
        log.read(lines);
        assert_eq!(log.refusals, [""; 0]);
        log
    }

    fn read(&mut self, lines: &str) -> Vec<Step> {
        self.read_json(
            &lines
                .split(['\n', ';'])
                .filter(|it| !it.trim().is_empty())
                .map(|it| line(it.trim()) + "\n")
                .collect::<String>(),
        )
    }

    fn read_json(&mut self, json: &str) -> Vec<Step> {
        self.replay
            .read(json.as_bytes())
            .filter_map(|step| step.map_err(|it| self.refusals.push(it.to_string())).ok())
            .collect()
    }

    #[track_caller]
    fn row(&self, queue: &str, user: Option<&str>) -> QueueUsage {
        self.replay
            .tree()
            .usage()
            .into_iter()
            .find(|row| row.queue == queue && row.user.as_deref() == user)
            .unwrap()
    }

    /// The apps and the core-hours in the accounts of `root.etl`.
    fn bill(&self) -> (u64, f64) {
        let row = self.row("root.etl", None);
        (row.apps_submitted, row.resource_seconds.hours("vcores"))
    }

    fn etl(&self) -> QueueMetrics {
        self.replay.tree().queue("root.etl").unwrap()
    }

    /// By the live counter.
    fn core_hours(&self) -> f64 {
        self.etl().resource_seconds().hours("vcores")
    }

    fn gauge(&self, name: &str) -> i64 {
        get_gauge(name, get_metrics(&self.etl()))
    }
}

/// Every series that may never fall.
fn counters(system: &MetricsSystem) -> BTreeMap<String, f64> {
    let text = prometheus::Encoder::new().text(&system.snapshot()).to_string();
    let mut is_counter = false;
    let series = text.lines().filter_map(|line| {
        if line.starts_with("# TYPE") {
            is_counter = (line.ends_with("counter") || line.ends_with("histogram"))
                && !line.contains("metrics_system");
        }
        let (name, value) = line.rsplit_once(' ').filter(|_| is_counter && !line.starts_with('#'))?;
        Some((name.to_owned(), value.parse().unwrap()))
    });
    let series = BTreeMap::from_iter(series);
    assert!(series.keys().any(|name| name.contains("apps_submitted")) || !text.contains("apps_submitted"));
    series
}

const FOUR_CORES_AT_EIGHT: &str = "8 app a1 ann running; 8 container c1 a1 4 running";

#[test]
fn on_a_silent_live_feed_ages_run_and_counters_stand() {
    let mut log = Log::live(8.0);
    log.read(FOUR_CORES_AT_EIGHT);
    log.read("8 container c2 a1 1 pending");
    log.clock.set(hour(10.0));
    assert_eq!(
        (log.core_hours(), log.gauge("OldestPendingSeconds"), log.gauge("running_60")),
        (0.0, 7200, 1)
    );
    assert_eq!(log.replay.tree().app("a1").unwrap().oldest_pending(), Some(Duration::from_secs(7200)));
    log.read("9 tick");
    assert_eq!((log.core_hours(), log.gauge("OldestPendingSeconds")), (4.0, 7200));
}

#[test]
fn a_live_line_without_a_time_has_the_last_one_and_what_has_passed_since() {
    let mut log = Log::live(20.0);
    log.read(FOUR_CORES_AT_EIGHT);
    log.clock.set(hour(22.0));
    log.read("- container c1 finished");
    assert_eq!((log.bill().1, log.core_hours(), log.replay.time()), (8.0, 8.0, Some(hour(10.0))));
}

#[test]
fn a_live_feed_runs_on_the_readers_clock_until_its_first_time_in_which_none_passes() {
    let mut log = Log::live(100.0);
    log.read("- app a1 ann running; - container c1 a1 4 running");
    log.clock.set(hour(101.5));
    assert_eq!((log.bill().1, log.core_hours()), (6.0, 6.0));
    log.read("8 tick");
    assert_eq!((log.bill().1, log.core_hours()), (6.0, 6.0));
    log.read("9 container c1 finished");
    assert_eq!((log.bill().1, log.core_hours()), (10.0, 10.0));
}

#[test]
fn an_app_that_runs_before_the_first_date_has_not_run_since_1970() {
    let log = Log::of("- app a1 ann running; 8 tick; 9.5 tick");
    assert_eq!([log.gauge("running_60"), log.gauge("running_1440")], [1, 0]);
}

#[test]
fn a_time_ahead_of_the_readers_clock_is_the_readers() {
    let mut log = Log::live(9.0);
    log.read(FOUR_CORES_AT_EIGHT);
    let steps = log.read("9.05 tick; 15 tick");
    assert_eq!(steps.iter().map(Step::has_wrong_time).collect::<Vec<_>>(), [false, true]);
    assert_eq!(log.replay.time(), Some(hour(9.05)));
}

#[test]
fn a_long_step_counts_once_something_confirms_it() {
    for (rest, days) in [
        ("248 tick; 249 tick", 10),
        ("248 tick; - snapshot; 9 tick", 10),
        ("248 tick", 10),
        ("248 tick; 9 tick", 0),
        // A repeat says nothing, and a late line is not the last word.
        ("248 tick; 8 tick", 10),
        ("248 tick; 9 tick; 248.5 tick", 10),
        // A producer whose clock is wrong does not confirm itself.
        ("248 tick; 9 tick; 249 tick; 10 tick", 0),
    ] {
        let log = Log::of(&format!("{FOUR_CORES_AT_EIGHT}; {rest}"));
        assert_eq!((log.core_hours() / 96.0) as u32, days, "{rest}");
    }
    for now in [248.0, 2000.0] {
        let mut log = Log::live(8.0);
        log.read(FOUR_CORES_AT_EIGHT);
        log.clock.set(hour(now));
        let part = line("248 tick");
        assert_eq!(log.replay.read_part(part.as_bytes(), Default::default()).count(), 1);
        assert_eq!(log.core_hours(), 960.0);
    }
}

#[test]
fn a_step_says_how_late_its_line_is() {
    let steps = Log::of("").read("8 tick; 10 tick; 9 tick; - tick; 10 tick");
    assert_eq!(
        steps.iter().map(|step| step.lateness().as_secs() / 3600).collect::<Vec<_>>(),
        [0, 0, 1, 1, 0]
    );
    assert_eq!(steps[2].clock(), Some(hour(10.0)));
}

#[test]
fn the_unit_of_a_number_is_the_one_that_makes_it_a_date() {
    for zeros in ["", "000", "000000", "000000000"] {
        let mut log = Log::of("- app a1 ann running; - container c1 a1 4 running");
        let tick = |at: &str| format!("{{\"op\":\"add_queue\",\"queue\":\"root\",\"at\":{at}}}\n");
        log.read_json(
            &[tick("0"), tick(&format!("{MIDNIGHT}{zeros}")), tick(&format!("{}{zeros}", MIDNIGHT + 3600))]
                .concat(),
        );
        assert_eq!((log.replay.time(), log.bill().1), (Some(hour(1.0)), 4.0), "{zeros}");
    }
}

#[test]
fn a_resource_type_needs_no_declaration_unless_it_is_nearly_a_built_in_one() {
    let mut log = Log::of("8 app a1 ann running");
    for (id, name) in
        [("c1", "nvidia.com/gpu"), ("c2", "NVIDIA.com/GPU"), ("c3", "vcoers"), ("c4", "memory_mb")]
    {
        log.read(&format!(r#"8 container {id} running "app":"a1","resource":{{"{name}":2}}"#));
    }
    log.read("9 tick");
    assert_eq!(
        log.row("root", None).resource_seconds.custom().collect::<Vec<_>>(),
        [("nvidia.com/gpu", 4 * 3600)]
    );
    assert!(
        log.refusals[0].contains("write `vcores`") && log.refusals[1].contains("write `memory-mb`"),
        "{:?}",
        log.refusals
    );
}

#[test]
fn a_gap_in_a_restatement_sweeps_nothing() {
    let mut log = Log::of(&format!("{FOUR_CORES_AT_EIGHT}; 9 begin_restate"));
    log.replay.note_gap();
    log.read("9 end_restate");
    assert_eq!(log.etl().allocated_vcores(), 4);
    log.read("10 begin_restate; 10 end_restate; 11 tick");
    assert_eq!((log.etl().allocated_vcores(), log.bill()), (0, (1, 8.0)));
}

#[test]
fn plain_calls_are_charged_by_their_own_times_too() {
    let call =
        |at, op| format!(r#"{at} {op} "queue":"root.etl","user":"ann","containers":2,"each":{{"vcores":2}}"#);
    let lines = [
        call(8, "incr_pending_resources"),
        call(8, "allocate_resources"),
        "12 tick".into(),
        call(9, "release_resources"),
    ];
    let log = Log::of(&lines.join("\n"));
    assert_eq!((log.bill().1, log.core_hours()), (4.0, 16.0));
}

#[test]
fn what_has_been_forgotten_stays_in_the_accounts() {
    let mut log = Log::asking(UsageQuery::default().by([UsageKey::Queue]));
    log.read("8 app a1 ann running");
    let life = |id| {
        line(&format!("8 container {id} a1 1 running"))
            + "\n"
            + &line(&format!("9 container {id} finished"))
            + "\n"
    };
    let template = life("ID".to_owned());
    log.read_json(&(0..100_010).map(|id| template.replace("ID", &id.to_string())).collect::<String>());
    assert_eq!(log.bill().1, 100_010.0);
    // The last 100,000 are remembered, so their lines can come again.
    log.read_json(&life(10.to_string()));
    assert_eq!(
        (log.bill().1, log.core_hours(), log.etl().aggregate_containers_allocated()),
        (100_010.0, 100_010.0, 100_010)
    );
}

#[test]
fn a_container_that_changes_without_end_is_charged_for_each_size() {
    let mut log = Log::of(FOUR_CORES_AT_EIGHT);
    let sizes =
        (1..1000).map(|step| format!(r#"{} container c1 "resource":{{"vcores":{}}}"#, 8 + step, step % 7));
    log.read(&sizes.collect::<Vec<_>>().join("\n"));
    let expected = f64::from(4 + (1..999).map(|step| step % 7).sum::<u32>());
    assert_eq!((log.bill().1, log.core_hours()), (expected, expected));
}

fn handles_usage(tree: &QueueTree) -> Vec<(String, Option<String>, u64, u64)> {
    tree.usage()
        .into_iter()
        .map(|row| (row.queue, row.user, row.apps_submitted, row.resource_seconds.vcores()))
        .collect()
}

#[test]
fn a_removed_queue_keeps_its_rows_in_a_programs_tree() {
    let rig = Rig::new();
    for (queue, seconds) in [("root.a.b", 10), ("root.a.b", 5)] {
        let app = rig.queue(queue).track(App::new("app", "ann"));
        let _containers = app.allocate(&small(2));
        rig.pass(seconds);
        drop(app);
        ["root.a.b", "root.a"].iter().for_each(|path| rig.tree.remove_queue(path).unwrap());
    }
    let rows = ["root", "root.a", "root.a.b"]
        .into_iter()
        .flat_map(|queue| [None, Some("ann".into())].map(|user| (queue.into(), user, 2, 30)));
    assert_eq!(handles_usage(&rig.tree), rows.collect::<Vec<_>>());
}

#[test]
fn a_recovered_handle_is_charged_from_its_start_and_once() {
    let rig = Rig::new();
    let (root, since) = (rig.queue("root"), rig.clock.now());
    for _ in 0..2 {
        rig.pass(100);
        let app = root.recover(App::new("app", "ann"), since);
        let _containers = app.recovered(since).allocate(&small(1));
        rig.pass(10);
        app.detach();
    }
    assert_eq!(handles_usage(&rig.tree)[0], ("root".into(), None, 1, 220));
    assert_eq!((root.apps_submitted(), root.resource_seconds().vcores()), (0, 20));
}

#[test]
fn only_the_accounts_read_a_billed_partition() {
    let mut log = Log::asking(UsageQuery::default().by([UsageKey::Partition]));
    log.read(
        r#"8 app a1 ann pending "billed_partition":"either"
           9 app a1 running "billed_partition":"slow"
           9 container c1 a1 4 running "billed_partition":"slow"
           12 tick
           10 container c1 "billed_partition":"fast"
           8.5 container c2 a1 1 running "billed_partition":"fast"
           9.5 container c2 finished"#,
    );
    let rows = log.replay.tree().usage().into_iter();
    let rows: Vec<_> = rows
        .map(|row| (row.partition.unwrap(), row.apps_submitted, row.resource_seconds.hours("vcores")))
        .collect();
    assert_eq!(rows, [("fast".to_owned(), 0, 9.0), ("slow".to_owned(), 1, 4.0)]);
    assert_eq!((log.etl().allocated_vcores(), log.core_hours()), (4, 13.0));
    assert_eq!(
        log.replay.restate().filter(|event| event.to_string().contains("billed_partition")).count(),
        2
    );
}

//! Lines that are applied as they stand, though they are unlikely to say what was meant.

use metrics2::config::Configuration;
use metrics2::{ManualClock, MetricsSystem};
use queue_metrics::events::Replay;
use queue_metrics::{QueueDefinitions, QueueTree, Scheduler};

use super::{LOG, allocation, root_after, start};

fn warnings_of(mut replay: Replay, lines: &[impl AsRef<str>]) -> Vec<String> {
    let log: String = lines.iter().flat_map(|line| [line.as_ref(), "\n"]).collect();
    let mut warnings = Vec::new();
    for step in replay.read(log.as_bytes()).flatten() {
        warnings.extend(step.warnings().map(|warning| format!("{}: {warning}", step.line())));
    }
    warnings
}

fn warnings(lines: &[impl AsRef<str>]) -> Vec<String> {
    warnings_of(start(ManualClock::new()).1, lines)
}

#[track_caller]
fn assert_one(warnings: Vec<String>, line: u64, parts: &[&str]) {
    let fits = |it: &str| it.starts_with(&format!("{line}: ")) && parts.iter().all(|part| it.contains(part));
    assert!(matches!(&warnings[..], [warning] if fits(warning)), "{warnings:?}");
}

fn at(time: &str) -> String {
    format!(r#"{{"op":"add_queue","queue":"root","at":{time}}}"#)
}

fn attempt(op: &str) -> String {
    format!(r#"{{"op":"{op}","queue":"root","user":"ann","app":"a"}}"#)
}

#[test]
fn an_ordinary_log_has_none() {
    assert_eq!(warnings(&[LOG]), [""; 0]);
    let (run, finish) = (attempt("run_app_attempt"), attempt("finish_app_attempt"));
    assert_eq!(warnings(&[&run, &finish, &at("1767254400000"), &run]), [""; 0]);
    // Its times count from its own start, and go on for weeks.
    assert_eq!(warnings(&[run, at("3600000"), at("1767254400")]), [""; 0]);
}

#[test]
fn an_attempt_that_runs_twice_counts_as_in_hadoop() {
    let lines = ["submit_app_attempt", "run_app_attempt", "run_app_attempt", "run_app_attempt"].map(attempt);
    assert_one(warnings(&lines), 3, &["is running already", "finish_app_attempt"]);
    let root = root_after(&lines[..3].join("\n"));
    assert_eq!((root.apps_pending(), root.apps_running()), (-1, 2));
}

#[test]
fn a_time_far_ahead_of_its_neighbours() {
    assert_one(warnings(&["1767254400", "1867254400", "1767254401"].map(at)), 2, &["over a day ahead"]);
}

#[test]
fn a_partition_that_is_called_default() {
    for label in ["default", "DEFAULT_PARTITION", "<DEFAULT_PARTITION>"] {
        let line = allocation(&format!(r#"{{"vcores":1}},"partition":"{label}""#));
        assert_one(warnings(&[&line, &line]), 1, &[label, "leave `partition` out"]);
        let root = root_after(&line);
        assert_eq!((root.allocated_vcores(), root.partition(label).allocated_vcores()), (0, 1));
    }
}

#[test]
fn a_queue_beside_root_is_in_the_clusters_figures_and_needs_none() {
    let lines = ["root.a", "default"].map(|queue| {
        format!(r#"{{"op":"allocate_resources","queue":"{queue}","user":"ann","containers":1,"each":{{"vcores":2}}}}"#)
    });
    let (_system, mut replay) = start(ManualClock::new());
    assert_eq!(
        replay.read(lines.join("\n").as_bytes()).map(|step| step.unwrap().warnings().count()).sum::<usize>(),
        0
    );
    assert_eq!(queue_metrics::ClusterMetricsInfo::new(replay.tree()).allocated_virtual_cores, 4);
}

#[test]
fn a_quantity_of_memory_below_one_megabyte() {
    for memory in ["2048", "512m"] {
        let line = allocation(&format!(r#"{{"memory":"{memory}"}}"#));
        assert_one(warnings(&[&line, &line]), 1, &["in bytes", "memory-mb"]);
    }
    assert_eq!(warnings(&[r#"{"memory":"0"}"#, r#"{"memory":"1Mi"}"#].map(allocation)), [""; 0]);
}

#[test]
fn a_refused_line_does_not_use_up_a_warning() {
    let node = r#"{"op":"set_node","node":"n","partition":"default""#;
    let lines = [format!("{node}}}"), format!(r#"{node},"resource":{{}}}}"#)];
    assert_one(warnings(&lines), 2, &["leave `partition` out"]);
}

#[test]
fn unknown_fields_can_be_ignored_and_a_misspelled_one_is_pointed_out() {
    let lenient = || start(ManualClock::new()).1.ignoring_unknown_fields();
    let shipped = allocation(r#"{"vcores":1},"@timestamp":"now","host":{"name":"h"},"app":"a""#);
    assert!(super::refusal(&shipped).contains("--ignore-unknown-fields"));

    let mut replay = lenient();
    let log = [shipped, allocation(r#"{"vcors":1}"#)].join("\n");
    let warned: Vec<_> =
        replay.read(log.as_bytes()).map(|step| Some(step.ok()?.warnings().count())).collect();
    assert_eq!(warned, [Some(0), None]);
    assert_eq!(replay.tree().queue("root").unwrap().allocated_vcores(), 1);

    for (field, meant) in [("partiton", "`partition`"), ("decrPending", "`decr_pending`")] {
        let line = allocation(&format!(r#"{{}},"{field}":"x""#));
        assert_one(warnings_of(lenient(), &[&line, &line]), 1, &[field, meant]);
    }
}

#[test]
fn a_size_that_a_refused_line_gave_first_still_gets_its_warning() {
    let line = allocation(r#"{"memory":"2048"}"#);
    assert_one(warnings(&[line.replace(r#""user""#, r#""extra":1,"user""#), line]), 2, &["less than 1 MB"]);
}

#[test]
fn a_queue_that_the_queue_file_lacks_may_be_a_typo() {
    let mut file = Configuration::new();
    file.set("yarn.scheduler.capacity.root.queues", "ml");
    file.set("yarn.scheduler.capacity.root.ml.capacity", "100");
    file.set("yarn.scheduler.capacity.root.ml.auto-create-child-queue.enabled", "true");
    let tree = QueueTree::builder().scheduler(Scheduler::Capacity);
    let replay = Replay::new(tree, &MetricsSystem::new("Test")).unwrap();
    replay.tree().set_definitions(QueueDefinitions::from_capacity_configuration(&file).unwrap()).unwrap();
    let lines = ["root", "root.ml.on_demand", "root.mll", "root.other"]
        .map(|path| format!(r#"{{"op":"add_queue","queue":"{path}"}}"#));
    assert_one(warnings_of(replay, &lines), 3, &["`root.mll` is not in the queue file"]);
}

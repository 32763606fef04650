//! A short job delivers its figures, and is told if it has not.

use std::io;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use metrics2::config::MetricsConfig;
use metrics2::sink::SinkOptions;
use metrics2::testing::{assert_counter, assert_gauge, get_counter, with_tag};
use metrics2::{MetricsRecord, MetricsSystem};
use queue_metrics::{App, Containers, QueueTree, Resource};
use support::PATIENCE;
use support::sinks::{gated_probe, probe};

use crate::{Folder, Rpc};

/// A system that has counted 3 calls, and has not been started.
fn job() -> (MetricsSystem, Receiver<Vec<MetricsRecord>>) {
    let (system, (sink, batches)) = (MetricsSystem::new("Job"), probe());
    system.register("Rpc", Rpc::default()).unwrap().calls.incr_by(3);
    system.add_sink("out", sink, SinkOptions::new().with_period(Duration::MAX)).unwrap();
    (system, batches)
}

fn calls(batches: &Receiver<Vec<MetricsRecord>>) -> Vec<u64> {
    batches.try_iter().map(|batch| get_counter("Calls", batch)).collect()
}

#[test]
fn a_system_that_was_never_started_delivers_and_can_still_be_started() {
    let (system, batches) = job();
    system.publish_now();
    assert!(system.flush(PATIENCE));
    assert_eq!(calls(&batches), [3]);
    assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
    assert!(system.shutdown(PATIENCE));
    assert_eq!(calls(&batches), [3]);
}

#[test]
fn however_a_job_ends_its_sink_gets_one_last_batch() {
    for (is_started, is_stopped) in [(false, false), (false, true), (true, false), (true, true)] {
        let (system, batches) = job();
        assert!(!is_started || system.start(&MetricsConfig::new()).unwrap().is_empty());
        drop(system.clone());
        assert_eq!(calls(&batches), [0; 0]);
        assert!(!is_stopped || system.stop(PATIENCE));
        drop(system);
        assert_eq!(calls(&batches), [3], "{is_started} {is_stopped}");
    }
}

#[test]
fn a_tree_that_is_dropped_just_before_its_system_is_in_the_last_batch() {
    let batches = {
        let (system, batches) = job();
        let tree = QueueTree::builder().register(&system).unwrap();
        let root = tree.queue("root").unwrap();
        root.incr_pending_resources("ann", &Containers::each(1, Resource::new(512, 1)));
        batches
    };
    let mut root = with_tag("Queue", "root", batches.try_recv().unwrap());
    root.retain(|record| record.name() == "QueueMetrics");
    assert_gauge("PendingMB", 512, root);
}

#[test]
fn a_dropped_tree_is_in_the_next_batch_and_in_no_later_one() {
    let (system, batches) = job();
    QueueTree::builder().register(&system).unwrap().queue("root").unwrap().submit_app(&App::new("a", "ann"));
    assert!(system.snapshot().source("QueueMetrics,q0=root").is_none());
    system.publish_now();
    assert!(system.shutdown(PATIENCE));
    assert_counter("AppsSubmitted", 1, batches.try_recv().unwrap());
    assert!(batches.try_recv().unwrap().iter().all(|record| record.name() != "QueueMetrics"));
}

#[test]
fn a_dropped_tree_waits_for_a_sink_with_a_longer_period() {
    let ((system, slow), (sink, quick)) = (job(), probe());
    system.add_sink("quick", sink, SinkOptions::new().with_period(Duration::from_millis(1))).unwrap();
    assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
    QueueTree::builder().register(&system).unwrap().queue("root").unwrap().submit_app(&App::new("a", "ann"));
    quick.try_iter().for_each(drop);
    (0..3).for_each(|_| drop(quick.recv_timeout(PATIENCE).unwrap()));
    _ = system.shutdown(PATIENCE);
    assert_counter("AppsSubmitted", 1, slow.try_recv().unwrap());
}

#[test]
fn flush_and_shutdown_fail_if_a_batch_was_lost() {
    let (system, _batches) = job();
    let mut outcomes = [false, true].into_iter();
    let gate = move || if outcomes.next() == Some(true) { Ok(()) } else { Err(io::Error::other("refused")) };
    let options = SinkOptions::new().with_period(Duration::MAX).with_retry_count(0);
    system.add_sink("flaky", gated_probe(gate).0, options).unwrap();
    assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
    system.publish_now();
    assert!(!system.flush(PATIENCE) && !system.flush(PATIENCE));
    system.publish_now();
    assert!(system.flush(PATIENCE));
    assert!(!system.shutdown(PATIENCE));
}

#[test]
fn a_sink_that_could_not_be_made_has_not_been_delivered_to() {
    let (system, mut config) = (MetricsSystem::new("Job"), MetricsConfig::new());
    config.set("job.sink.out.class", ["FileSnk"]);
    assert_eq!(system.start(&config).unwrap().len(), 1);
    assert!(!system.flush(PATIENCE) && !system.shutdown(PATIENCE));
}

#[test]
fn a_context_matches_in_any_letter_case() {
    let ((system, batches), mut config) = (job(), MetricsConfig::new());
    config.set("job.sink.out.context", ["RPC"]);
    assert!(system.start(&config).unwrap().is_empty() && system.stop(PATIENCE));
    assert_eq!(calls(&batches), [3]);
}

#[test]
fn what_looks_like_a_comment_after_a_context_or_a_pattern_is_a_problem_with_its_line() {
    let folder = Folder::new();
    for (line, count) in [
        ("job.sink.out.context=rpc # the server", 1),
        ("job.sink.out.record.filter.include=Rpc# ours", 1),
        ("job.*.source.filter.include=Rpc # ours", 1),
        (r"job.sink.out.record.filter.include=Rpc\#2", 0),
        ("other.sink.out.context=rpc # not ours", 0),
    ] {
        let config = MetricsConfig::from_file(folder.write("file", format!("# Sinks\n{line}"))).unwrap();
        let problems = job().0.start(&config).unwrap();
        assert_eq!(problems.iter().map(|problem| problem.line()).collect::<Vec<_>>(), vec![Some(2); count]);
    }
}

#[test]
fn a_letter_that_cannot_be_decoded_is_refused_with_its_line_unless_it_is_in_a_comment() {
    let folder = Folder::new();
    let read = |bytes: &[u8]| MetricsConfig::from_file(folder.write("file", bytes));
    let error = read(b"# caf\xe9\njob.sink.out.filename=caf\xe9").unwrap_err();
    assert_eq!((error.line(), error.key()), (Some(2), Some("job.sink.out.filename")));
    assert_eq!(read(b"# caf\xe9\nname=caf\\u00e9").unwrap().get("name").unwrap(), ["café"]);
    assert_eq!(read("name=\u{fffd}".as_bytes()).unwrap().get("name").unwrap(), ["\u{fffd}"]);
}

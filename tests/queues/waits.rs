use std::time::Duration;

use metrics2::MetricValue;
use metrics2::testing::{assert_counter, assert_gauge, get_double_gauge, get_value};
use queue_metrics::{App, FinalState};

use crate::{MINUTE, Rig, size, small};

const ROOT: &str = "QueueMetrics,q0=root";
const OLDEST: &str = "OldestPendingSeconds";
const CONTAINERS: &str = "ContainerWaitSeconds";

/// The number of waits and their sum in seconds, if the source has the histogram.
pub(crate) fn waits(rig: &Rig, source: &str, name: &str) -> Option<(u64, f64)> {
    match rig.source(source)[0].metric(name)? {
        MetricValue::Histogram(histogram) => Some((histogram.count(), histogram.sum())),
        other => panic!("{other:?}"),
    }
}

fn buckets(rig: &Rig) -> Vec<(f64, u64)> {
    let MetricValue::Histogram(histogram) = get_value(CONTAINERS, rig.source(ROOT)) else { panic!() };
    histogram.buckets().collect()
}

#[test]
fn an_app_waits_from_its_submission_to_its_first_run_alone() {
    let rig = Rig::new();
    let mut app = rig.queue("root.a").track(App::new("app", "ann"));
    app.submit_attempt();
    rig.pass(40);
    assert_eq!(waits(&rig, ROOT, "AppWaitSeconds"), Some((0, 0.0)));
    app.run_attempt();
    app.submit_attempt();
    rig.pass(7);
    app.run_attempt();
    assert_eq!(waits(&rig, ROOT, "AppWaitSeconds"), Some((1, 40.0)));
    assert_eq!(waits(&rig, "QueueMetrics,q0=root,user=ann", "AppWaitSeconds"), None);
}

#[test]
fn a_request_that_grows_serves_its_oldest_containers_first_and_cancels_its_newest() {
    let rig = Rig::new();
    let app = rig.queue("root.a").track(App::new("app", "ann"));
    assert!(rig.source(ROOT)[0].metric(OLDEST).is_none());
    let mut request = app.request(2, &size(1));
    for _ in 0..2 {
        rig.pass(10);
        request.grow(2);
    }
    rig.pass(10);
    request.cancel(2);
    assert_eq!((rig.gauge("", OLDEST), rig.gauge("", "PendingVCores")), (30, 4));
    let _held = request.allocate(3);
    assert_eq!((rig.gauge("", OLDEST), waits(&rig, ROOT, CONTAINERS)), (20, Some((3, 80.0))));
    drop(request);
    assert_eq!(rig.gauge("", OLDEST), 0);
}

#[test]
fn an_empty_request_can_grow_without_timing_too() {
    let rig = Rig::untimed();
    let app = rig.queue("root").track(App::new("app", "ann"));
    let mut request = app.partition("x").request(0, &size(1));
    request.grow(3);
    assert_eq!((request.remaining(), rig.queue("root").partition("x").pending_vcores()), (3, 3));
    app.finish(FinalState::Killed);
    request.grow(1);
    assert_eq!(rig.queue("root").partition("x").pending_vcores(), 0);
}

#[test]
fn work_that_is_admitted_at_once_has_waited_zero() {
    let rig = Rig::new();
    let mut app = rig.queue("root").track(App::new("app", "ann"));
    app.run_attempt();
    let _held = app.allocate(&small(2));
    assert_eq!(
        ["AppWaitSeconds", CONTAINERS].map(|name| waits(&rig, ROOT, name)),
        [Some((1, 0.0)), Some((2, 0.0))]
    );
}

#[test]
fn the_default_buckets_reach_a_week_and_others_can_be_set() {
    let wait = |rig: &Rig, seconds| {
        let app = rig.queue("root").track(App::new("app", "ann"));
        let mut request = app.request(1, &size(1));
        rig.pass(seconds);
        drop(request.allocate(1));
    };
    let rig = Rig::new();
    wait(&rig, 6 * 24 * 3600);
    assert_eq!(buckets(&rig)[13..], [(259_200.0, 0), (604_800.0, 1), (f64::INFINITY, 1)]);

    let rig = Rig::with(|tree| tree.wait_buckets([MINUTE, Duration::from_secs(2), MINUTE]));
    for seconds in [2, 3, 61] {
        wait(&rig, seconds);
    }
    assert_eq!(buckets(&rig), [(2.0, 1), (60.0, 2), (f64::INFINITY, 3)]);
}

#[test]
fn a_wait_counts_in_its_requests_partition_and_in_the_queues_plain_source() {
    let rig = Rig::new();
    let (app, node) = (rig.queue("root.a").track(App::new("app", "ann")), rig.node("n", "y", 4));
    let mut request = app.partition("x").request(2, &size(1));
    rig.pass(5);
    let _held = request.allocate_on(&node, 1);
    for source in
        [ROOT, "PartitionQueueMetrics,partition=x,q0=root,q1=a", "PartitionQueueMetrics,partition=x"]
    {
        assert_eq!(waits(&rig, source, CONTAINERS), Some((1, 5.0)), "{source}");
        assert_gauge(OLDEST, 5, rig.source(source));
    }
    assert_eq!(waits(&rig, "PartitionQueueMetrics,partition=y,q0=root", CONTAINERS), Some((0, 0.0)));
}

#[test]
fn a_move_keeps_waits() {
    let rig = Rig::new();
    let mut app = rig.queue("root.a").track(App::new("app", "ann"));
    let mut request = app.request(1, &size(1));
    rig.pass(5);
    app.move_to(&rig.queue("root.b")).unwrap();
    rig.pass(5);
    assert_eq!([",q1=a", ",q1=b"].map(|keys| rig.gauge(keys, OLDEST)), [0, 10]);
    assert_eq!(rig.tree.snapshot().queues[2].oldest_pending, Some(Duration::from_secs(10)));
    let _held = request.allocate(1);
    assert_eq!(waits(&rig, "QueueMetrics,q0=root,q1=b", CONTAINERS), Some((1, 10.0)));
}

#[test]
fn with_timing_handles_feed_hadoops_delays_and_rate() {
    for timing in [false, true] {
        let rig = Rig::with(|tree| tree.timing(timing));
        let mut app = rig.queue("root").track(App::new("app", "ann"));
        app.submit_attempt();
        rig.pass(10);
        let mut request = app.request(5, &size(1));
        rig.pass(90);
        let _held = (request.allocate(2), request.allocate(1));
        rig.pass(1);

        let (queue, cluster, on) = (rig.source(ROOT), rig.source("ClusterMetrics"), u32::from(timing));
        assert_counter("AppAttemptFirstContainerAllocationDelayNumOps", on, &queue);
        let delay = get_double_gauge("AppAttemptFirstContainerAllocationDelayAvgTime", &queue);
        assert_eq!(delay, f64::from(on * 90_000));
        assert_eq!(get_double_gauge("AMContainerAllocationDelayAvgTime", &cluster), f64::from(on * 100_000));
        assert_gauge("ContainerAssignedPerSecond", 3 * i64::from(on), &cluster);
    }
}

#[test]
fn handles_leave_the_masters_delay_to_a_scheduler_that_reports_it() {
    let rig = Rig::new();
    rig.tree.cluster().add_am_container_allocation_delay(MINUTE);
    drop(rig.queue("root").track(App::new("app", "ann")).allocate(&small(1)));
    assert_counter("AMContainerAllocationDelayNumOps", 1, rig.source("ClusterMetrics"));
}

#[test]
fn what_a_scheduler_reports_itself_does_not_count_twice() {
    let rig = Rig::new();
    let queue = rig.queue("root");
    queue.add_app_attempt_first_container_allocation_delay(MINUTE);
    drop(queue.track(App::new("app", "ann")).allocate(&small(1)));
    rig.tree.cluster().incr_num_container_assigned();
    rig.pass(1);
    let samples = rig.counter("", "AppAttemptFirstContainerAllocationDelayNumOps");
    assert_eq!((samples, rig.cluster_gauge("ContainerAssignedPerSecond")), (1, 1));
}

#[test]
fn assignments_add_up_over_queues_however_often_they_are_read_and_though_one_is_removed() {
    let rig = Rig::new();
    let assign = |path, count| drop(rig.queue(path).track(App::new("app", "ann")).allocate(&small(count)));
    let shown = || rig.cluster_gauge("ContainerAssignedPerSecond");
    assign("root.stale", 1000);
    rig.pass(2);
    assign("root.a", 1);
    assert_eq!(shown(), 0);
    assign("root.a", 2);
    assign("root.b", 4);
    rig.tree.remove_queue("root.b").unwrap();
    rig.pass(1);
    assign("root.a", 100);
    assert_eq!([shown(), shown()], [7; 2]);
}

#[test]
fn usage_has_each_queue_and_user_over_all_partitions() {
    let rig = Rig::new();
    let mut apps = ["ann", "bob"].map(|user| rig.queue("root.a").track(App::new("app", user)));
    let mut requests = [apps[0].request(1, &size(1)), apps[1].partition("x").request(1, &size(2))];
    let mut held = Vec::new();
    for (app, request) in apps.iter_mut().zip(&mut requests) {
        rig.pass(3600);
        app.run_attempt();
        held.push(request.allocate(1));
    }
    rig.pass(3600);
    let lines = rig.tree.usage();
    let of_root = lines.iter().filter(|line| line.queue == "root").map(|line| {
        assert_eq!(line.mean_app_wait, line.mean_container_wait);
        (
            line.user.as_deref(),
            line.apps_submitted,
            line.resource_seconds.hours("vcores"),
            line.mean_app_wait.unwrap().as_secs(),
        )
    });
    assert_eq!(
        of_root.collect::<Vec<_>>(),
        [(None, 2, 4.0, 5400), (Some("ann"), 1, 2.0, 3600), (Some("bob"), 1, 2.0, 7200)]
    );
}

#[test]
fn a_pending_app_waits_itself_while_it_has_no_request_and_no_container() {
    let rig = Rig::new();
    let mut app = rig.queue("root.a").track(App::new("app", "ann"));
    let oldest = || rig.gauge(",q1=a", "OldestPendingSeconds");
    rig.pass(5);
    app.submit_attempt();
    rig.pass(100);
    assert_eq!(
        (oldest(), rig.tree.app("app").unwrap().oldest_pending()),
        (100, Some(Duration::from_secs(100)))
    );
    let request = app.request(1, &size(1));
    rig.pass(10);
    assert_eq!(oldest(), 10);
    drop(request);
    assert_eq!(oldest(), 110);
    app.move_to(&rig.queue("root.b")).unwrap();
    assert_eq!((oldest(), rig.gauge(",q1=b", "OldestPendingSeconds")), (0, 110));
    let _master = app.request(1, &size(1)).allocate(1);
    assert_eq!(rig.gauge("", "OldestPendingSeconds"), 0);
    app.submit_attempt();
    rig.pass(3);
    assert_eq!(rig.gauge("", "OldestPendingSeconds"), 3);
    drop(app);
    assert_eq!(rig.gauge("", "OldestPendingSeconds"), 0);
}

#[test]
fn a_held_app_and_its_requests_wait_from_when_it_is_eligible() {
    let rig = Rig::new();
    let mut app = rig.queue("root.a").track(App::new("app", "ann"));
    app.submit_attempt();
    let mut request = app.request(1, &size(1));
    app.set_eligible(std::time::UNIX_EPOCH + 60 * MINUTE);
    rig.pass(1800);
    assert_eq!(
        (rig.gauge("", "OldestPendingSeconds"), rig.tree.app("app").unwrap().oldest_pending()),
        (0, None)
    );
    assert_eq!(rig.tree.snapshot().queues[0].oldest_pending, None);
    app.move_to(&rig.queue("root.b")).unwrap();
    rig.pass(2400);
    assert_eq!(rig.gauge("", "OldestPendingSeconds"), 600);
    let _container = request.allocate(1);
    app.run_attempt();
    let root = &rig.tree.usage()[0];
    assert_eq!([root.mean_app_wait, root.mean_container_wait], [Some(10 * MINUTE); 2]);
    assert_eq!(rig.gauge("", "OldestPendingSeconds"), 0);
}

#[test]
fn the_histograms_of_waits_start_at_0_with_a_queues_first_tracked_app() {
    let rig = Rig::new();
    let counts = |source: &str| {
        ["AppWaitSeconds", "ContainerWaitSeconds"].map(|name| match rig.source(source)[0].metric(name)? {
            metrics2::MetricValue::Histogram(waits) => Some(waits.count()),
            other => panic!("{other}"),
        })
    };
    rig.queue("root.plain").submit_app(&App::new("never timed", "ann"));
    assert_eq!(counts("QueueMetrics,q0=root"), [None; 2]);

    let mut app = rig.queue("root.a").track(App::new("app", "ann"));
    assert_eq!(counts("QueueMetrics,q0=root"), [Some(0); 2]);
    app.move_to(&rig.queue("root.b")).unwrap();
    let mut request = app.partition("x").request(1, &size(1));
    assert_eq!(["a", "b"].map(|name| counts(&format!("QueueMetrics,q0=root,q1={name}"))), [[Some(0); 2]; 2]);
    assert_eq!(counts("PartitionQueueMetrics,partition=x,q0=root"), [None, Some(0)]);

    drop(request.allocate(1));
    app.run_attempt();
    assert_eq!(counts("QueueMetrics,q0=root"), [Some(1); 2]);
}

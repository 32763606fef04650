use std::time::{Duration, UNIX_EPOCH};

use queue_metrics::{App, FinalState};

use crate::waits::waits;
use crate::{Rig, size, small};

const ROOT: &str = "QueueMetrics,q0=root";

#[test]
fn a_failover_counts_nothing_twice() {
    let rig = Rig::new();
    let (queue, node) = (rig.queue("root.a"), rig.node("n", "", 8));
    let counters = || {
        let names =
            ["AppsSubmitted", "AppsKilled", "AggregateContainersAllocated", "AggregateContainersReleased"];
        let samples = ["AppWaitSeconds", "ContainerWaitSeconds"].map(|name| waits(&rig, ROOT, name));
        (
            names.map(|name| rig.counter("", name)),
            samples,
            rig.counter(",q1=a", "AppAttemptFirstContainerAllocationDelayNumOps"),
        )
    };
    let gauges = || {
        ["AppsRunning", "running_60", "AllocatedVCores", "PendingVCores", "OldestPendingSeconds"]
            .map(|name| rig.gauge("", name))
    };

    let mut app = queue.track(App::new("app", "ann"));
    app.run_attempt();
    let _old = (app.on(&node).allocate(&small(2)), app.request(1, &size(1)));
    rig.pass(4000);
    let before = counters();
    assert_eq!(gauges(), [1, 1, 2, 1, 4000]);

    app.detach();
    assert_eq!((counters(), gauges(), node.info().allocated_containers()), (before, [0; 5], 0));
    assert!(rig.tree.app("app").is_none());

    rig.pass(100);
    let mut app = queue.recover(App::new("app", "ann"), UNIX_EPOCH);
    app.recover_attempt(UNIX_EPOCH);
    let _held = app.on(&node).recovered(UNIX_EPOCH).allocate(&small(2));
    let mut request = app.recovered(UNIX_EPOCH).request(1, &size(1));
    rig.pass(10);
    assert_eq!((counters(), gauges()), (before, [1, 1, 2, 1, 4110]));
    assert_eq!(rig.counter("", "AggregateVcoreSeconds"), 2 * 4010);
    assert_eq!(rig.tree.app("app").unwrap().resource_seconds().vcores(), 2 * 4110);

    let _more = request.allocate(1);
    assert_eq!(waits(&rig, ROOT, "ContainerWaitSeconds"), Some((3, 4110.0)));
    app.finish(FinalState::Completed);
    assert_eq!((counters().0, queue.apps_completed(), rig.findings()), ([1, 0, 3, 3], 1, vec![]));
    rig.tree.remove_queue("root.a").unwrap();
}

#[test]
fn a_recovered_app_that_had_not_run_waits_from_its_submission() {
    let rig = Rig::new();
    rig.pass(50);
    rig.queue("root").recover(App::new("app", "ann"), UNIX_EPOCH + Duration::from_secs(20)).run_attempt();
    assert_eq!(waits(&rig, ROOT, "AppWaitSeconds"), Some((1, 30.0)));
}

#[test]
fn a_time_in_the_future_is_now() {
    let (rig, future) = (Rig::new(), UNIX_EPOCH + Duration::from_secs(1000));
    let mut app = rig.queue("root").recover(App::new("app", "ann"), future);
    app.submit_attempt();
    let (mut request, _held) =
        (app.recovered(future).request(1, &size(1)), app.recovered(future).allocate(&small(1)));
    rig.pass(5);
    app.run_attempt();
    drop(request.allocate(1));
    assert_eq!(
        ["AppWaitSeconds", "ContainerWaitSeconds"].map(|name| waits(&rig, ROOT, name)),
        [Some((1, 5.0)); 2]
    );
    let info = rig.tree.app("app").unwrap();
    assert_eq!((info.submitted_at(), info.resource_seconds().vcores()), (UNIX_EPOCH, 5));
}

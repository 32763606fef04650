use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use queue_metrics::{
    Allocation, App, AppState, Error, FinalState, Locality, Request, Reservation, TrackedApp,
};

use crate::{MINUTE, Rig, size, small};

#[test]
fn an_allocation_comes_out_of_its_request() {
    let queue = Rig::new().queue("root.a");
    let app = queue.track(App::new("app", "alice"));
    let mut request = app.request(5, &size(2));
    let allocation = request.allocate_with_locality(3, Locality::Rack).unwrap();
    assert_eq!((queue.pending_vcores(), queue.allocated_vcores(), request.remaining()), (4, 6, 2));
    assert!(request.allocate(3).is_none() && request.allocate(0).is_none());
    request.cancel(1);
    drop(allocation);
    assert_eq!((queue.pending_containers(), queue.allocated_containers()), (1, 0));
    assert_eq!(
        (queue.aggregate_containers_released(), queue.aggregate_rack_local_containers_allocated()),
        (3, 3)
    );
}

#[test]
fn a_resized_allocation_is_preempted_at_its_new_size() {
    let rig = Rig::new();
    let queue = rig.queue("root.a");
    let app = queue.track(App::new("app", "alice"));
    let mut allocation = app.allocate(&small(2));
    allocation.resize(&size(3));
    assert_eq!((queue.allocated_vcores(), queue.allocated_containers()), (6, 2));
    rig.pass(10);
    allocation.preempt(Duration::from_secs(10));
    assert_eq!((queue.allocated_vcores(), queue.aggregate_containers_released()), (0, 2));
    assert_eq!((queue.aggregate_containers_preempted(), queue.aggregate_vcore_seconds_preempted()), (2, 60));
}

#[test]
fn a_panic_gives_everything_back_and_fails_the_app() {
    let queue = Rig::new().queue("root.a");
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let mut app = queue.track(App::new("app", "alice"));
        app.run_attempt();
        let _held = (app.request(2, &size(1)), app.reserve(&size(1)), app.allocate(&small(1)));
        panic!("the scheduler has a bug");
    }));
    assert!(outcome.is_err());
    assert_eq!(
        (queue.pending_mb(), queue.reserved_mb(), queue.allocated_mb(), queue.apps_running()),
        (0, 0, 0, 0)
    );
    assert_eq!((queue.apps_failed(), queue.apps_killed()), (1, 0));
}

#[test]
fn the_end_of_the_app_returns_even_what_was_leaked() {
    let queue = Rig::new().queue("root.a");
    let app = queue.track(App::new("app", "alice"));
    std::mem::forget(app.partition("x").allocate(&small(1)));
    let late = app.allocate(&small(2));
    app.finish(FinalState::Completed);
    drop(late);
    assert_eq!(
        (queue.partition("x").allocated_mb(), queue.allocated_mb(), queue.aggregate_containers_released()),
        (0, 0, 2)
    );
}

#[test]
fn active_users_and_apps_follow_the_open_requests() {
    let rig = Rig::new();
    let (a, b) = (rig.queue("root.a"), rig.queue("root.b"));
    let mut apps = ["alice", "alice", "bob"].map(|user| a.track(App::new("app", user)));
    let mut requests = apps.each_ref().map(|app| app.request(1, &size(1)));
    let active = || [&a, &b].map(|queue| (queue.active_users(), queue.active_apps()));
    assert_eq!(active(), [(2, 3), (0, 0)]);
    apps[0].move_to(&b).unwrap();
    assert_eq!(active(), [(2, 2), (1, 1)]);
    let _granted = requests[1].allocate(1);
    assert_eq!(active(), [(1, 1), (1, 1)]);
    drop(requests);
    assert_eq!(active(), [(0, 0), (0, 0)]);
}

#[test]
fn a_move_keeps_the_running_time_and_every_partition() {
    let rig = Rig::new();
    let mut app = rig.queue("root.a").track(App::new("app", "alice").unmanaged());
    app.run_attempt();
    let _held = app.partition("x").allocate(&small(2));
    rig.clock.advance(61 * MINUTE);
    app.move_to(&rig.queue("root.b")).unwrap();
    assert_eq!(["root.a", "root.b"].map(|path| rig.queue(path).partition("x").allocated_vcores()), [0, 2]);
    assert_eq!(
        ["running_60", "UnmanagedAppsRunning"].map(|name| rig.gauge(",q1=b,user=alice", name)),
        [1, 1]
    );
}

#[test]
fn a_move_to_another_tree_is_refused_and_one_to_the_same_queue_does_nothing() {
    let queue = Rig::new().queue("root");
    let mut app = queue.track(App::new("app", "alice"));
    let _held = app.allocate(&small(1));
    assert!(matches!(app.move_to(&Rig::new().queue("root")), Err(Error::OtherTree(_))));
    app.move_to(&queue).unwrap();
    assert_eq!((queue.allocated_containers(), queue.aggregate_containers_allocated()), (1, 1));
}

const _: fn() = || {
    fn can_cross_threads<T: Send + Sync + 'static>() {}
    can_cross_threads::<(TrackedApp, Request, Reservation, Allocation, queue_metrics::QueueTree, Error)>();
};

#[test]
fn a_part_of_an_allocation_is_released_apart() {
    let queue = Rig::new().queue("root");
    let app = queue.track(App::new("app", "alice"));
    let mut rest = app.allocate(&small(3));
    assert!(
        rest.split_off(4).is_none()
            && app.allocate(&queue_metrics::Containers::total(2, size(3))).split_off(1).is_none()
    );
    drop(rest.split_off(1).unwrap());
    assert_eq!((queue.allocated_vcores(), rest.count()), (2, 2));
    drop(rest);
    assert_eq!((queue.allocated_vcores(), queue.allocated_containers()), (0, 0));
}

#[test]
fn a_preemption_counts_for_its_user_and_its_partition() {
    let rig = Rig::new();
    let app = rig.queue("root.a").track(App::new("app", "alice"));
    app.partition("gpu").allocate(&small(1)).preempt(crate::MINUTE);
    let preempted =
        |source: &str| metrics2::testing::get_counter("AggregateVcoreSecondsPreempted", rig.source(source));
    for keys in [",q0=root", ",q0=root,q1=a,user=alice"] {
        let sources = [format!("QueueMetrics{keys}"), format!("PartitionQueueMetrics,partition=gpu{keys}")];
        assert_eq!(sources.map(|source| preempted(&source)), [60, 60]);
    }
    drop(app.allocate(&small(1)));
    assert_eq!(
        ["gpu", ""].map(|label| preempted(&format!("PartitionQueueMetrics,partition={label}"))),
        [60, 0]
    );
}

#[test]
fn preemption_loses_what_a_container_used_at_each_of_its_sizes() {
    let rig = Rig::new();
    let app = rig.queue("root").track(App::new("app", "ann"));
    let mut containers = app.allocate(&small(3));
    rig.pass(3000);
    containers.resize(&size(8));
    rig.pass(600);
    containers.split_off(2).unwrap().preempt(Duration::from_secs(3600));
    assert_eq!(rig.counter("", "AggregateVcoreSecondsPreempted"), 2 * (3000 + 8 * 600));
    containers.preempt(Duration::from_secs(100));
    assert_eq!(rig.counter("", "AggregateVcoreSecondsPreempted"), 2 * 7800 + 8 * 100);
}

#[test]
fn requests_and_allocations_can_change_their_size_and_place() {
    let rig = Rig::new();
    let (root, node) = (rig.queue("root"), rig.node("n1", "x", 8));
    let app = root.track(App::new("app", "ann"));
    let mut request = app.request(3, &size(1));
    let mut container = request.allocate(1).unwrap();
    rig.pass(9);
    request.resize(&size(2));
    assert_eq!((root.pending_vcores(), rig.gauge("", "OldestPendingSeconds")), (4, 9));
    request.set_partition("x");
    container.move_to(&node);
    node.set_rack("/r1");
    let x = root.partition("x");
    assert_eq!(
        [root.pending_vcores(), root.allocated_vcores(), x.pending_vcores(), x.allocated_vcores()],
        [0, 0, 4, 1]
    );
    assert_eq!((node.info().allocated(), node.info().rack()), (&size(1), Some("/r1")));
    assert_eq!(root.aggregate_containers_released(), 0);
}

#[test]
fn an_app_that_turns_out_to_be_unmanaged_counts_as_submitted_so() {
    let rig = Rig::new();
    let root = rig.queue("root");
    let mut app = root.track(App::new("app", "ann"));
    app.run_attempt();
    for changed in [App::new("other", "bob").unmanaged(), App::new("app", "ann").with_name("nightly")] {
        app.set_app(changed);
        assert_eq!((root.unmanaged_apps_submitted(), root.unmanaged_apps_running()), (1, 1));
    }
    assert_eq!((app.app().id(), app.app().user(), app.app().name()), ("app", "ann", Some("nightly")));
    app.finish(FinalState::Completed);
    assert_eq!(
        (root.apps_submitted(), root.unmanaged_apps_completed(), root.unmanaged_apps_running()),
        (1, 1, 0)
    );
}

#[test]
fn an_app_with_no_attempt_calls_follows_its_containers() {
    for rig in [Rig::new(), Rig::untimed()] {
        let queue = rig.queue("root");
        let app = queue.track(App::new("app", "ann"));
        let seen = || (rig.tree.app("app").unwrap().state(), queue.apps_pending(), queue.apps_running());
        drop((app.request(0, &size(1)), app.allocate(&small(0))));
        assert_eq!(seen(), (AppState::New, 0, 0));
        let mut request = app.request(2, &size(1));
        assert_eq!(seen(), (AppState::Pending, 1, 0));
        rig.pass(30);
        let container = request.allocate(1);
        assert_eq!(seen(), (AppState::Running, 0, 1));
        drop((container, request, app.request(1, &size(1))));
        rig.pass(3599);
        assert_eq!((seen(), rig.gauge("", "running_0")), ((AppState::Running, 0, 1), 1));
        app.finish(FinalState::Completed);
        assert_eq!((seen(), rig.findings()), ((AppState::Ended(FinalState::Completed), 0, 0), vec![]));
    }
}

#[test]
fn such_an_app_has_waited_until_its_first_container_unless_that_is_recovered() {
    let rig = Rig::new();
    let (queue, start) = (rig.queue("root"), std::time::UNIX_EPOCH);
    let fresh = queue.track(App::new("fresh", "ann"));
    rig.pass(30);
    let _fresh = fresh.allocate(&small(1));
    rig.pass(3570);
    let old = queue.recover(App::new("old", "ann"), start);
    let _old = old.recovered(start).allocate(&small(1));
    assert_eq!(["running_0", "running_60"].map(|name| rig.gauge("", name)), [1, 1]);
    assert_eq!(rig.tree.usage()[0].mean_app_wait, Some(Duration::from_secs(30)));
}

#[test]
fn the_first_attempt_call_takes_over_from_the_containers() {
    let rig = Rig::new();
    let mut app = rig.queue("root").track(App::new("app", "ann"));
    let mut request = app.request(2, &size(1));
    app.submit_attempt();
    let _master = request.allocate(1);
    assert_eq!(rig.tree.app("app").unwrap().state(), AppState::Pending);
    let text = queue_metrics::YuniKornEncoder::new().encode(&rig.tree);
    assert!(text.contains(r#"application_submission_total{result="accepted"} 1"#), "{text}");
    app.finish_attempt();
    let _next = request.allocate(1);
    assert_eq!(rig.tree.app("app").unwrap().state(), AppState::New);
}

#[test]
fn an_app_of_a_log_keeps_its_stated_state() {
    let log = [
        r#"{"op":"set_app","app":"a","queue":"root","user":"ann","state":"new"}"#,
        r#"{"op":"set_container","container":"c1","app":"a","resource":{"vcores":1},"state":"pending"}"#,
        r#"{"op":"set_container","container":"c2","app":"a","resource":{"vcores":1},"state":"running"}"#,
    ];
    let system = metrics2::MetricsSystem::new("ResourceManager");
    let mut replay =
        queue_metrics::events::Replay::new(queue_metrics::QueueTree::builder(), &system).unwrap();
    assert!(replay.read(log.join("\n").as_bytes()).all(|step| step.is_ok()));
    assert_eq!(replay.tree().app("a").unwrap().state(), AppState::New);
}

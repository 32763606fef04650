use queue_metrics::{App, Error, FinalState, InUse};

use crate::yunikorn::series;
use crate::{Rig, size, small};

#[test]
fn is_refused_with_the_reason() {
    let rig = Rig::new();
    let refusal = |path| match rig.tree.remove_queue(path) {
        Err(Error::QueueInUse { reason, .. }) => Some(reason),
        other => other.map(|()| None).unwrap(),
    };
    let (queue, app) = (rig.queue("root.a"), App::new("app", "alice"));
    assert_eq!(refusal("root"), Some(InUse::Children));
    queue.submit_app(&app);
    assert_eq!(refusal("root.a"), Some(InUse::Apps));
    queue.finish_app(&app, FinalState::Killed);
    queue.partition("x").reserve_resource("alice", &size(1));
    assert_eq!(refusal("root.a"), Some(InUse::Resources));
    queue.partition("x").unreserve_resource("alice", &size(1));
    assert_eq!(refusal("root.a"), None);
    assert!(matches!(rig.tree.remove_queue("root.a"), Err(Error::NoSuchQueue(_))));
}

#[test]
fn ancestors_counters_stay_and_a_new_queue_starts_from_nothing() {
    let rig = Rig::new();
    let app = rig.queue("root.a").track(App::new("app", "alice"));
    drop(app.allocate(&small(3)));
    app.finish(FinalState::Completed);
    rig.queue("root.a").set_preempting_resources(&size(1));
    rig.tree.remove_queue("root.a").unwrap();

    assert!(!rig.has(",q1=a") && !rig.has(",q1=a,user=alice"));
    assert!(rig.system.source("PartitionQueueMetrics,partition=,q0=root,q1=a").is_none());
    assert_eq!(["", ",user=alice"].map(|keys| rig.counter(keys, "AggregateContainersAllocated")), [3, 3]);
    assert_eq!(
        (rig.queue("root").apps_completed(), rig.queue("root").preempting_resources().vcores()),
        (1, 0)
    );
    assert_eq!(series(&rig, "app_total", "root", "completed"), None, "the parent itself completed nothing");
    assert_eq!((rig.queue("root.a").apps_completed(), rig.counter(",q1=a", "AppsCompleted")), (0, 0));
}

#[test]
fn a_late_write_counts_in_the_parent_and_in_the_queue_once_it_is_back() {
    let rig = Rig::new();
    let old = rig.queue("root.a");
    rig.tree.remove_queue("root.a").unwrap();
    old.allocate_resources("alice", &small(2));
    assert!(!rig.has(",q1=a"));
    assert_eq!((rig.queue("root").allocated_vcores(), rig.gauge(",user=alice", "AllocatedVCores")), (2, 2));

    let new = rig.queue("root.a");
    assert_eq!(new.allocated_vcores(), 2);
    new.release_resources("alice", &small(2));
    assert_eq!((old.allocated_vcores(), rig.gauge("", "AllocatedVCores"), rig.findings().len()), (0, 0, 0));
}

#[test]
fn only_the_last_thousand_removed_queues_are_remembered() {
    let rig = Rig::new();
    for number in 0..1100 {
        let path = format!("root.q{number}");
        rig.queue(&path).track(App::new("app", "alice")).finish(FinalState::Failed);
        rig.tree.remove_queue(&path).unwrap();
    }
    assert_eq!(
        ["root.q99", "root.q100"].map(|path| series(&rig, "app_total", path, "failed")),
        [None, Some(1.0)]
    );
    assert_eq!(rig.counter("", "AppsFailed"), 1100);
}

#[test]
fn apps_that_end_before_their_attempts_leave_nothing_behind() {
    let rig = Rig::new();
    let (queue, [first, second]) = (rig.queue("root.a"), ["1", "2"].map(|id| App::new(id, "alice")));
    queue.submit_app(&first);
    queue.submit_app_attempt(&first);
    queue.submit_app(&second);
    queue.finish_app(&first, FinalState::Killed);
    queue.submit_app_attempt(&second);
    queue.finish_app(&second, FinalState::Killed);
    queue.finish_app_attempt(&first);
    queue.finish_app_attempt(&second);
    assert_eq!(series(&rig, "app", "root.a", "new"), Some(0.0));
    rig.tree.remove_queue("root.a").unwrap();
}

#[test]
fn active_users_and_masters_resources_keep_a_queue_too() {
    let rig = Rig::with(|tree| tree.scheduler(queue_metrics::Scheduler::Capacity));
    let queue = rig.queue("root.a").capacity().unwrap();
    queue.incr_active_users();
    queue.incr_am_used("alice", &size(1));
    assert!(matches!(rig.tree.remove_queue("root.a"), Err(Error::QueueInUse { reason: InUse::Apps, .. })));
    queue.decr_active_users();
    assert!(matches!(
        rig.tree.remove_queue("root.a"),
        Err(Error::QueueInUse { reason: InUse::Resources, .. })
    ));
    queue.decr_am_used("alice", &size(1));
    rig.tree.remove_queue("root.a").unwrap();
}

#[test]
fn removed_queues_do_not_count_toward_the_limit() {
    let rig = Rig::new();
    let path = |number| format!("root.q{number}");
    let handles: Vec<_> = (0..99_999).map(|number| rig.queue(&path(number))).collect();
    assert!(matches!(rig.tree.queue("root.more"), Err(Error::TooManyQueues(100_000))));
    for number in 0..500 {
        rig.tree.remove_queue(&path(number)).unwrap();
    }
    rig.queue("root.more");
    assert_eq!(rig.tree.queues().count(), handles.len() + 1 - 500 + 1);
}

#[test]
fn a_queue_that_was_removed_long_ago_is_forgotten_with_its_last_handle() {
    let rig = Rig::new();
    let old = rig.queue("root.parent.old");
    for path in ["root.parent", "root.parent.old"] {
        rig.queue(path).track(App::new("app", "alice")).finish(FinalState::Failed);
    }
    for path in ["root.parent.old".into(), "root.parent".into()]
        .into_iter()
        .chain((0..1000).map(|it| format!("root.q{it}")))
    {
        rig.queue(&path);
        rig.tree.remove_queue(&path).unwrap();
    }
    let remembered =
        || ["root.parent", "root.parent.old"].map(|path| series(&rig, "app_total", path, "failed"));
    let copy = old.clone();
    drop(old);
    copy.track(App::new("late", "alice")).finish(FinalState::Failed);
    assert_eq!(remembered(), [Some(1.0), Some(2.0)]);
    drop(copy);
    assert_eq!(remembered(), [None, None]);
    assert_eq!(["", ",user=alice"].map(|keys| rig.counter(keys, "AppsFailed")), [3, 3]);
}

#[test]
fn a_handle_far_below_is_emptied_at_every_removal_of_its_ancestor() {
    let rig = Rig::new();
    let (held, app) = (rig.queue("root.a.b.c"), App::new("app", "ann"));
    for path in ["root.a.b.c", "root.a.b", "root.a"] {
        rig.tree.remove_queue(path).unwrap();
    }
    for _ in 0..3 {
        rig.queue("root.a");
        held.incr_active_users();
        assert!(rig.tree.remove_queue("root.a").is_err());
        held.decr_active_users();
        held.reject_app(&app);
        rig.tree.remove_queue("root.a").unwrap();
    }
    drop(held);
    assert_eq!(["root", "root.a.b", "root.a.b.c"].map(|path| rig.queue(path).apps_rejected()), [3, 0, 0]);
}

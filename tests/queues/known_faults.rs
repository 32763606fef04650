//! Faults that were reported against Hadoop's and YuniKorn's queue metrics. Each test names its report.

use metrics2::testing::assert_gauge;
use queue_metrics::{App, ClusterMetricsInfo, Containers, FinalState, NodeState, Scheduler, UserMetricsInfo};

use crate::yunikorn::series;
use crate::{Rig, size, small};

fn alices() -> App {
    App::new("app", "alice")
}

/// YARN-9339
#[test]
fn a_moved_app_is_not_submitted_again() {
    let rig = Rig::new();
    let mut app = rig.queue("root.a.a1").track(alices());
    app.submit_attempt();
    app.move_to(&rig.queue("root.b.b1")).unwrap();
    assert_eq!(["root.a.a1", "root.b.b1", "root"].map(|path| rig.queue(path).apps_pending()), [0, 1, 1]);
    assert_eq!(["root.a.a1", "root.b.b1", "root"].map(|path| rig.queue(path).apps_submitted()), [1, 0, 1]);
}

/// YARN-9838
#[test]
fn a_reservation_moves_with_its_app() {
    let rig = Rig::new();
    let (a, b) = (rig.queue("root.a"), rig.queue("root.b"));
    let mut app = a.track(alices());
    let reservation = app.reserve(&size(2));
    app.move_to(&b).unwrap();
    assert_eq!((a.reserved_mb(), b.reserved_mb()), (0, 2048));
    drop(reservation);
    assert_eq!((a.reserved_mb(), b.reserved_mb()), (0, 0));
}

/// YARN-8421
#[test]
fn moving_an_app_that_asks_for_nothing_makes_no_user_active() {
    let rig = Rig::new();
    let mut app = rig.queue("root.a").track(alices());
    app.move_to(&rig.queue("root.b")).unwrap();
    assert_eq!(rig.queue("root.b").active_users(), 0);
}

/// YARN-4538
#[test]
fn zero_containers_change_nothing() {
    let queue = Rig::new().queue("root");
    queue.incr_pending_resources("alice", &small(2));
    queue.decr_pending_resources("alice", &Containers::each(0, size(1)));
    queue.decr_pending_resources("alice", &Containers::total(0, size(1)));
    assert_eq!(queue.pending_mb(), 2048);
}

/// YARN-4934
#[test]
fn a_reservation_ends_on_every_path() {
    let rig = Rig::new();
    let queue = rig.queue("root.a");
    let (finished, dropped, kept) = (queue.track(alices()), queue.track(alices()), queue.track(alices()));
    let held = [finished.reserve(&size(1)), dropped.reserve(&size(1))];
    drop(kept.reserve(&size(1)));
    assert_eq!(queue.reserved_containers(), 2);
    finished.finish(FinalState::Failed);
    drop(dropped);
    assert_eq!((queue.reserved_mb(), rig.gauge(",user=alice", "ReservedMB")), (0, 0));
    drop(held);
    assert_eq!(queue.reserved_mb(), 0);
}

/// YARN-5533
#[test]
fn what_was_added_on_a_label_is_removed_there() {
    let queue = Rig::new().queue("root.a");
    let app = queue.track(alices());
    let (_plain, master) = (app.allocate(&small(1)), app.partition("x").allocate(&small(3)));
    drop(master);
    assert_eq!((queue.allocated_mb(), queue.partition("x").allocated_mb()), (1024, 0));
}

/// YUNIKORN-2010
#[test]
fn a_states_gauge_is_the_number_of_apps_in_it() {
    let rig = Rig::new();
    let mut app = rig.queue("root").track(alices());
    let states =
        || ["new", "accepted", "running"].map(|state| series(&rig, "app", "root", state).unwrap_or(0.0));
    for _ in 0..2 {
        app.run_attempt();
        assert_eq!(states(), [0.0, 0.0, 1.0]);
    }
    for _ in 0..2 {
        app.finish_attempt();
        assert_eq!(states(), [1.0, 0.0, 0.0]);
    }
    app.submit_attempt();
    assert_eq!(states(), [0.0, 1.0, 0.0]);
    app.finish(FinalState::Completed);
    assert_eq!(states(), [0.0; 3]);
}

/// YARN-2523. Nodes become decommissioned in two ways: from the exclude list at the start, and by leaving.
#[test]
fn every_node_is_in_one_state() {
    use NodeState::{Active, Decommissioned};
    let rig = Rig::new();
    let cluster = rig.tree.cluster();
    let counts = || {
        let info = ClusterMetricsInfo::new(&rig.tree);
        assert_gauge("NumDecommissionedNMs", info.decommissioned_nodes, rig.source("ClusterMetrics"));
        (info.active_nodes, info.decommissioned_nodes, info.total_nodes)
    };
    cluster.add_node(Active);
    cluster.move_node(Active, Decommissioned);
    cluster.add_node(Decommissioned);
    assert_eq!(counts(), (0, 2, 2));
    for returned in 1..=2 {
        cluster.move_node(Decommissioned, Active);
        assert_eq!((counts(), rig.findings()), ((returned, 2 - returned, 2), vec![]));
    }
    // What Hadoop did: the emptied list took a node out, and so did its return.
    cluster.remove_node(Decommissioned);
    assert_eq!(rig.findings(), ["cluster: NumDecommissionedNMs is -1"]);
}

/// YARN-1166
#[test]
fn a_failed_attempt_is_no_failed_app() {
    let queue = Rig::new().queue("root");
    let mut app = queue.track(alices());
    app.run_attempt();
    app.finish_attempt();
    assert_eq!(queue.apps_failed(), 0);
    app.run_attempt();
    app.finish(FinalState::Completed);
    assert_eq!((queue.apps_failed(), queue.apps_completed()), (0, 1));
}

/// YUNIKORN-3310
#[test]
fn totals_of_ended_apps_outlive_their_queue() {
    let rig = Rig::new();
    let complete = || rig.queue("root.a").track(alices()).finish(FinalState::Completed);
    let both = || ["app", "app_total"].map(|family| series(&rig, family, "root.a", "completed"));
    complete();
    complete();
    rig.tree.remove_queue("root.a").unwrap();
    assert_eq!(both(), [None, Some(2.0)]);
    complete();
    assert_eq!(both(), [Some(1.0), Some(3.0)]);
}

/// YARN-9596
#[test]
fn each_partition_has_its_own_available_resources() {
    let queue = Rig::new().queue("root");
    queue.set_available_resources(&size(10));
    queue.partition("x").set_available_resources(&size(4));
    assert_eq!((queue.available_vcores(), queue.partition("x").available_vcores()), (10, 4));
}

/// YARN-3382
#[test]
fn a_users_document_counts_that_user_alone() {
    let rig = Rig::new();
    let mut apps = ["alice", "bob"].map(|user| rig.queue("root.a").track(App::new(user, user)));
    apps.iter_mut().for_each(|app| app.run_attempt());
    assert_eq!(["alice", "bob"].map(|user| UserMetricsInfo::new(&rig.tree, user).apps_running), [1, 1]);
    assert_eq!(ClusterMetricsInfo::new(&rig.tree).apps_running, 2);
}

/// YARN-8443
#[test]
fn a_reservation_leaves_total_cores_alone() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Capacity));
    rig.queue("root.a").reserve_resource("alice", &size(4));
    rig.queue("root").set_available_resources(&size(16 - 4));
    assert_eq!(ClusterMetricsInfo::new(&rig.tree).total_virtual_cores, 16);
}

/// YUNIKORN-2031
#[test]
fn an_ask_shows_in_the_next_snapshot() {
    let rig = Rig::new();
    let app = rig.queue("root.a").track(alices());
    rig.system.snapshot();
    let _request = app.request(3, &size(1));
    assert_eq!(series(&rig, "resource", "root", "pending pods"), Some(3.0));
}

/// YUNIKORN-2855
#[test]
fn a_dropped_limit_reads_zero() {
    let rig = Rig::new();
    rig.queue("root").set_max_resources(&size(1));
    rig.queue("root").set_max_resources(&Default::default());
    assert_eq!(series(&rig, "resource", "root", "max memory"), Some(0.0));
}

/// YUNIKORN-2908
#[test]
fn a_removed_queues_gauges_go_with_it() {
    let rig = Rig::new();
    rig.queue("root.dynamic").set_max_resources(&size(1));
    rig.tree.remove_queue("root.dynamic").unwrap();
    assert!(!queue_metrics::YuniKornEncoder::new().with_legacy_names().encode(&rig.tree).contains("dynamic"));
    assert!(!rig.has(",q1=dynamic"));
}

/// YUNIKORN-2876
#[test]
fn only_the_placed_queue_counts_a_new_app() {
    let rig = Rig::new();
    let new_apps =
        || ["root", "root.asked", "root.placed"].map(|it| series(&rig, "app", it, "new").unwrap_or(0.0));
    let mut app = rig.queue("root.asked").track(alices());
    assert_eq!(new_apps(), [0.0, 1.0, 0.0]);
    app.move_to(&rig.queue("root.placed")).unwrap();
    assert_eq!(new_apps(), [0.0, 0.0, 1.0]);
    app.submit_attempt();
    assert_eq!(new_apps(), [0.0; 3]);
}

/// YARN-6248. `finish` consumes the app, so only its requests can be used late.
#[test]
fn a_late_call_does_not_bring_back_an_expired_user() {
    let rig = Rig::with(|tree| tree.user_expiry(std::time::Duration::ZERO));
    let app = rig.queue("root").track(alices());
    let mut request = app.request(3, &size(1));
    app.finish(FinalState::Killed);
    rig.system.snapshot();
    assert!(!rig.has(",user=alice"));
    assert!(request.allocate(1).is_none());
    drop(request);
    assert!(!rig.has(",user=alice") && rig.findings().is_empty());
}

/// MAPREDUCE-4008
#[test]
fn asking_for_a_queue_twice_gives_the_same_queue() {
    let rig = Rig::new();
    rig.queue("root.a").submit_app(&alices());
    assert_eq!(rig.queue("root.a"), rig.queue("root.a"));
    assert_eq!(rig.queue("root.a").apps_submitted(), 1);
}

/// YARN-11211
#[test]
fn a_scratch_system_shares_nothing_with_the_live_one() {
    let live = Rig::new();
    live.queue("root.a").submit_app(&alices());
    Rig::new().queue("root.a").submit_app(&alices());
    assert_eq!(live.counter(",q1=a", "AppsSubmitted"), 1);
}

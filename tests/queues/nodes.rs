use std::time::{Duration, UNIX_EPOCH};

use queue_metrics::{App, Error, FinalState, GB, Locality, Node, NodeState, Resource};

use crate::{Rig, size, small};

fn counts(rig: &Rig) -> [i64; 3] {
    ["NumActiveNMs", "NumLostNMs", "NumShutdownNMs"].map(|name| rig.cluster_gauge(name))
}

#[test]
fn only_active_and_decommissioning_nodes_offer_their_capability() {
    use NodeState::*;
    let rig = Rig::new();
    let (_other, node) = (rig.node("a", "", 1), rig.node("b", "x", 2));
    node.set_utilized(&size(1));
    for state in [Decommissioning, Unhealthy, Active, Lost, Rebooted, Decommissioned, Shutdown, Active] {
        node.set_state(state);
        let offers = i64::from(matches!(state, Active | Decommissioning));
        assert_eq!(rig.cluster_gauge("CapabilityVirtualCores"), 1 + 2 * offers, "{state:?}");
        assert_eq!(rig.cluster_gauge("UtilizedVirtualCores"), offers);
        assert_eq!(rig.tree.cluster().num_nodes(state), 1 + i64::from(state == Active));
    }
}

#[test]
fn a_node_that_left_counts_once_when_it_returns_and_keeps_its_containers() {
    let rig = Rig::new();
    let (old, app) = (rig.node("n", "", 4), rig.queue("root").track(App::new("app", "ann")));
    let held = app.on(&old).allocate(&small(1));
    assert!(matches!(rig.tree.track_node(Node::new("n", size(1))), Err(Error::NodeIsLive(id)) if id == "n"));

    old.set_state(NodeState::Lost);
    let new = rig.node("n", "", 8);
    old.set_state(NodeState::Unhealthy);
    drop(old);
    assert_eq!((counts(&rig), new.info().available()), ([1, 0, 0], size(7)));

    drop(new);
    assert_eq!((counts(&rig), rig.tree.node("n").unwrap().allocated_containers()), ([0, 0, 1], 1));
    drop(held);
    assert_eq!(rig.tree.node("n").unwrap().allocated_containers(), 0);
}

#[test]
fn a_node_may_first_appear_as_having_left_and_stays_so_when_its_handle_goes() {
    let rig = Rig::new();
    drop(rig.tree.track_node(Node::new("n", Resource::default()).with_state(NodeState::Lost)));
    assert_eq!((counts(&rig), rig.tree.node("n").unwrap().state()), ([0, 1, 0], NodeState::Lost));
}

#[test]
fn the_last_ten_thousand_nodes_that_left_are_remembered_and_counted() {
    let rig = Rig::new();
    let kept = rig.node("kept", "", 1);
    kept.set_state(NodeState::Lost);
    for number in 0..10_005 {
        drop(rig.node(&format!("n{number}"), "", 1));
    }
    assert_eq!((counts(&rig), rig.tree.nodes().count()), ([0, 1, 10_000], 10_001));
    assert_eq!(["n4", "n5"].map(|id| rig.tree.node(id).is_some()), [false, true]);
    kept.set_state(NodeState::Active);
    assert_eq!(counts(&rig), [1, 0, 10_000]);
}

#[test]
fn an_allocation_is_charged_to_its_nodes_partition_and_comes_out_of_its_requests() {
    let rig = Rig::new();
    let (root, node) = (rig.queue("root"), rig.node("n", "gpu", 8));
    let app = root.track(App::new("app", "ann"));
    let mut request = app.request(3, &size(1));
    let mut held = request.allocate_on(&node, 2).unwrap();
    let _reserved = app.on(&node).reserve(&size(4));
    let gpu = root.partition("gpu");
    assert_eq!([root.pending_vcores(), root.allocated_vcores()], [1, 0]);
    assert_eq!([gpu.pending_vcores(), gpu.allocated_vcores(), gpu.reserved_vcores()], [0, 2, 4]);

    let mut part = held.split_off(1).unwrap();
    drop(held);
    part.resize(&size(3));
    assert_eq!((node.info().allocated(), node.info().reserved()), (&size(3), &size(4)));
    app.finish(FinalState::Completed);
    assert_eq!((node.info().available(), node.info().reserved()), (size(8), &size(0)));
}

#[test]
fn containers_follow_their_node_into_another_partition_without_counting_again() {
    let rig = Rig::new();
    let (root, node) = (rig.queue("root"), rig.node("n", "", 8));
    let app = root.track(App::new("app", "ann"));
    let held = (app.on(&node).allocate(&small(2)), app.on(&node).reserve(&size(1)));
    rig.pass(10);
    node.set_partition("x");
    rig.pass(1);

    let figures = |label| {
        let it = root.partition(label);
        let gauges = [it.allocated_vcores(), it.reserved_vcores(), it.available_vcores()];
        (
            gauges,
            [
                it.aggregate_containers_allocated(),
                it.aggregate_containers_released(),
                it.resource_seconds().vcores(),
            ],
        )
    };
    assert_eq!(["", "x"].map(figures), [([0, 0, 0], [2, 0, 20]), ([2, 1, 6], [0, 0, 2])]);
    drop(held);
    assert_eq!(["", "x"].map(|label| figures(label).0), [[0, 0, 0], [0, 0, 8]]);
}

#[test]
fn a_container_on_a_node_can_count_its_locality() {
    let rig = Rig::new();
    let (root, node) = (rig.queue("root"), rig.node("n", "gpu", 8));
    let app = root.track(App::new("app", "ann"));
    let _held = app.request(3, &size(1)).allocate_on_with_locality(&node, 2, Locality::Rack).unwrap();
    assert_eq!(
        (root.aggregate_rack_local_containers_allocated(), node.info().allocated_containers()),
        (2, 2)
    );
    assert_eq!((root.user("ann").partition("gpu").allocated_vcores(), root.allocated_vcores()), (2, 0));
}

#[test]
fn a_node_of_another_tree_is_left_alone() {
    let (rig, other) = (Rig::new(), Rig::new());
    let (app, node) = (rig.queue("root").track(App::new("app", "ann")), other.node("n", "", 1));
    assert!(app.request(1, &size(1)).allocate_on(&node, 1).is_none());
    let _held = app.on(&node).allocate(&small(1));
    assert_eq!((rig.queue("root").allocated_mb(), node.info().allocated_containers()), (GB, 0));
}

#[test]
fn a_node_tells_what_it_was_given_and_when() {
    let rig = Rig::new();
    let node = rig.tree.track_node(Node::new("n:1", size(2)).with_rack("/r").with_partition("x")).unwrap();
    rig.pass(5);
    node.set_health_report("disk 3 is slow");
    rig.pass(5);
    let info = rig.tree.nodes().next().unwrap();
    assert_eq!((info.id(), info.rack(), info.partition()), ("n:1", Some("/r"), "x"));
    assert_eq!(info.health_report(), Some("disk 3 is slow"));
    assert_eq!(info.last_heard_at(), UNIX_EPOCH + Duration::from_secs(5));
}

#[test]
fn any_number_of_containers_can_be_resized_on_a_node() {
    let rig = Rig::new();
    let (node, app) = (rig.node("n", "", 1), rig.queue("root").track(App::new("app", "ann")));
    for count in [0, 1 << 63, u64::MAX] {
        app.on(&node).allocate(&small(count)).resize(&size(2));
        assert_eq!((node.info().allocated_containers(), node.info().available()), (0, size(1)));
    }
}

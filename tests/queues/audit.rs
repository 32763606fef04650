use queue_metrics::{App, Containers, NodeState, Resource};

use crate::{Rig, small};

#[test]
fn names_a_leaf_and_a_user_that_the_sums_hide() {
    let rig = Rig::new();
    let one_mb = Containers::total(1, Resource::new(1, 0));
    rig.queue("root.a")
        .partition("x")
        .incr_pending_resources("alice", &Containers::total(2, Resource::new(1, 0)));
    rig.queue("root.b").partition("x").decr_pending_resources("bob", &one_mb);
    rig.queue("root.b")
        .partition("x")
        .incr_pending_resources("bob", &Containers::total(1, Resource::default()));
    assert_eq!(
        rig.findings(),
        [
            "queue root.b, partition x: PendingMB is -1",
            "queue root.b, user bob, partition x: PendingMB is -1",
            "queue root, user bob, partition x: PendingMB is -1",
        ]
    );
    let first = &rig.tree.audit()[1];
    assert_eq!(
        (first.queue(), first.user(), first.partition(), first.figure(), first.value()),
        ("root.b", Some("bob"), "x", "PendingMB", -1)
    );
}

#[test]
fn nothing_is_clamped_and_a_mended_figure_leaves_the_audit() {
    let rig = Rig::new();
    let root = rig.queue("root");
    root.release_resources("alice", &small(2));
    assert_eq!((root.allocated_mb(), rig.findings().len()), (-2048, 6));
    root.allocate_resources("alice", &small(2));
    assert_eq!(rig.findings(), [""; 0]);
}

#[test]
fn sees_apps_nodes_custom_resources_and_single_bytes() {
    let rig = Rig::new();
    let root = rig.queue("root");
    root.run_app_attempt(&App::new("never submitted", "alice"));
    root.resize_container("alice", &Resource::exact(1, 0).with("gpu", 2), &Resource::default());
    rig.tree.cluster().remove_node(NodeState::Lost);
    assert_eq!(
        rig.findings(),
        [
            "queue root: AppsPending is -1",
            "queue root: AllocatedMB is -1",
            "queue root: AllocatedResource.gpu is -2",
            "queue root, user alice: AppsPending is -1",
            "queue root, user alice: AllocatedMB is -1",
            "queue root, user alice: AllocatedResource.gpu is -2",
            "cluster: NumLostNMs is -1",
        ]
    );
}

#[test]
fn a_fault_that_a_child_hides_is_found_once_it_shows_and_after_its_queue_is_removed() {
    let rig = Rig::new();
    let (parent, child) = (rig.queue("root.a"), rig.queue("root.a.x"));
    child.allocate_resources("ann", &small(1));
    parent.release_resources("ann", &small(1));
    assert_eq!(rig.findings(), [""; 0]);
    child.release_resources("ann", &small(1));
    assert_eq!(rig.findings()[0], "queue root.a: AllocatedContainers is -1");

    parent.allocate_resources("bob", &small(1));
    rig.tree.remove_queue("root.a.x").unwrap();
    rig.tree.remove_queue("root.a").unwrap();
    assert_eq!(rig.findings()[0], "queue root, user ann: AllocatedContainers is -1");
}

#[test]
fn of_many_faults_the_last_that_is_left_is_found() {
    let rig = Rig::new();
    let (root, users) = (rig.queue("root"), (0..40).map(|number| format!("user{number}")));
    root.allocate_resources("ann", &small(40));
    for user in users.clone() {
        root.release_resources(&user, &small(1));
    }
    for (mended, user) in users.enumerate() {
        assert_eq!(rig.findings().len(), 3 * (40 - mended));
        root.allocate_resources(&user, &small(1));
    }
    assert_eq!(rig.findings(), [""; 0]);
}

#[test]
fn a_user_who_is_not_published_is_named_only_where_the_queues_sum_hides_the_fault() {
    let rig = Rig::with(|tree| tree.user_metrics(false));
    rig.queue("root").deactivate_app("alice");
    assert_eq!(rig.findings(), ["queue root: ActiveApplications is -1"]);
    rig.queue("root").activate_app("bob");
    assert_eq!(rig.findings(), ["queue root, user alice: ActiveApplications is -1"]);
}

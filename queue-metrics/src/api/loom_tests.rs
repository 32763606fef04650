//! Model checks of the tables: their locks never deadlock, and a listing adds up.

use std::sync::Arc;

use super::node::TrackedNode;
use super::tree::QueueTree;
use crate::model::{App, Node, Resource, model, spawn};

fn one_mb() -> Resource {
    Resource::new(1, 0)
}

fn node(tree: &QueueTree) -> Arc<TrackedNode> {
    Arc::new(tree.track_node(Node::new("n1", Resource::new(8, 0))).unwrap())
}

/// What root, the apps and the nodes hold must be the same.
#[track_caller]
fn listed_mb(tree: &QueueTree) -> i64 {
    let now = tree.snapshot();
    let of_root = now.queues[0].allocated.memory_mb();
    assert_eq!(now.apps.iter().map(|app| app.allocated().memory_mb()).sum::<i64>(), of_root);
    assert_eq!(now.nodes.iter().map(|node| node.allocated().memory_mb()).sum::<i64>(), of_root);
    of_root
}

#[test]
fn a_listing_adds_up_while_an_app_comes_allocates_and_ends() {
    model(|_system, tree, [a, _]| {
        let node = node(&tree);
        let on = Arc::clone(&node);
        let writer = spawn(move || {
            let app = a.track(App::new("app", "ann"));
            let held = app.request(1, &one_mb()).allocate_on(&on, 1);
            drop((app, held));
        });
        listed_mb(&tree);
        writer.join().unwrap();
        assert_eq!(listed_mb(&tree), 0);
    });
}

#[test]
fn a_listing_adds_up_while_an_app_moves_and_releases() {
    model(|_system, tree, [a, b]| {
        let (node, mut app) = (node(&tree), a.track(App::new("app", "ann")));
        let held = app.request(1, &one_mb()).allocate_on(&node, 1);
        let writer = spawn(move || {
            app.move_to(&b).unwrap();
            drop(held);
            app
        });
        listed_mb(&tree);
        let _app = writer.join().unwrap();
        assert_eq!(listed_mb(&tree), 0);
    });
}

#[test]
fn a_container_that_comes_as_its_node_changes_partition_ends_in_the_new_one() {
    model(|_system, tree, [a, _]| {
        let (node, app) = (node(&tree), a.track(App::new("app", "ann")));
        let (on, mut request) = (Arc::clone(&node), app.request(1, &one_mb()));
        let writer = spawn(move || request.allocate_on(&on, 1));
        node.set_partition("x");
        let _held = writer.join().unwrap();
        assert_eq!((a.allocated_mb(), a.partition("x").allocated_mb(), listed_mb(&tree)), (0, 1, 1));
    });
}

#[test]
fn a_container_that_comes_as_its_node_leaves_a_partition_new_to_the_app_counts_once() {
    model(|_system, tree, [a, _]| {
        let (node, app) = (node(&tree), a.track(App::new("app", "ann")));
        node.set_partition("x");
        let (on, mut request) = (Arc::clone(&node), app.request(1, &one_mb()));
        let writer = spawn(move || request.allocate_on(&on, 1));
        node.set_partition("y");
        let _held = writer.join().unwrap();
        let [x, y] = ["x", "y"].map(|label| a.partition(label).allocated_mb());
        assert_eq!((x, y, a.pending_mb(), listed_mb(&tree)), (0, 1, 0, 1));
    });
}

//! When a waiting queue counts as starved.

use queue_metrics::{App, Containers, GB, Query, Resource};

use crate::definitions::{capacity_file, fair_file};
use crate::queue_file_rules::{DOMINANT, HALVES, cluster};
use crate::{MINUTE, Rig, size};

/// For `root.a` while it holds and asks for so many GB and cores. The gauge and the overview must agree.
fn is_starved(rig: &Rig, held: (i64, i64), asked: (i64, i64)) -> bool {
    let [held, asked] =
        [held, asked].map(|(gb, cores)| Containers::each(1, Resource::new(gb * GB, cores)).leave_pending());
    let queue = rig.queue("root.a");
    queue.allocate_resources("ann", &held);
    queue.incr_pending_resources("ann", &asked);
    let is_starved = rig.tree.report(Query::new()).queues()[1].is_starved;
    assert_eq!(rig.gauge(",q1=a", "Starved"), i64::from(is_starved));
    queue.release_resources("ann", &held);
    queue.decr_pending_resources("ann", &asked);
    is_starved
}

#[test]
fn a_capacity_queue_starves_below_its_guarantee_and_its_maximum_by_the_calculator() {
    for (more, held, starves) in [
        ("root.a.state=RUNNING", (60, 10), false),
        ("root.a.state=RUNNING", (10, 60), true),
        (DOMINANT, (10, 60), false),
        (DOMINANT, (49, 49), true),
        ("root.a.maximum-capacity=25", (25, 1), false),
        ("root.a.maximum-capacity=25", (24, 25), true),
        (&format!("{DOMINANT}; root.a.maximum-capacity=25"), (24, 25), false),
    ] {
        let (rig, _node) = cluster(capacity_file(&format!("{HALVES}; {more}")));
        assert_eq!(is_starved(&rig, held, (1, 1)), starves, "{more} with {held:?}");
    }
}

#[test]
fn a_fair_share_is_cut_to_the_demand_and_compared_by_the_policy() {
    for (policy, settings, held, asked, starves) in [
        ("drf", "", (60, 10), (1, 1), false),
        ("drf", "", (10, 60), (1, 1), false),
        ("drf", "", (10, 40), (1, 1), true),
        ("drf", "", (10, 40), (1, 0), false),
        ("fair", "", (10, 60), (1, 1), true),
        ("fair", "", (60, 10), (1, 1), false),
        ("fair", "", (10, 10), (0, 1), false),
        ("fair", "<maxResources>10240 mb, 90 vcores</maxResources>", (10, 10), (1, 1), false),
        ("fair", "<minResources>1024 mb, 20 vcores</minResources>", (60, 10), (1, 1), true),
    ] {
        let (rig, _node) = cluster(fair_file(&format!(
            "<defaultQueueSchedulingPolicy>{policy}</defaultQueueSchedulingPolicy><queue name='a'>{settings}</queue>"
        )));
        rig.queue("root.a").fair().unwrap().set_fair_share(&size(50));
        assert_eq!(is_starved(&rig, held, asked), starves, "{policy} {settings} with {held:?} and {asked:?}");
    }
}

#[test]
fn without_a_file_a_queue_must_be_short_of_every_guaranteed_type_that_it_waits_for() {
    let rig = Rig::new();
    rig.queue("root.a").set_guaranteed_resources(&size(8));
    assert_eq!([(8, 2), (7, 2)].map(|held| is_starved(&rig, held, (4, 1))), [false, true]);
    assert!(is_starved(&rig, (8, 2), (0, 1)));

    rig.queue("root.a").set_guaranteed_resources(&Resource::new(0, 8));
    assert_eq!([(4, 1), (4, 0)].map(|asked| is_starved(&rig, (8, 2), asked)), [true, false]);
    rig.queue("root.a").set_max_resources(&Resource::new(8 * GB, 0));
    assert_eq!([(4, 1), (0, 1)].map(|asked| is_starved(&rig, (8, 2), asked)), [false, true]);
}

#[test]
fn a_pending_app_with_no_request_starves_a_queue_that_is_short_of_every_guaranteed_type() {
    let rig = Rig::new();
    let queue = rig.queue("root.a");
    queue.set_guaranteed_resources(&size(8));
    let mut app = queue.track(App::new("app", "ann"));
    assert_eq!(rig.gauge(",q1=a", "Starved"), 0);
    app.submit_attempt();
    rig.pass(7200);
    assert_eq!(["Starved", "OldestPendingSeconds"].map(|name| rig.gauge(",q1=a", name)), [1, 7200]);
    queue.allocate_resources("bob", &Containers::each(1, Resource::new(8 * GB, 1)).leave_pending());
    assert_eq!(rig.gauge(",q1=a", "Starved"), 0);
}

#[test]
fn an_app_that_is_held_starves_nothing_until_it_is_eligible() {
    let (rig, _node) = cluster(capacity_file(HALVES));
    let mut app = rig.queue("root.a").track(App::new("app", "ann"));
    app.set_eligible(rig.system.clock().now() + MINUTE);
    app.submit_attempt();
    assert_eq!(rig.gauge(",q1=a", "Starved"), 0);
    let _request = app.request(1, &size(1));
    assert_eq!(rig.gauge(",q1=a", "Starved"), 0);
    rig.pass(60);
    assert_eq!(rig.gauge(",q1=a", "Starved"), 1);
}

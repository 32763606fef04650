//! Queues that a file lets be made on demand.

use queue_metrics::{App, GB, Scheduler};

use crate::definitions::{capacity_file, fair_file};
use crate::queue_file_rules::{HALVES, NEW_MODE, amounts, cluster, in_document};
use crate::{Rig, small};

const MANAGED: &str = "root.a.auto-create-child-queue.enabled=true";
const V2: &str = "auto-queue-creation-v2";

/// Makes the queues in this order, and gives their guarantees in MB.
fn guarantees<const N: usize>(rig: &Rig, paths: [&str; N]) -> [i64; N] {
    paths.map(|path| rig.queue(path)).map(|queue| queue.guaranteed_mb())
}

fn kind(rig: &Rig, path: &str) -> [String; 2] {
    let queue = in_document(rig, path);
    ["queueType", "creationMethod"].map(|name| queue[name].as_str().unwrap_or_default().to_owned())
}

#[test]
fn a_managed_parent_gives_its_template_to_the_oldest_children_that_fit() {
    let (rig, _node) = cluster(capacity_file(&format!(
        "{HALVES}; {MANAGED}; root.a.leaf-queue-template.capacity=50; root.a.leaf-queue-template.maximum-capacity=75"
    )));
    assert_eq!([kind(&rig, "root.a"), kind(&rig, "root.b")], [["parent", "static"], ["leaf", "static"]]);
    assert_eq!(guarantees(&rig, ["root.a.z", "root.a.y", "root.a.x", "root.a.w"]), [25 * GB, 25 * GB, 0, 0]);
    assert_eq!(amounts(&rig, "root.a.y"), [(25600, 25), (76800, 75)]);
    assert_eq!(amounts(&rig, "root.a.w"), [(0, 0), (76800, 75)]);
    assert_eq!(kind(&rig, "root.a.w"), ["leaf", "dynamicLegacy"]);

    rig.tree.remove_queue("root.a.z").unwrap();
    assert_eq!(guarantees(&rig, ["root.a.x", "root.a.w", "root.a.z", "root.a.x.deep"]), [25 * GB, 0, 0, 0]);
}

#[test]
fn a_managed_template_fits_with_slack_in_amounts_and_in_each_partition() {
    let children = ["root.a.w", "root.a.x", "root.a.y", "root.a.z"];
    let (rig, _node) =
        cluster(capacity_file(&format!("{HALVES}; {MANAGED}; root.a.leaf-queue-template.capacity=33.34")));
    assert_eq!(guarantees(&rig, children).map(|mb| mb > 0), [true, true, true, false]);

    let (rig, _node) = cluster(capacity_file(&format!(
        "root.queues=a; root.a.capacity=[memory=10240,vcores=10]; {MANAGED}; \
         root.a.leaf-queue-template.capacity=[memory=4096,vcores=4]"
    )));
    assert_eq!(guarantees(&rig, children), [4 * GB, 4 * GB, 0, 0]);

    let (rig, _node) = cluster(capacity_file(&format!(
        "{HALVES}; {MANAGED}; root.a.accessible-node-labels.gpu.capacity=100; root.a.leaf-queue-template.capacity=25; \
         root.a.leaf-queue-template.accessible-node-labels.gpu.capacity=100"
    )));
    let _gpus = rig.node("g1", "gpu", 8);
    assert_eq!(guarantees(&rig, children), [12800; 4]);
    assert_eq!(children.map(|path| rig.queue(path).partition("gpu").guaranteed_mb()), [8 * GB, 0, 0, 0]);
}

#[test]
fn a_flexible_queue_takes_its_weight_from_its_siblings_and_gives_it_back() {
    for mode in ["legacy-queue-mode.enabled=true", NEW_MODE] {
        let (rig, _node) = cluster(capacity_file(&format!(
            "{mode}; root.queues=a; root.a.capacity=1w; root.{V2}.enabled=true; \
             root.{V2}.leaf-template.capacity=3w; root.{V2}.template.maximum-capacity=87.5"
        )));
        assert_eq!(guarantees(&rig, ["root.a", "root.x"]), [25 * GB, 75 * GB]);
        assert_eq!(amounts(&rig, "root.x"), [(76800, 75), (89600, 87)]);
        let shown = in_document(&rig, "root.x");
        assert_eq!([&shown["weight"], &shown["userLimitFactor"]], [3.0, -1.0]);
        assert_eq!(kind(&rig, "root.x"), ["leaf", "dynamicFlexible"]);
        assert_eq!(guarantees(&rig, ["root.y", "root.z", "root.x"]).map(|mb| (mb + 1) / GB), [30; 3]);

        ["root.x", "root.y", "root.z"].iter().for_each(|path| rig.tree.remove_queue(path).unwrap());
        assert_eq!(rig.gauge(",q1=a", "GuaranteedMB"), 100 * GB);
    }
}

#[test]
fn a_flexible_queues_key_is_its_own_or_the_nearest_templates() {
    let mut keys = vec![
        "root.a.p.x".to_owned(),
        format!("root.a.p.{V2}.leaf-template"),
        format!("root.a.*.{V2}.leaf-template"),
        format!("root.*.*.{V2}.leaf-template"),
        format!("root.a.p.{V2}.template"),
        format!("root.a.*.{V2}.template"),
        format!("root.*.*.{V2}.template"),
    ];
    while !keys.is_empty() {
        let settings: String =
            (keys.iter().rev().zip(2..)).map(|(key, weight)| format!("; {key}.capacity={weight}w")).collect();
        let (rig, _node) = cluster(capacity_file(&format!(
            "root.queues=a; root.a.capacity=1w; root.a.{V2}.enabled=true; \
             root.a.{V2}.parent-template.capacity=20w; *.*.{V2}.template.max-parallel-apps=1{settings}"
        )));
        assert_eq!(guarantees(&rig, ["root.a.p.x"]), [100 * GB]);
        assert_eq!(in_document(&rig, "root.a.p.x")["weight"], keys.len() as f64 + 1.0, "{}", keys[0]);
        assert_eq!(in_document(&rig, "root.a.p")["weight"], 20.0);
        assert_eq!(rig.queue("root.a.p").max_apps(), None);
        keys.remove(0);
    }
}

#[test]
fn a_flexible_queue_that_yarn_would_not_make_has_no_guarantee() {
    let switch = format!("root.{V2}.enabled=true");
    let deep = ["root.p.q.x"];
    let (rig, _node) = cluster(capacity_file(&format!("{switch}; root.{V2}.maximum-queue-depth=3")));
    assert_eq!(guarantees(&rig, deep), [100 * GB]);
    let (rig, _node) = cluster(capacity_file(&switch));
    assert_eq!(guarantees(&rig, ["root.p.x", "root.p.q.x"]), [50 * GB, 0]);
    let (rig, _node) = cluster(capacity_file(&format!("{HALVES}; {switch}")));
    assert_eq!(guarantees(&rig, ["root.a", "root.x"]), [50 * GB, 0]);
}

#[test]
fn a_fair_queue_on_demand_has_the_defaults_and_a_steady_share() {
    let (rig, _node) = cluster(fair_file(
        "<queueMaxAppsDefault>5</queueMaxAppsDefault>\
         <queue name='users' type='parent'><maxChildResources>8192 mb, 4 vcores</maxChildResources></queue>",
    ));
    let queues = ["root.users", "root.x", "root.users.ann"].map(|path| rig.queue(path).fair().unwrap());
    assert_eq!(queues.each_ref().map(|queue| queue.steady_fair_share_mb()), [51200, 51200, 8192]);
    assert_eq!(queues.each_ref().map(|queue| queue.max_apps()), [Some(5); 3]);
    assert_eq!(queues.each_ref().map(|queue| queue.limit_of("vcores")), [None, None, Some(4)]);

    rig.queue("root.y");
    rig.queue("root.p.below");
    assert_eq!([",q1=x", ",q1=p,q2=below"].map(|keys| rig.gauge(keys, "SteadyFairShareMB")), [25600; 2]);
    ["root.y", "root.p.below", "root.p"].iter().for_each(|path| rig.tree.remove_queue(path).unwrap());
    assert_eq!(queues[1].steady_fair_share_mb(), 51200);
}

#[test]
fn a_file_says_which_queues_it_has_or_lets_be_made() {
    let paths = ["root.a", "root.a.x", "root.a.x.y", "root.b.x", "root.c", "other.x"];
    let managed = capacity_file(&format!("{HALVES}; {MANAGED}"));
    assert_eq!(paths.map(|path| managed.has_queue(path)), [true, true, false, false, false, false]);
    let fair = fair_file("<queue name='a' type='parent'/><queue name='b'/>");
    assert_eq!(paths.map(|path| fair.has_queue(path)), [true, true, true, false, true, false]);
}

#[test]
fn new_definitions_divide_again_and_leave_apps_and_counters_alone() {
    let template = |percent| format!("{MANAGED}; root.a.leaf-queue-template.capacity={percent}");
    let (rig, _node) = cluster(capacity_file(&format!("{HALVES}; {}", template(50))));
    rig.tree.remove_queue(rig.queue("root.a.gone").path()).unwrap();
    assert_eq!(guarantees(&rig, ["root.a.y", "root.a.gone"]), [25 * GB; 2]);
    let app = rig.queue("root.b").track(App::new("app", "ann"));
    let _held = app.allocate(&small(2));

    let next = format!("root.queues=a,c; root.a.capacity=25; root.c.capacity=75; {}", template(100));
    rig.tree.set_definitions(capacity_file(&next)).unwrap();
    assert_eq!(rig.gauge(",q1=c", "GuaranteedMB"), 75 * GB);
    assert_eq!(guarantees(&rig, ["root.a.y", "root.a.gone", "root.b"]), [25 * GB, 0, 0]);
    assert_eq!((rig.gauge(",q1=b", "AllocatedMB"), rig.counter(",q1=b", "AppsSubmitted")), (2 * GB, 1));

    let error = rig.tree.set_definitions(fair_file("<queue name='f'/>")).unwrap_err();
    assert!(error.to_string().contains("for the FairScheduler") && rig.tree.get("root.f").is_none());
    assert!(rig.tree.definitions().unwrap().has_queue("root.c"));
}

#[test]
fn a_tree_without_definitions_can_be_given_some() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Fair));
    let (_node, _queue) = (rig.node("n1", "", 8), rig.queue("root.early"));
    rig.tree.set_definitions(fair_file("<queue name='a'><weight>3</weight></queue>")).unwrap();
    assert_eq!([",q1=a", ",q1=early"].map(|keys| rig.gauge(keys, "SteadyFairShareMB")), [6 * GB, 2 * GB]);
}

use queue_metrics::{App, Containers, FinalState, Node, NodeState, Resource, Scheduler, YuniKornEncoder};
use support::prometheus::parse;

use crate::{Rig, size, small};

/// The value of `yunikorn_queue_<family>`. `what` is a state, then a space and the resource if it has one.
pub fn series(rig: &Rig, family: &str, queue: &str, what: &str) -> Option<f64> {
    let samples = parse(&YuniKornEncoder::new().encode(&rig.tree));
    let found = samples
        .iter()
        .filter(|it| it.name == format!("yunikorn_queue_{family}") && it.labels["queue"] == queue);
    let described = |labels: &std::collections::BTreeMap<String, String>| {
        labels
            .get("resource")
            .map_or(labels["state"].clone(), |resource| format!("{} {resource}", labels["state"]))
    };
    found.into_iter().find(|it| described(&it.labels) == what).map(|it| it.value)
}

#[test]
fn a_queues_series_are_yunikorns() {
    let rig = Rig::new();
    let queue = rig.queue("Default");
    queue.set_guaranteed_resources(&Resource::exact(1_000_000, 0));
    queue.set_max_resources(&Resource::exact(0, 2500));
    queue.set_max_apps(7);
    queue.reject_app(&App::new("rejected", "bob"));
    queue.track(App::new("killed", "bob")).finish(FinalState::Killed);
    let mut app = queue.track(App::new("app", "alice"));
    app.run_attempt();
    let _held = app.allocate(&Containers::each(3, Resource::exact(1001, 100).with("yarn.io/gpu", 1)));

    let text = YuniKornEncoder::new().with_resource_name("yarn.io/gpu", "nvidia.com/gpu").encode(&rig.tree);
    assert_eq!(
        text.lines().filter(|line| !line.starts_with("# HELP")).collect::<Vec<_>>(),
        [
            "# TYPE yunikorn_queue_app gauge",
            r#"yunikorn_queue_app{queue="default",state="new"} 0"#,
            r#"yunikorn_queue_app{queue="default",state="running"} 1"#,
            r#"yunikorn_queue_app{queue="default",state="completed"} 0"#,
            r#"yunikorn_queue_app{queue="default",state="failed"} 1"#,
            r#"yunikorn_queue_app{queue="default",state="rejected"} 1"#,
            "# TYPE yunikorn_queue_app_total counter",
            r#"yunikorn_queue_app_total{queue="default",state="completed"} 0"#,
            r#"yunikorn_queue_app_total{queue="default",state="failed"} 1"#,
            r#"yunikorn_queue_app_total{queue="default",state="rejected"} 1"#,
            "# TYPE yunikorn_queue_resource gauge",
            r#"yunikorn_queue_resource{queue="default",resource="memory",state="allocated"} 3003"#,
            r#"yunikorn_queue_resource{queue="default",resource="nvidia.com/gpu",state="allocated"} 3"#,
            r#"yunikorn_queue_resource{queue="default",resource="pods",state="allocated"} 3"#,
            r#"yunikorn_queue_resource{queue="default",resource="vcore",state="allocated"} 300"#,
            r#"yunikorn_queue_resource{queue="default",resource="memory",state="guaranteed"} 1000000"#,
            r#"yunikorn_queue_resource{queue="default",resource="vcore",state="guaranteed"} 0"#,
            r#"yunikorn_queue_resource{queue="default",resource="memory",state="max"} 0"#,
            r#"yunikorn_queue_resource{queue="default",resource="vcore",state="max"} 2500"#,
            r#"yunikorn_queue_resource{queue="default",resource="apps",state="maxRunningApps"} 7"#,
            "# TYPE yunikorn_default_queue_container counter",
            r#"yunikorn_default_queue_container{state="allocated"} 3"#,
            r#"yunikorn_default_queue_container{state="released"} 0"#,
            "# TYPE yunikorn_scheduler_application_submission_total counter",
            r#"yunikorn_scheduler_application_submission_total{result="new"} 2"#,
            r#"yunikorn_scheduler_application_submission_total{result="accepted"} 1"#,
            r#"yunikorn_scheduler_application_submission_total{result="rejected"} 1"#,
            "# TYPE yunikorn_scheduler_application_total gauge",
            r#"yunikorn_scheduler_application_total{state="running"} 1"#,
            r#"yunikorn_scheduler_application_total{state="completed"} 0"#,
            r#"yunikorn_scheduler_application_total{state="failed"} 1"#,
            "# TYPE yunikorn_scheduler_container_allocation_attempt_total counter",
            r#"yunikorn_scheduler_container_allocation_attempt_total{state="allocated"} 3"#,
            r#"yunikorn_scheduler_container_allocation_attempt_total{state="released"} 0"#,
        ]
    );
}

#[test]
fn resources_reach_ancestors_over_all_partitions_and_apps_do_not() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Fair));
    let leaf = rig.queue("root.a");
    leaf.submit_app(&App::new("app", "alice"));
    leaf.allocate_resources("alice", &small(1));
    leaf.partition("x").allocate_resources("bob", &small(2));
    for amount in [3, 2] {
        leaf.set_preempting_resources(&size(amount));
    }
    leaf.fair().unwrap().set_min_share(&size(4));
    let at_root = ["allocated vcore", "preempting vcore", "guaranteed vcore"]
        .map(|what| series(&rig, "resource", "root", what));
    assert_eq!(at_root, [Some(3000.0), Some(2000.0), None]);
    assert_eq!(series(&rig, "resource", "root.a", "guaranteed vcore"), Some(4000.0));
    assert_eq!(series(&rig, "app", "root", "new"), None);
}

#[test]
fn a_skipped_step_does_not_take_new_below_zero() {
    let rig = Rig::new();
    rig.queue("root").submit_app_attempt(&App::new("never submitted", "alice"));
    assert_eq!(["new", "accepted"].map(|state| series(&rig, "app", "root", state)), [Some(0.0), Some(1.0)]);
}

#[test]
fn a_custom_resource_called_pods_replaces_the_count() {
    let rig = Rig::new();
    rig.queue("root").allocate_resources("alice", &Containers::each(2, size(1).with("pods", 5)));
    assert_eq!(series(&rig, "resource", "root", "allocated pods"), Some(10.0));
}

#[test]
fn legacy_names_that_collide_are_reported_and_written_once() {
    let rig = Rig::new();
    for path in ["root.a-b", "root.a_b"] {
        rig.queue(path).submit_app(&App::new("app", "alice"));
    }
    let text = YuniKornEncoder::new().with_legacy_names().encode(&rig.tree);
    assert_eq!(
        parse(&text)
            .iter()
            .filter(|it| it.name == "yunikorn_root_a_b_queue_app" && it.labels["state"] == "new")
            .count(),
        1
    );
    assert!(text.contains("# left out the queue \"root.a_b\""), "{text}");
}

#[test]
fn a_name_stays_with_its_first_holder() {
    let rig = Rig::new();
    // The newcomer is the older queue, and the first in the order of paths.
    let (newcomer, first) = (rig.queue("root.team-a"), rig.queue("root.team_a"));
    first.allocate_resources("alice", &small(5));
    let allocated = r#"yunikorn_root_team_a_queue_container{state="allocated"} 5"#;
    assert!(YuniKornEncoder::new().encode(&rig.tree).contains(allocated));
    newcomer.allocate_resources("alice", &small(2));
    let text = YuniKornEncoder::new().encode(&rig.tree);
    assert!(text.contains(allocated) && text.contains("# left out the queue \"root.team-a\""), "{text}");
}

#[test]
fn a_label_stays_with_its_first_holder() {
    let rig = Rig::new();
    for (path, containers) in [("root.Etl", 1), ("root.ETL", 2), ("root.etl", 3)] {
        rig.queue(path).allocate_resources("alice", &small(containers));
        assert_eq!(series(&rig, "resource", "root.etl", "allocated pods"), Some(1.0));
    }
    assert_eq!(series(&rig, "resource", "root.ETL", "allocated pods"), Some(2.0));
    assert_eq!(series(&rig, "resource", "root.etl.", "allocated pods"), Some(3.0));
}

/// The values of `yunikorn_scheduler_<family>`, in order.
fn of_scheduler(rig: &Rig, family: &str) -> Vec<f64> {
    let samples =
        parse(&YuniKornEncoder::new().with_resource_name("gpu", "nvidia.com/gpu").encode(&rig.tree));
    samples.iter().filter(|it| it.name == format!("yunikorn_scheduler_{family}")).map(|it| it.value).collect()
}

#[test]
fn the_schedulers_counts_cover_every_attempt_partition_and_removed_queue() {
    let rig = Rig::new();
    let mut app = rig.queue("root.a").track(App::new("tracked", "ann"));
    app.submit_attempt();
    app.run_attempt();
    app.submit_attempt();
    app.move_to(&rig.queue("root.b")).unwrap();
    drop((app.allocate(&small(1)), app.partition("x").allocate(&small(2))));
    app.finish(FinalState::Completed);
    rig.tree.remove_queue("root.b").unwrap();
    rig.queue("other").submit_app_attempt(&App::new("plain", "ann"));
    assert_eq!(of_scheduler(&rig, "application_submission_total"), [1.0, 3.0, 0.0]);
    assert_eq!(of_scheduler(&rig, "application_total"), [0.0, 1.0, 0.0]);
    assert_eq!(of_scheduler(&rig, "container_allocation_attempt_total"), [3.0, 3.0]);
}

#[test]
fn a_draining_node_is_active_and_decommissions_only_rise() {
    let rig = Rig::new();
    assert!(of_scheduler(&rig, "node").is_empty());
    let node = rig.node("n1", "", 1);
    for (state, expected) in [
        (NodeState::Decommissioning, [1.0, 1.0, 0.0]),
        (NodeState::Decommissioned, [0.0, 0.0, 1.0]),
        (NodeState::Decommissioned, [0.0, 0.0, 1.0]),
        (NodeState::Active, [1.0, 0.0, 1.0]),
    ] {
        node.set_state(state);
        assert_eq!(of_scheduler(&rig, "node"), expected);
    }
}

#[test]
fn nodes_are_counted_by_the_tenth_that_is_allocated() {
    let rig = Rig::new();
    let app = rig.queue("root").track(App::new("app", "ann"));
    let _loaded = [0, 2, 3, 20, 25].map(|containers| {
        let node = rig.tree.track_node(Node::new(containers.to_string(), size(20).with("pods", 50))).unwrap();
        (app.on(&node).allocate(&small(containers)), node)
    });
    let _idle = rig.tree.track_node(Node::new("gpus", Resource::default().with("gpu", 1))).unwrap();
    rig.node("left", "", 1).set_state(NodeState::Lost);
    assert_eq!(of_scheduler(&rig, "vcore_node_usage_total"), [2, 1, 0, 0, 0, 0, 0, 0, 0, 2].map(f64::from));
    assert_eq!(of_scheduler(&rig, "pods_node_usage_total"), [3, 0, 0, 1, 1, 0, 0, 0, 0, 0].map(f64::from));
    assert_eq!(of_scheduler(&rig, "nvidia_com_gpu_node_usage_total")[..2], [1.0, 0.0]);
}

#[test]
fn a_queue_whose_label_another_has_taken_in_other_letter_case_still_shows() {
    let rig = Rig::new();
    rig.queue("root.ETL").reject_app(&App::new("app", "ann"));
    rig.queue("root.etl").allocate_resources("ann", &small(7));
    let pods = |label| series(&rig, "resource", label, "allocated pods");
    assert_eq!([pods("root.etl"), pods("root.etl.")], [None, Some(7.0)]);

    rig.tree.remove_queue("root.ETL").unwrap();
    assert_eq!([pods("root.etl"), pods("root.etl.")], [Some(7.0), None]);
    assert_eq!(series(&rig, "app_total", "root.ETL", "rejected"), Some(1.0));
}

#[test]
fn a_limit_that_is_unbounded_in_one_partition_is_unbounded_in_the_sum() {
    let rig = Rig::new();
    for label in ["", "x", "y"] {
        rig.queue("root").partition(label).set_limit(&Resource::exact(i64::MAX, i64::MAX));
    }
    rig.queue("root").partition("z").set_limit(&size(1));
    assert_eq!(series(&rig, "resource", "root", "max vcore"), Some(i64::MAX as f64));
}

#[test]
fn counts_start_at_0_with_the_first_app_or_request() {
    let rig = Rig::new();
    let (with_app, with_request) = (rig.queue("root.a"), rig.queue("root.b"));
    let failed = |queue| ["app", "app_total"].map(|family| series(&rig, family, queue, "failed"));
    assert_eq!(failed("root.a"), [None; 2]);

    let app = with_app.track(App::new("app", "ann"));
    with_request.incr_pending_resources("ann", &small(1));
    assert_eq!(["root.a", "root.b", "root"].map(failed), [[Some(0.0); 2], [Some(0.0); 2], [None; 2]]);
    let text = YuniKornEncoder::new().encode(&rig.tree);
    assert!(text.contains(r#"yunikorn_root_a_queue_container{state="released"} 0"#), "{text}");
    assert_eq!(of_scheduler(&rig, "application_submission_total"), [1.0, 0.0, 0.0]);
    assert_eq!(of_scheduler(&rig, "container_allocation_attempt_total"), [0.0, 0.0]);

    app.finish(FinalState::Failed);
    assert_eq!(failed("root.a"), [Some(1.0); 2]);
}

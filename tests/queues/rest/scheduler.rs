use std::path::Path;

use metrics2::config::Configuration;
use queue_metrics::{App, GB, Node, QueueDefinitions, Resource, Scheduler};
use serde_json::{Value, json};
use support::{read_json, shared};

use super::{assert_has, get};
use crate::definitions::{QUARTERS, capacity_file, defined, fair_file};
use crate::{Rig, size, small};

fn info(rig: &Rig) -> Value {
    get(rig, "/scheduler")["scheduler"]["schedulerInfo"].take()
}

/// A queue and all below it, in the order of the document.
fn flatten(queue: &Value) -> Vec<&Value> {
    let children = ["queues", "childQueues"].into_iter().filter_map(|field| queue[field]["queue"].as_array());
    std::iter::once(queue).chain(children.flatten().flat_map(flatten)).collect()
}

#[test]
fn capacity_queues_nest_with_leaves_first_and_show_percentages() {
    let rig = defined(capacity_file(&format!("{QUARTERS}; root.b.state=STOPPED")));
    let (queue, _node) = (rig.queue("root.a").capacity().unwrap(), rig.node("n1", "", 16));
    let _others = ["root.b.deep.x", "root.b.y", "root.c"].map(|path| rig.queue(path));
    let mut app = queue.track(App::new("app", "ann"));
    app.run_attempt();
    let _held = (app.allocate(&small(2)), app.reserve(&size(1)), app.request(5, &size(1)));
    queue.set_am_resource_limit(&size(2));
    queue.set_am_resource_limit_for_user("bob", &size(1));

    let root = info(&rig);
    let queues = flatten(&root);
    let paths: Vec<_> = queues.iter().map(|queue| &queue["queuePath"]).collect();
    assert_eq!(paths, ["root", "root.a", "root.c", "root.b", "root.b.y", "root.b.deep", "root.b.deep.x"]);
    assert_has(&root, json!({"type": "capacityScheduler", "capacity": 100.0, "usedCapacity": 18.75}));
    let leaf = json!({
        "type": "capacitySchedulerLeafQueueInfo", "queueName": "a", "queues": null, "state": "RUNNING",
        "capacity": 25.0, "maxCapacity": 50.0, "usedCapacity": 75.0, "absoluteUsedCapacity": 18.75,
        "resourcesUsed": {"memory": 3 * GB}, "numContainers": 3, "pendingContainers": 5, "numApplications": 1,
        "maxParallelApps": 3, "maxApplications": 2500, "maxEffectiveCapacity": {"vCores": 8}, "nodeLabels": ["*"],
        "AMResourceLimit": {"vCores": 2}, "userAMResourceLimit": {"vCores": 1},
    });
    assert_has(queues[1], leaf);
    assert_has(queues[3], json!({"type": null, "state": "STOPPED", "maxParallelApps": i32::MAX}));
    assert_has(queues[4], json!({"state": "STOPPED", "capacity": 0.0, "maxCapacity": 100.0}));
}

#[test]
fn a_queue_file_divides_what_root_has_if_nothing_else_says_how_large_the_cluster_is() {
    let rigs =
        [capacity_file(QUARTERS), fair_file("<queue name='a'><maxResources>50%</maxResources></queue>")];
    let [capacity, fair] = rigs.map(defined).map(|rig| {
        rig.queue("root").set_available_resources(&size(14));
        rig.queue("root.a").allocate_resources("ann", &small(2));
        info(&rig)
    });
    assert_has(&capacity, json!({"usedCapacity": 12.5}));
    assert_has(flatten(&capacity)[1], json!({"usedCapacity": 50.0, "maxEffectiveCapacity": {"vCores": 8}}));
    assert_has(flatten(&fair["rootQueue"])[1], json!({"queueName": "root.a", "maxResources": {"vCores": 8}}));
}

#[test]
fn a_maximum_that_is_set_as_a_ratio_counts_in_every_figure_of_the_limit() {
    let file = capacity_file("root.queues=a; root.a.capacity=100; root.a.queues=x; root.a.x.capacity=100");
    for rig in [Rig::with(|tree| tree.scheduler(Scheduler::Capacity)), defined(file)] {
        let (_node, leaf) = (rig.node("n1", "", 100), rig.queue("root.a.x").capacity().unwrap());
        rig.queue("root.a").capacity().unwrap().set_max_capacity(0.5);
        for queue in &flatten(&info(&rig))[1..] {
            assert_has(
                queue,
                json!({"absoluteMaxCapacity": 50.0, "maxEffectiveCapacity": {"memory": 50 * GB}}),
            );
        }
        assert_eq!((leaf.max_capacity(), leaf.max_absolute_capacity()), (1.0, 0.5));
        metrics2::testing::assert_gauge("MaxAbsoluteCapacity", 0.5, metrics2::testing::get_metrics(&leaf));
    }
}

#[test]
fn plain_calls_are_enough_with_or_without_root() {
    for (path, top) in [("root.a", "root"), ("a", "a")] {
        let rig = Rig::with(|tree| tree.scheduler(Scheduler::Capacity));
        assert_has(
            &info(&rig),
            json!({"queueName": "root", "capacity": 100.0, "usedCapacity": 0.0, "queues": null}),
        );
        rig.queue(path).set_guaranteed_resources(&size(4));
        rig.queue(path).allocate_resources("ann", &small(2));
        rig.queue(top).set_available_resources(&size(6));
        let root = info(&rig);
        assert_eq!(root["usedCapacity"], 25.0);
        assert_has(
            &root["queues"]["queue"][0],
            json!({"capacity": 50.0, "usedCapacity": 50.0, "maxApplications": 5000}),
        );
    }
}

#[test]
fn fair_queues_have_whole_paths_and_demand_within_their_limit() {
    let rig = defined(fair_file(
        "<queue name='a'><maxResources>4096 mb, 99 vcores</maxResources><maxRunningApps>0</maxRunningApps></queue>\
         <queue name='b' type='parent'/>",
    ));
    let _node = rig.node("n1", "", 16);
    rig.queue("root.a").allocate_resources("ann", &small(2));
    rig.queue("root.a").incr_pending_resources("ann", &small(5));
    let info = info(&rig);
    assert_has(
        &info,
        json!({"type": "fairScheduler", "rootQueue": {"clusterResources": {"memory": 16 * GB}}}),
    );
    let queues = flatten(&info["rootQueue"]);
    let leaf = json!({
        "type": "fairSchedulerLeafQueueInfo", "queueName": "root.a", "maxApps": 0, "usedResources": {"vCores": 2},
        "maxResources": {"memory": 4 * GB, "vCores": 16}, "demandResources": {"memory": 4 * GB, "vCores": 7},
    });
    assert_has(queues[1], leaf);
    assert_has(
        queues[2],
        json!({"type": null, "queueName": "root.b", "childQueues": null, "numActiveApps": null}),
    );
}

#[test]
fn fifo_has_fractions_and_no_nan() {
    let rig = Rig::new();
    assert_has(&info(&rig), json!({"type": "fifoScheduler", "capacity": 1.0, "usedCapacity": 0.0}));
    let _node = rig.node("n1", "", 8);
    rig.queue("root").allocate_resources("ann", &small(2));
    let expected = json!({
        "usedCapacity": 0.25, "numNodes": 1, "usedNodeCapacity": 2 * GB, "availNodeCapacity": 6 * GB,
        "totalNodeCapacity": 8 * GB, "numContainers": 2,
    });
    assert_has(&info(&rig), expected);
}

/// Returns how many fields were compared.
fn check_case(folder: &Path) -> usize {
    let (case, mut configuration) = (read_json(folder.join("expected.json")), Configuration::new());
    let definitions = match configuration.add_file(folder.join("capacity-scheduler.xml")) {
        Ok(()) => QueueDefinitions::from_capacity_configuration(&configuration),
        Err(_) => QueueDefinitions::from_fair_file(folder.join("fair-scheduler.xml"), &configuration),
    };
    let (rig, mut compared) = (defined(definitions.unwrap()), 0);
    let labelled =
        case["partitions"].as_object().into_iter().flatten().map(|(label, it)| (label.as_str(), it));
    let partitions: Vec<_> = labelled.chain([("", &case)]).collect();
    let track = |&(label, partition): &(&str, &Value)| {
        let [memory, cores] = ["memory", "vCores"].map(|name| partition["cluster"][name].as_i64().unwrap());
        rig.tree
            .track_node(Node::new(format!("n{label}"), Resource::new(memory, cores)).with_partition(label))
    };
    let _nodes: Vec<_> = partitions.iter().map(|partition| track(partition).unwrap()).collect();

    let info = info(&rig);
    let is_fair = info["type"] == "fairScheduler";
    let queues = flatten(if is_fair { &info["rootQueue"] } else { &info });
    for (label, partition) in partitions {
        for (path, fields) in partition["queues"].as_object().unwrap() {
            let queue = queues
                .iter()
                .find(|it| it[if is_fair { "queueName" } else { "queuePath" }] == **path)
                .unwrap();
            let mut by_partition =
                queue["capacities"]["queueCapacitiesByPartition"].as_array().into_iter().flatten();
            let in_label = by_partition.find(|it| it["partitionName"] == label).unwrap_or(&Value::Null);
            for (name, expected) in fields.as_object().unwrap() {
                let found = match name.as_str() {
                    // YARN does not serve it. It shows in the steady shares.
                    "weight" if is_fair => continue,
                    "leaf" => &json!(queue["type"] == "fairSchedulerLeafQueueInfo"),
                    name if label.is_empty() => &queue[name],
                    "minEffectiveCapacity" => &in_label["effectiveMinResource"],
                    "maxEffectiveCapacity" => &in_label["effectiveMaxResource"],
                    name => &in_label[name],
                };
                let agrees = match expected {
                    Value::Object(amounts) => amounts.iter().all(|(name, amount)| found[name] == *amount),
                    _ if expected.is_f64() => {
                        found.as_f64().is_some_and(|it| (it - expected.as_f64().unwrap()).abs() < 0.001)
                    }
                    _ => found == expected,
                };
                assert!(agrees, "{folder:?} {label:?} {path} {name}: {found}, not {expected}");
                compared += 1;
            }
        }
    }
    compared
}

#[test]
#[ignore = "needs ../shared"]
fn the_worked_queue_files_give_yarns_scheduler_document() {
    let cases = shared("hadoop/queue-configs").read_dir().unwrap();
    let compared: Vec<_> = cases.map(|case| check_case(&case.unwrap().path())).collect();
    assert_eq!((compared.len(), compared.iter().sum::<usize>()), (7, 441));
}

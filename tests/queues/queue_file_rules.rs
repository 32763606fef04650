//! Queue files give the figures that YARN gives, and load where YARN loads them.

use metrics2::config::Configuration;
use queue_metrics::{Node, QueueDefinitions, Resource, TrackedNode};
use serde_json::Value;

use crate::Rig;
use crate::definitions::{capacity_file, defined, fair_file};
use crate::rest::get;

pub const HALVES: &str = "root.queues=a,b; root.a.capacity=50; root.b.capacity=50";
pub const DOMINANT: &str = "resource-calculator=DominantResourceCalculator";
pub const NEW_MODE: &str = "legacy-queue-mode.enabled=false";
const AMOUNTS: &str =
    "root.queues=a,b; root.a.capacity=[memory=10240,vcores=10]; root.b.capacity=[memory=10240,vcores=10]";

pub fn with_node(definitions: QueueDefinitions, size: Resource) -> (Rig, TrackedNode) {
    let rig = defined(definitions);
    let node = rig.tree.track_node(Node::new("n1", size)).unwrap();
    (rig, node)
}

/// With 100 GB and 100 cores.
pub fn cluster(definitions: QueueDefinitions) -> (Rig, TrackedNode) {
    with_node(definitions, crate::size(100))
}

/// A queue's object in `/scheduler`.
pub fn in_document(rig: &Rig, path: &str) -> Value {
    fn find(value: &Value, path: &str) -> Option<Value> {
        match value {
            Value::Object(_) if value["queuePath"] == path || value["queueName"] == path => {
                Some(value.clone())
            }
            Value::Object(fields) => fields.values().find_map(|field| find(field, path)),
            Value::Array(items) => items.iter().find_map(|item| find(item, path)),
            _ => None,
        }
    }
    find(&get(rig, "/scheduler"), path).unwrap_or_else(|| panic!("no queue {path}"))
}

/// The guarantee and the maximum in `/scheduler`, as MB and cores.
pub fn amounts(rig: &Rig, path: &str) -> [(i64, i64); 2] {
    let queue = in_document(rig, path);
    ["minEffectiveCapacity", "maxEffectiveCapacity"]
        .map(|name| (queue[name]["memory"].as_i64().unwrap(), queue[name]["vCores"].as_i64().unwrap()))
}

fn amounts_by(settings: &str, path: &str) -> [(i64, i64); 2] {
    let (rig, _node) = cluster(capacity_file(settings));
    amounts(&rig, path)
}

#[test]
fn gauges_of_a_file_are_whole_containers_and_no_other_figure_is() {
    let settings = format!("{HALVES}; root.a.maximum-capacity=75");
    let (rig, _node) = with_node(capacity_file(&settings), Resource::new(10_000, 10));
    let gauges = |keys| ["GuaranteedMB", "MaxCapacityMB", "GuaranteedVCores"].map(|it| rig.gauge(keys, it));
    assert_eq!([gauges(",q1=a"), gauges("")], [[4096, 7168, 5], [9216, 9216, 10]]);
    assert_eq!((amounts(&rig, "root.a"), rig.gauge(",q1=a", "AvailableMB")), ([(5000, 5), (7500, 7)], 5000));
    rig.queue("root.a").set_guaranteed_resources(&Resource::new(3000, 3));
    assert_eq!(gauges(",q1=a"), [3000, 7168, 3]);
}

#[test]
fn the_dominant_calculator_rounds_every_type_in_the_gauges() {
    for (calculator, shown) in [("DefaultResourceCalculator", [5, 3]), ("DominantResourceCalculator", [4, 2])]
    {
        let mut configuration = Configuration::new();
        for (key, value) in [
            ("yarn.scheduler.capacity.root.queues", "a"),
            ("yarn.scheduler.capacity.root.a.capacity", "100"),
            ("yarn.scheduler.capacity.resource-calculator", calculator),
            ("yarn.scheduler.minimum-allocation-vcores", "2"),
            ("yarn.resource-types", "gpu"),
            ("yarn.resource-types.gpu.minimum-allocation", "2"),
        ] {
            configuration.set(key, value);
        }
        let definitions = QueueDefinitions::from_capacity_configuration(&configuration).unwrap();
        let (rig, _node) = with_node(definitions, crate::size(5).with("gpu", 3));
        assert_eq!(["GuaranteedVCores", "GuaranteedCapacity.gpu"].map(|it| rig.gauge(",q1=a", it)), shown);
    }
}

#[test]
fn amounts_shrink_only_if_the_calculator_finds_them_too_large() {
    let settings =
        "root.queues=a,b; root.a.capacity=[memory=8192,vcores=8]; root.b.capacity=[memory=8192,vcores=8]";
    for (more, size, guarantee) in [
        ("legacy-queue-mode.enabled=true", (16384, 8), (8192, 8)),
        ("legacy-queue-mode.enabled=true", (8192, 100), (4096, 8)),
        (DOMINANT, (16384, 8), (8192, 4)),
        (NEW_MODE, (16384, 8), (8192, 4)),
    ] {
        let (rig, _node) =
            with_node(capacity_file(&format!("{settings}; {more}")), Resource::new(size.0, size.1));
        assert_eq!(amounts(&rig, "root.a")[0], guarantee, "{more} in {size:?}");
    }
}

#[test]
fn a_maximum_is_ignored_or_inherited_as_in_yarn() {
    for (queues, more, maximum) in [
        (HALVES, "root.a.maximum-capacity=[memory=61440,vcores=60]", (102_400, 100)),
        (AMOUNTS, "root.a.maximum-capacity=50", (102_400, 100)),
        (AMOUNTS, "root.a.maximum-capacity=[memory=0,vcores=20]", (102_400, 100)),
        (AMOUNTS, "root.a.maximum-capacity=[memory=20480,vcores=5]", (20480, 5)),
        (HALVES, "root.maximum-capacity=75", (76800, 75)),
        (HALVES, "root.maximum-capacity=50; root.a.maximum-capacity=50", (25600, 25)),
        (AMOUNTS, "root.maximum-capacity=75", (102_400, 100)),
        (HALVES, "root.a.maximum-capacity=120", (102_400, 100)),
        (HALVES, "root.a.maximum-capacity=[memory=50%,vcores=50%]", (102_400, 100)),
        (HALVES, &format!("{NEW_MODE}; root.a.maximum-capacity=[memory=61440,vcores=0]"), (61440, 100)),
        (HALVES, &format!("{NEW_MODE}; root.a.maximum-capacity=0"), (102_400, 100)),
    ] {
        assert_eq!(amounts_by(&format!("{queues}; {more}"), "root.a")[1], maximum, "{queues}; {more}");
    }
}

#[test]
fn outside_legacy_mode_what_a_maximum_cuts_off_goes_to_the_weights() {
    let settings = format!("{HALVES}; {NEW_MODE}; root.a.maximum-capacity=25; root.b.capacity=1w");
    assert_eq!(["root.a", "root.b"].map(|path| amounts_by(&settings, path)[0]), [(25600, 25), (76800, 75)]);
}

#[test]
fn capacity_files_that_yarn_accepts_load() {
    let children = "root.a.queues=x,y; root.a.x.capacity=[memory=5120,vcores=8]";
    let mixed = format!("{HALVES}; root.b.capacity=[memory=10240,vcores=10]");
    let label = "root.a.accessible-node-labels.gpu.capacity=100; root.b.queues=x; root.b.x.capacity=100; \
        root.b.x.accessible-node-labels.gpu.capacity=50";
    for (settings, path, guarantee) in [
        (format!("{AMOUNTS}; {children}; root.a.y.capacity=[memory=5120,vcores=8]"), "root.a.x", (5120, 8)),
        (
            format!("{AMOUNTS}; {DOMINANT}; {children}; root.a.y.capacity=[memory=1,vcores=8]"),
            "root.a.x",
            (5120, 5),
        ),
        (format!("{AMOUNTS}; {children}; root.a.capacity=[memory=0,vcores=1]"), "root.a.x", (0, 0)),
        (format!("{HALVES}; {label}"), "root.b.x", (51200, 50)),
        (mixed.clone(), "root.a", (51200, 50)),
        (mixed, "root.b", (10240, 10)),
    ] {
        assert_eq!(amounts_by(&settings, path)[0], guarantee, "{settings}");
    }
}

#[test]
fn a_leaf_may_have_no_more_apps_than_the_cluster() {
    let settings = format!("{HALVES}; global-queue-max-application=500; maximum-applications=100");
    assert_eq!(in_document(&defined(capacity_file(&settings)), "root.a")["maxApplications"], 100);
}

#[test]
fn a_fair_queue_that_yarn_cannot_make_is_left_out_alone() {
    for settings in ["<schedulingPolicy>drf</schedulingPolicy>", "<schedulingPolicy>fifo</schedulingPolicy>"]
    {
        let (rig, _node) = cluster(fair_file(&format!(
            "<queue name='a'>{settings}<queue name='x'/></queue><queue name='b'><queue name='y'/></queue>"
        )));
        let paths: Vec<_> = rig.tree.queues().map(|queue| queue.path().to_owned()).collect();
        assert_eq!(paths, ["root", "root.b", "root.b.y"]);
        rig.queue("root.a.x");
        rig.queue("root.c");
        let shares = [",q1=a", ",q1=b,q2=y"].map(|keys| rig.gauge(keys, "SteadyFairShareMB"));
        assert_eq!(shares, [0, 51200]);
    }
}

#[test]
fn a_fair_minimum_in_percent_is_none_and_an_element_in_another_case_is_ignored() {
    let (rig, _node) = cluster(fair_file(
        "<queue name='a'><minResources>10%</minResources><Weight>3</Weight></queue><queue name='b'/>",
    ));
    assert_eq!(["MinShareMB", "SteadyFairShareMB"].map(|it| rig.gauge(",q1=a", it)), [0, 51200]);
}

#[test]
fn the_fair_forms_with_units_allow_none_of_a_custom_type() {
    for (maximum, gpus) in [("51200 mb, 50 vcores", [0, 8]), ("50% memory, 50% cpu", [0, 8]), ("50%", [4, 4])]
    {
        let definitions = fair_file(&format!(
            "<defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>\
             <queue name='a'><maxResources>{maximum}</maxResources></queue><queue name='b'/>"
        ));
        let (rig, _node) = with_node(definitions, crate::size(100).with("gpu", 8));
        assert_eq!([",q1=a", ",q1=b"].map(|keys| rig.gauge(keys, "SteadyFairShareResource.gpu")), gpus);
        assert_eq!(rig.queue("root.a").limit_of("gpu"), Some(gpus[0]));
    }
}

#[test]
fn a_fair_queue_with_no_limit_shows_yarns_largest_numbers() {
    let (rig, _node) = cluster(fair_file(
        "<queue name='a'/><queue name='b'><maxResources>vcores=50%</maxResources></queue>",
    ));
    let gauges = |keys| ["MaxShareMB", "MaxShareVCores"].map(|it| rig.gauge(keys, it));
    assert_eq!([gauges(",q1=a"), gauges(",q1=b")], [[i64::MAX, i32::MAX.into()], [102_400, 50]]);
}

#[test]
fn a_fair_queue_that_takes_reservations_is_a_parent() {
    let rig = defined(fair_file("<queue name='a'><reservation/></queue><queue name='b'/>"));
    let is_leaf = |path| in_document(&rig, path)["type"] == "fairSchedulerLeafQueueInfo";
    assert_eq!(["root.a", "root.b"].map(is_leaf), [false, true]);
}

#[test]
fn a_fair_file_is_read_in_the_encoding_that_it_declares() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let bytes =
        b"<?xml version='1.0' encoding='ISO-8859-1'?><allocations><queue name='\xc9quipe'/></allocations>";
    std::fs::write(&file, bytes).unwrap();
    let rig = defined(QueueDefinitions::from_fair_file(&file, &Configuration::new()).unwrap());
    assert!(rig.tree.get("root.Équipe").is_some());
}

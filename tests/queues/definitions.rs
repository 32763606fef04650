//! A tree that has queue definitions.

use metrics2::config::Configuration;
use queue_metrics::{App, GB, QueueDefinitions, QueueTree, Resource, Scheduler};

use crate::yunikorn::series;
use crate::{Rig, size, small};

/// `settings` is like `root.queues=a; root.a.capacity=100`.
pub fn capacity_file(settings: &str) -> QueueDefinitions {
    let mut configuration = Configuration::new();
    for (key, value) in settings.split(';').map(|setting| setting.trim().split_once('=').unwrap()) {
        configuration.set(&format!("yarn.scheduler.capacity.{key}"), value);
    }
    QueueDefinitions::from_capacity_configuration(&configuration).unwrap()
}

pub fn fair_file(queues: &str) -> QueueDefinitions {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("<allocations>{queues}</allocations>")).unwrap();
    QueueDefinitions::from_fair_file(&file, &Configuration::new()).unwrap()
}

pub const QUARTERS: &str = "root.queues=a,b; root.a.capacity=25; root.a.maximum-capacity=50; \
    root.a.max-parallel-apps=3; root.b.capacity=75";

pub fn defined(definitions: QueueDefinitions) -> Rig {
    Rig::with(|tree| tree.definitions(definitions))
}

#[test]
fn guarantees_and_limits_follow_the_nodes_in_every_view() {
    let rig = defined(capacity_file(QUARTERS));
    assert_eq!(
        rig.tree.queues().map(|it| it.path().to_owned()).collect::<Vec<_>>(),
        ["root", "root.a", "root.b"]
    );
    let (queue, _first) = (rig.queue("root.a").capacity().unwrap(), rig.node("n1", "", 8));
    queue.allocate_resources("ann", &small(2));
    queue.incr_pending_resources("ann", &small(1));
    let gauges =
        || ["GuaranteedMB", "MaxCapacityMB", "AvailableMB", "Starved"].map(|it| rig.gauge(",q1=a", it));
    assert_eq!(gauges(), [2 * GB, 4 * GB, 0, 0]);

    let second = rig.node("n2", "", 8);
    assert_eq!(gauges(), [4 * GB, 8 * GB, 2 * GB, 1]);
    assert_eq!(
        (queue.guaranteed_mb(), queue.limit_of("vcores"), queue.available_mb()),
        (4 * GB, Some(8), 2 * GB)
    );
    assert_eq!((queue.guaranteed_capacity(), queue.max_capacity(), queue.used_capacity()), (0.25, 0.5, 0.5));
    let shown = ["guaranteed vcore", "max vcore", "maxRunningApps apps"];
    assert_eq!(shown.map(|it| series(&rig, "resource", "root.a", it).unwrap()), [4000.0, 8000.0, 3.0]);
    assert_eq!(rig.queue("root.b").limit_of("vcores"), None);

    drop(second);
    assert_eq!(gauges(), [2 * GB, 4 * GB, 0, 0]);
}

#[test]
fn without_nodes_a_capability_is_divided_and_without_that_only_ratios_show() {
    let rig = defined(capacity_file(QUARTERS));
    let (root, queue) = (rig.queue("root"), rig.queue("root.a").capacity().unwrap());
    queue.allocate_resources("ann", &small(1));
    assert_eq!((queue.guaranteed_capacity(), queue.limit_of("vcores"), root.available_mb()), (0.25, None, 0));

    rig.tree.cluster().set_capability(&size(16));
    assert_eq!(
        (queue.guaranteed_mb(), root.available_mb(), rig.gauge("", "AvailableMB")),
        (4 * GB, 15 * GB, 15 * GB)
    );
    let _node = rig.node("n1", "", 8);
    assert_eq!(queue.guaranteed_mb(), 2 * GB);
}

#[test]
fn a_figure_that_the_scheduler_sets_wins() {
    let rig = defined(capacity_file(QUARTERS));
    let (queue, _node) = (rig.queue("root.a").capacity().unwrap(), rig.node("n1", "", 8));
    queue.set_guaranteed_resources(&size(1));
    queue.set_max_apps(0);
    assert_eq!(
        (rig.gauge(",q1=a", "GuaranteedMB"), queue.guaranteed_capacity(), queue.max_apps()),
        (GB, 0.125, None)
    );
    assert_eq!((queue.max_mb(), queue.max_capacity()), (4 * GB, 0.5));
    queue.set_max_capacity(0.9);
    assert_eq!(queue.max_capacity(), 0.9);
}

#[test]
fn a_label_is_divided_among_the_queues_that_name_it() {
    let rig = defined(capacity_file(&format!(
        "{QUARTERS}; root.b.accessible-node-labels.gpu.capacity=100; root.accessible-node-labels.gpu.capacity=100"
    )));
    let _node = rig.node("n1", "gpu", 8);
    let guarantees = ["root.a", "root.b"].map(|path| rig.queue(path).partition("gpu").guaranteed_mb());
    assert_eq!((guarantees, rig.queue("root.b").guaranteed_mb()), ([0, 8 * GB], 0));
    let source = |queue| format!("PartitionQueueMetrics,partition=gpu,q0=root,q1={queue}");
    assert_eq!(["a", "b"].map(|queue| rig.system.source(source(queue)).is_some()), [false, true]);
}

#[test]
fn the_dominant_calculator_measures_use_by_the_largest_part() {
    let rig = defined(capacity_file(&format!("{QUARTERS}; resource-calculator=DominantResourceCalculator")));
    let (queue, _node) = (rig.queue("root.a").capacity().unwrap(), rig.node("n1", "", 8));
    let app = queue.track(App::new("app", "ann"));
    let _held = app.request(1, &Resource::new(GB, 4)).allocate(1);
    assert_eq!((queue.used_capacity(), queue.absolute_used_capacity()), (2.0, 0.5));
}

#[test]
fn a_queue_with_no_guarantee_is_measured_against_the_smallest_container() {
    for calculator in ["DefaultResourceCalculator", "DominantResourceCalculator"] {
        let rig = defined(capacity_file(&format!("{QUARTERS}; resource-calculator={calculator}")));
        let (queue, _node) = (rig.queue("root.b.on_demand").capacity().unwrap(), rig.node("n1", "", 8));
        queue.allocate_resources("ann", &small(4));
        assert_eq!(queue.used_capacity(), 4.0);
    }
}

#[test]
fn a_fair_file_gives_shares_and_policies() {
    let rig = defined(fair_file(
        "<queue name='a'><weight>3</weight><maxRunningApps>2</maxRunningApps></queue>\
         <queue name='b'><minResources>1024 mb, 1 vcores</minResources><maxResources>50%</maxResources></queue>",
    ));
    let _node = rig.node("n1", "", 8);
    let gauges =
        |keys| ["SteadyFairShareMB", "MinShareMB", "MaxShareMB", "MaxApps"].map(|it| rig.gauge(keys, it));
    assert_eq!(
        [gauges(",q1=a"), gauges(",q1=b")],
        [[6 * GB, 0, i64::MAX, 2], [2 * GB, GB, 4 * GB, i64::from(i32::MAX)]]
    );
    assert_eq!(rig.queue("root.a").fair().unwrap().scheduling_policy().as_deref(), Some("fair"));
}

#[test]
fn a_queue_that_may_run_no_app_differs_from_one_without_a_limit() {
    let rig =
        defined(fair_file("<queue name='a'><maxRunningApps>0</maxRunningApps></queue><queue name='b'/>"));
    let shown = || [",q1=a", ",q1=b"].map(|keys| rig.gauge(keys, "MaxApps"));
    assert_eq!(shown(), [0, i64::from(i32::MAX)]);
    assert_eq!(["root.a", "root.b"].map(|path| rig.queue(path).max_apps()), [Some(0), None]);
    rig.queue("root.a").set_max_apps(0);
    assert_eq!(shown(), [i64::from(i32::MAX); 2]);
}

#[test]
fn another_scheduler_ignores_the_definitions() {
    let builder = QueueTree::builder().definitions(capacity_file(QUARTERS)).scheduler(Scheduler::Fair);
    let tree = builder.register(&metrics2::MetricsSystem::new("Test")).unwrap();
    assert_eq!((tree.scheduler(), tree.queues().count()), (Scheduler::Fair, 0));
}

fn limits_in_gb(rig: &Rig) -> Vec<i64> {
    rig.limits().iter().map(|limit| limit.get("memory-mb").unwrap() / GB).collect()
}

#[test]
fn a_label_that_only_the_file_names_takes_no_limit_away() {
    let rig = defined(capacity_file(
        "root.queues=a; root.a.capacity=100; root.a.queues=x; root.a.x.capacity=100; \
         root.a.x.accessible-node-labels.gpu.maximum-capacity=100",
    ));
    rig.queue("root").set_available_resources(&size(8));
    assert_eq!(limits_in_gb(&rig), [8, 8, 8]);
    rig.tree.cluster().set_capability(&size(8));
    assert_eq!(limits_in_gb(&rig), [8, 8, 8]);
}

#[test]
fn a_fair_file_holds_a_queue_to_its_shares_over_all_partitions() {
    let rig = defined(fair_file(
        "<queue name='a'><minResources>2048 mb, 2 vcores</minResources><maxResources>4096 mb, 4 vcores</maxResources></queue>\
         <queue name='b'/>",
    ));
    let (queue, _nodes) = (rig.queue("root.a"), [rig.node("n1", "", 8), rig.node("n2", "gpu", 8)]);
    queue.partition("gpu").incr_pending_resources("ann", &small(1));
    assert_eq!(rig.gauge(",q1=a", "Starved"), 1);
    queue.partition("gpu").allocate_resources("ann", &small(3));
    queue.incr_pending_resources("ann", &small(1));
    assert_eq!((rig.gauge(",q1=a", "Starved"), limits_in_gb(&rig)), (0, vec![16, 4, 16]));
}

#[test]
fn a_fair_file_pools_queues_that_it_lacks_and_not_those_with_limits_for_a_label() {
    let rig = defined(fair_file("<queue name='a'/>"));
    let _nodes = [rig.node("n1", "", 16), rig.node("n2", "gpu", 16)];
    let (limited, on_demand) = (rig.queue("root.a"), rig.queue("root.b"));
    for queue in [&limited, &on_demand] {
        queue.set_guaranteed_resources(&size(4));
        queue.set_max_resources(&size(4));
        queue.partition("gpu").allocate_resources("ann", &small(4));
        queue.incr_pending_resources("ann", &small(1));
    }
    limited.partition("gpu").set_max_resources(&size(8));
    assert_eq!([",q1=a", ",q1=b"].map(|keys| rig.gauge(keys, "Starved")), [1, 0]);
    assert_eq!(limits_in_gb(&rig), [32, 12, 4]);
}

#[test]
fn the_smallest_container_is_read_as_yarn_does_and_costs_no_definitions() {
    for (key, value, used) in [
        ("yarn.scheduler.minimum-allocation-mb", "0x800", 2.0),
        ("yarn.scheduler.minimum-allocation-mb", "2g", 4.0),
        ("yarn.resource-types.memory-mb.minimum-allocation", "4096", 1.0),
    ] {
        let mut configuration = Configuration::new();
        configuration.set("yarn.scheduler.capacity.root.queues", "a");
        configuration.set("yarn.scheduler.capacity.root.a.capacity", "100");
        configuration.set(key, value);
        let rig = defined(QueueDefinitions::from_capacity_configuration(&configuration).unwrap());
        let (queue, _node) = (rig.queue("root.b").capacity().unwrap(), rig.node("n1", "", 8));
        queue.allocate_resources("ann", &small(4));
        assert_eq!(queue.used_capacity(), used, "{key}={value}");
    }
}

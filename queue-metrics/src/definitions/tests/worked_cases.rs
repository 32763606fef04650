//! Files with the figures that YARN's `/scheduler` gives for them.

use std::path::Path;

use metrics2::config::Configuration;
use serde_json::{Value, json};

use crate::definitions::{QueueDefinitions, Queues};
use crate::model::{Resource, Scheduler};

fn resource(resource: &Resource) -> Value {
    json!({"memory": resource.memory_mb(), "vCores": resource.vcores()})
}

fn size(case: &Value) -> Resource {
    Resource::new(case["cluster"]["memory"].as_i64().unwrap(), case["cluster"]["vCores"].as_i64().unwrap())
}

fn partition<'a>(case: &'a Value, name: &str) -> &'a Value {
    if name.is_empty() { case } else { &case["partitions"][name] }
}

fn fields(definitions: &QueueDefinitions, case: &Value, label: &str, position: usize) -> Value {
    match definitions.queues() {
        Queues::Capacity(queues) => {
            let share = queues.shares(label, &size(partition(case, label)))[position].clone().unwrap();
            let apps = queues.app_limits(|label| size(partition(case, label)))[position];
            let queue = &queues.queues[position];
            json!({
                "capacity": share.capacity * 100.0,
                "maxCapacity": share.max_capacity * 100.0,
                "absoluteCapacity": share.absolute_capacity * 100.0,
                "absoluteMaxCapacity": share.absolute_max_capacity * 100.0,
                "minEffectiveCapacity": resource(&share.guarantee),
                "maxEffectiveCapacity": resource(&share.maximum),
                "state": queue.state.name(),
                "weight": queue.weight(label).unwrap_or(-1.0),
                "normalizedWeight": share.normalized_weight,
                "mode": queue.mode().name(),
                "maxApplications": apps.map(|apps| apps.total),
                "maxApplicationsPerUser": apps.map(|apps| apps.per_user),
                "userLimit": queue.user_limit,
                "userLimitFactor": queue.user_limit_factor,
            })
        }
        Queues::Fair(queues) => {
            let (queue, share) = (&queues.queues[position], &queues.shares(&size(case))[position]);
            json!({
                "leaf": queue.is_leaf,
                "weight": queue.weight,
                "schedulingPolicy": queue.policy.name(),
                "maxApps": queue.max_apps.map_or(i32::MAX.into(), i64::from),
                "minResources": resource(&share.minimum),
                "maxResources": resource(&share.maximum),
                "steadyFairResources": resource(&share.steady),
            })
        }
    }
}

/// Returns the scheduler, and how many fields were compared.
fn check(folder: &Path) -> (Scheduler, usize) {
    let case: Value = serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let mut configuration = Configuration::new();
    let definitions = match configuration.add_file(folder.join("capacity-scheduler.xml")) {
        Ok(()) => QueueDefinitions::from_capacity_configuration(&configuration),
        Err(_) => QueueDefinitions::from_fair_file(folder.join("fair-scheduler.xml"), &configuration),
    }
    .unwrap();
    let labels = case["partitions"].as_object().into_iter().flatten().map(|(label, _)| label.as_str());
    let mut compared = 0;
    for label in labels.chain([""]) {
        for (path, expected) in partition(&case, label)["queues"].as_object().unwrap() {
            let found = fields(&definitions, &case, label, definitions.outline().position(path).unwrap());
            for (name, expected) in expected.as_object().unwrap() {
                let is_near =
                    |found: f64| expected.is_f64() && (found - expected.as_f64().unwrap()).abs() < 0.001;
                let found = &found[name];
                assert!(
                    found == expected || found.as_f64().is_some_and(is_near),
                    "{folder:?} {label:?} {path} {name}: {found}, not {expected}"
                );
                compared += 1;
            }
        }
    }
    (definitions.scheduler(), compared)
}

#[test]
#[ignore = "needs ../shared"]
fn the_worked_queue_files_give_yarns_figures() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/hadoop/queue-configs");
    let checked: Vec<_> = cases.read_dir().unwrap().map(|case| check(&case.unwrap().path())).collect();
    let fair = checked.iter().filter(|(scheduler, _)| *scheduler == Scheduler::Fair).count();
    assert_eq!((checked.len(), fair, checked.iter().map(|(_, fields)| fields).sum::<usize>()), (7, 2, 453));
}

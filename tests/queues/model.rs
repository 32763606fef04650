//! The ledger beside a naive model, which updates every ancestor, user and partition at once.

use std::collections::BTreeMap;

use proptest::prelude::*;
use queue_metrics::{App, Containers, FinalState, Locality, Resource};
use support::seeded;

use crate::Rig;

const PATHS: [&str; 6] = ["root", "root.a", "root.a.x", "root.a.y", "root.b", "other"];

#[derive(Clone, Debug)]
struct Step {
    kind: u8,
    path: &'static str,
    target: &'static str,
    user: &'static str,
    partition: &'static str,
    count: i64,
    /// MB, virtual cores and GPUs.
    each: [i64; 3],
}

fn step() -> impl Strategy<Value = Step> {
    let pick = |choices: &'static [&'static str]| prop::sample::select(choices);
    (
        0..13_u8,
        pick(&PATHS),
        pick(&PATHS),
        pick(&["alice", "bob"]),
        pick(&["", "gpu"]),
        1..5_i64,
        [0..5000_i64, 0..9, 0..3],
    )
        .prop_map(|(kind, path, target, user, partition, count, each)| Step {
            kind,
            path,
            target,
            user,
            partition,
            count,
            each,
        })
}

/// Each figure that is not 0, by source and metric.
#[derive(Default)]
struct Model(BTreeMap<(String, String), i128>);

fn keys(path: &str) -> String {
    path.split('.').enumerate().map(|(level, name)| format!(",q{level}={name}")).collect()
}

impl Model {
    fn add(&mut self, source: String, metric: &str, change: i64) {
        *self.0.entry((source, metric.to_owned())).or_default() += i128::from(change);
        self.0.retain(|_, value| *value != 0);
    }

    fn add_to_line(&mut self, kind: &str, path: &str, user: &str, metric: &str, change: i64) {
        for ancestor in
            PATHS.into_iter().filter(|ancestor| format!("{path}.").starts_with(&format!("{ancestor}.")))
        {
            self.add(format!("{kind}{}", keys(ancestor)), metric, change);
            self.add(format!("{kind}{},user={user}", keys(ancestor)), metric, change);
        }
    }

    fn add_plain(&mut self, step: &Step, metric: &str, change: i64) {
        self.add_to_line("QueueMetrics", step.path, step.user, metric, change);
    }

    fn add_everywhere(&mut self, step: &Step, metric: &str, change: i64) {
        let partition = format!("PartitionQueueMetrics,partition={}", step.partition);
        self.add_to_line(&partition, step.path, step.user, metric, change);
        self.add(partition, metric, change);
        if step.partition.is_empty() {
            self.add_plain(step, metric, change);
        }
    }

    fn hold(&mut self, step: &Step, name: &str, containers: i64) {
        for (suffix, each) in
            ["MB", "VCores", "Resource.gpu"].into_iter().zip(step.each).chain([("Containers", 1)])
        {
            self.add_everywhere(step, &format!("{name}{suffix}"), each * containers);
        }
    }

    fn get(&self, source: String, metric: &str) -> i64 {
        self.0.get(&(source, metric.to_owned())).map_or(0, |&value| value as i64)
    }
}

fn apply(step: &Step, rig: &Rig, model: &mut Model) {
    let &Step { user, count, each: [mb, vcores, gpus], .. } = step;
    let (queue, app) = (rig.queue(step.path), App::new("app", user));
    let (partition, size) = (queue.partition(step.partition), Resource::new(mb, vcores).with("gpu", gpus));
    let containers = Containers::each(count as u64, size.clone());
    match step.kind {
        0 => {
            partition.incr_pending_resources(user, &containers);
            model.hold(step, "Pending", count);
        }
        1 => {
            partition.decr_pending_resources(user, &containers);
            model.hold(step, "Pending", -count);
        }
        2 | 3 => {
            let containers = containers.with_locality(Locality::Node);
            partition.allocate_resources(
                user,
                &if step.kind == 2 { containers } else { containers.leave_pending() },
            );
            model.hold(step, "Pending", if step.kind == 2 { -count } else { 0 });
            model.hold(step, "Allocated", count);
            model.add_everywhere(step, "AggregateContainersAllocated", count);
            model.add_plain(step, "AggregateNodeLocalContainersAllocated", count);
        }
        4 => {
            partition.release_resources(user, &containers);
            model.hold(step, "Allocated", -count);
            model.add_everywhere(step, "AggregateContainersReleased", count);
        }
        5 => {
            partition.reserve_resource(user, &size);
            model.hold(step, "Reserved", 1);
        }
        6 => {
            partition.unreserve_resource(user, &size);
            model.hold(step, "Reserved", -1);
        }
        7 => {
            queue.submit_app(&app);
            model.add_plain(step, "AppsSubmitted", 1);
        }
        8 => {
            queue.submit_app_attempt(&app);
            model.add_plain(step, "AppsPending", 1);
        }
        9 => {
            queue.finish_app(&app, FinalState::Failed);
            model.add_plain(step, "AppsFailed", 1);
        }
        10 => {
            queue.move_app(&app, &rig.queue(step.target)).unwrap();
            model.add_plain(step, "AppsPending", -1);
            model.add_plain(&Step { path: step.target, ..step.clone() }, "AppsPending", 1);
        }
        // Reads come at random, since each kind empties another list of changes.
        11 => check_getters(step, rig, model),
        _ => check_sources(rig, model),
    }
}

fn check_getters(step: &Step, rig: &Rig, model: &Model) {
    let (queue, keys) = (rig.queue(step.path), keys(step.path));
    let labelled =
        |metric| model.get(format!("PartitionQueueMetrics,partition={}{keys}", step.partition), metric);
    let partition = queue.partition(step.partition);
    assert_eq!(
        [partition.allocated_mb(), partition.pending_resources().get("gpu"), partition.reserved_containers()],
        ["AllocatedMB", "PendingResource.gpu", "ReservedContainers"].map(labelled)
    );
    assert_eq!(queue.apps_pending(), model.get(format!("QueueMetrics{keys}"), "AppsPending"));
}

fn check_sources(rig: &Rig, model: &Model) {
    let mut ours = BTreeMap::new();
    for (source, records) in rig.system.snapshot().sources() {
        for metric in records[0].metrics() {
            let value = metric.value().as_i128().filter(|&value| value != 0);
            ours.extend(value.map(|value| ((source.to_owned(), metric.name().to_owned()), value)));
        }
    }
    assert_eq!(ours, model.0);
    let below_zero = model.0.iter().filter(|&((source, _), &value)| value < 0 && source.contains(",q0="));
    assert_eq!(rig.tree.audit().is_empty(), below_zero.count() == 0);
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn every_figure_agrees_with_the_model(steps in prop::collection::vec(step(), 1..60)) {
        let (rig, mut model) = (Rig::new(), Model::default());
        steps.iter().for_each(|step| apply(step, &rig, &mut model));
        check_sources(&rig, &model);
    }
}

//! The ledger beside a naive model, which updates every ancestor, user and partition at once.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use queue_metrics::{App, Containers, FinalState, Locality, Resource};
use support::seeded;

use crate::{MINUTE, Rig};

const EXPIRY_MINUTES: u32 = 45;

const USERS: [&str; 2] = ["alice", "bob"];
const PATHS: [&str; 6] = ["root", "root.a", "root.a.x", "root.a.y", "root.b", "other"];

/// Each amount that is allocated, and the figure that sums it over time.
const RESOURCE_SECONDS: [(&str, &str); 3] = [
    ("AllocatedMB", "AggregateMemoryMBSeconds"),
    ("AllocatedVCores", "AggregateVcoreSeconds"),
    ("AllocatedResource.gpu", "AggregateResourceSeconds.gpu"),
];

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

fn step(kinds: impl Strategy<Value = u8>) -> impl Strategy<Value = Step> {
    let pick = |choices: &'static [&'static str]| prop::sample::select(choices);
    (kinds, pick(&PATHS), pick(&PATHS), pick(&USERS), pick(&["", "gpu"]), 1..5_i64, [0..5000_i64, 0..9, 0..3])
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

#[derive(Default)]
struct Model {
    /// Each figure that is not 0, by source and metric, apart from the running-time buckets.
    figures: BTreeMap<(String, String), i128>,
    /// Each gauge that is not 0 where it was written, by user, queue, and partition with metric.
    held: BTreeMap<(&'static str, &'static str, String), i64>,
    /// Oldest first: the queue, the user and the minute of the start.
    running: Vec<(&'static str, &'static str, u32)>,
    live: BTreeSet<&'static str>,
    /// Of each share that has not expired, by user and queue.
    last_write: BTreeMap<(&'static str, &'static str), u32>,
    minute: u32,
}

fn lineage(path: &str) -> impl Iterator<Item = &'static str> {
    PATHS.into_iter().filter(move |ancestor| format!("{path}.").starts_with(&format!("{ancestor}.")))
}

fn keys(path: &str) -> String {
    path.split('.').enumerate().map(|(level, name)| format!(",q{level}={name}")).collect()
}

impl Model {
    fn add(&mut self, source: String, metric: &str, change: i64) {
        *self.figures.entry((source, metric.to_owned())).or_default() += i128::from(change);
        self.figures.retain(|_, value| *value != 0);
    }

    fn add_to_line(&mut self, kind: &str, path: &str, user: &str, metric: &str, change: i64) {
        for ancestor in lineage(path) {
            self.add(format!("{kind}{}", keys(ancestor)), metric, change);
            self.add(format!("{kind}{},user={user}", keys(ancestor)), metric, change);
        }
    }

    fn add_plain(&mut self, step: &Step, metric: &str, change: i64) {
        self.add_to_line("QueueMetrics", step.path, step.user, metric, change);
        if ["AppsPending", "AppsRunning"].contains(&metric) {
            self.add_held(step, metric.to_owned(), change);
        }
        self.last_write.insert((step.user, step.path), self.minute);
    }

    fn add_held(&mut self, step: &Step, figure: String, change: i64) {
        *self.held.entry((step.user, step.path, figure)).or_default() += change;
        self.held.retain(|_, value| *value != 0);
        self.last_write.insert((step.user, step.path), self.minute);
    }

    /// Returns the start, if the attempt was running.
    fn take_attempt(&mut self, step: &Step) -> Option<u32> {
        let started =
            self.running.iter().position(|&(path, ..)| path == step.path).map(|at| self.running.remove(at));
        self.add_plain(step, if started.is_some() { "AppsRunning" } else { "AppsPending" }, -1);
        let (_, user, since) = started?;
        self.last_write.insert((user, step.path), self.minute);
        Some(since)
    }

    fn add_attempt(&mut self, step: &Step, since: Option<u32>) {
        self.add_plain(step, if since.is_some() { "AppsRunning" } else { "AppsPending" }, 1);
        self.running.extend(since.map(|since| (step.path, step.user, since)));
    }

    fn advance(&mut self, minutes: u32) {
        self.minute += minutes;
        for ((source, metric), amount) in self.figures.clone() {
            if let Some((_, seconds)) = RESOURCE_SECONDS.iter().find(|(allocated, _)| *allocated == metric) {
                self.add(source, seconds, amount as i64 * 60 * i64::from(minutes));
            }
        }
        self.last_write.retain(|&share, written| {
            self.held.keys().any(|&(user, path, _)| (user, path) == share)
                || self.running.iter().any(|&(path, user, _)| (user, path) == share)
                || self.minute - *written < EXPIRY_MINUTES
        });
        let shares = self.last_write.keys();
        let kept: Vec<_> = shares
            .flat_map(|(user, path)| lineage(path).map(move |it| format!("{},user={user}", keys(it))))
            .collect();
        self.figures.retain(|(source, _), _| {
            !source.contains(",user=") || kept.iter().any(|it| source.ends_with(it))
        });
    }

    fn may_remove(&self, path: &str) -> bool {
        let has_children = self.live.iter().any(|other| other.starts_with(&format!("{path}.")));
        let is_gauge = |metric: &str| {
            !["Aggregate", "AppAttemptFirst", "AppsSubmitted", "AppsFailed"]
                .iter()
                .any(|it| metric.starts_with(it))
        };
        !has_children
            && !self.figures.keys().any(|(source, metric)| source.ends_with(&keys(path)) && is_gauge(metric))
    }

    fn remove(&mut self, path: &'static str) {
        self.live.remove(path);
        self.figures.retain(|(source, _), _| !source.split(",user=").next().unwrap().ends_with(&keys(path)));
        self.held.retain(|&(_, own, _), _| own != path);
        let parent = path.rsplit_once('.').map_or("", |(parent, _)| parent);
        for user in USERS {
            if let Some(written) = self.last_write.remove(&(user, path)) {
                let at_parent = self.last_write.entry((user, parent)).or_default();
                *at_parent = written.max(*at_parent);
            }
        }
        self.advance(0);
    }

    fn as_shown(&self) -> BTreeMap<(String, String), i128> {
        let mut all = Self { figures: self.figures.clone(), ..Self::default() };
        for &(path, user, since) in &self.running {
            let start = [1440, 300, 60, 0].into_iter().find(|&start| self.minute - since >= start).unwrap();
            all.add_to_line("QueueMetrics", path, user, &format!("running_{start}"), 1);
        }
        // Where releases have outrun allocations, resource-seconds show as 0.
        all.figures.retain(|(_, metric), value| *value > 0 || !metric.contains("Seconds"));
        all.figures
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
        let sizes = ["MB", "VCores", "Resource.gpu"].into_iter().zip(step.each);
        for (suffix, each) in sizes.chain([("Millicores", step.each[1] * 1000), ("Containers", 1)]) {
            self.add_everywhere(step, &format!("{name}{suffix}"), each * containers);
            self.add_held(step, format!("{}/{name}{suffix}", step.partition), each * containers);
        }
    }

    fn get(&self, source: String, metric: &str) -> i64 {
        self.figures.get(&(source, metric.to_owned())).map_or(0, |&value| value as i64)
    }
}

/// From this kind on, no step leaves anything held, so users can expire and queues can be removed.
const WHOLE_LIFE: u8 = 13;
const KINDS: u8 = 18;

fn apply(step: &Step, rig: &Rig, model: &mut Model) {
    let &Step { user, count, each: [mb, vcores, gpus], .. } = step;
    let (queue, app) = (rig.queue(step.path), App::new("app", user));
    let (partition, size) = (queue.partition(step.partition), Resource::new(mb, vcores).with("gpu", gpus));
    let containers = Containers::each(count as u64, size.clone());
    model.live.extend(lineage(step.path));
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
            model.live.extend(lineage(step.target));
            if step.target != step.path {
                let since = model.take_attempt(step);
                model.add_attempt(&Step { path: step.target, ..step.clone() }, since);
            }
        }
        11 => {
            queue.run_app_attempt(&app);
            model.add_plain(step, "AppsPending", -1);
            model.add_attempt(step, Some(model.minute));
        }
        12 => {
            queue.finish_app_attempt(&app);
            model.take_attempt(step);
        }
        WHOLE_LIFE => {
            let app = queue.track(app);
            drop(app.partition(step.partition).allocate(&containers));
            app.finish(FinalState::Failed);
            model.add_plain(step, "AppsSubmitted", 1);
            model.add_plain(step, "AppsFailed", 1);
            model.add("ClusterMetrics".to_owned(), "AMContainerAllocationDelayNumOps", 1);
            model.add(
                format!("QueueMetrics{}", keys(step.path)),
                "AppAttemptFirstContainerAllocationDelayNumOps",
                1,
            );
            model.add_everywhere(step, "AggregateContainersAllocated", count);
            model.add_everywhere(step, "AggregateContainersReleased", count);
        }
        14 => {
            rig.clock.advance(20 * count as u32 * MINUTE);
            model.advance(20 * count as u32);
        }
        15 => match rig.tree.remove_queue(step.path) {
            Ok(()) => {
                assert!(model.may_remove(step.path));
                model.remove(step.path);
            }
            // The model does not count the apps that are between attempts, which keep a queue too.
            Err(error) => {
                assert!(!model.may_remove(step.path) || error.to_string().ends_with("apps"), "{error}")
            }
        },
        // Reads come at random, since each kind empties another list of changes.
        16 => check_getters(step, rig, model),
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
    let expected = model.as_shown();
    assert_eq!(ours, expected);
    let below_zero = expected.iter().filter(|&((source, _), &value)| value < 0 && source.contains(",q0="));
    assert_eq!(rig.tree.audit().is_empty(), below_zero.count() == 0);
}

fn check(steps: &[Step]) {
    let (rig, mut model) = (Rig::with(|tree| tree.user_expiry(EXPIRY_MINUTES * MINUTE)), Model::default());
    for step in steps {
        apply(step, &rig, &mut model);
    }
    check_sources(&rig, &model);
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn every_figure_agrees_with_the_model(steps in prop::collection::vec(step(0..KINDS), 1..60)) {
        check(&steps);
    }

    #[test]
    fn so_it_does_while_users_expire_and_queues_are_removed(
        steps in prop::collection::vec(step(prop_oneof![1 => 0..WHOLE_LIFE, 12 => WHOLE_LIFE..KINDS]), 1..60),
    ) {
        check(&steps);
    }
}

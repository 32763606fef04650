//! The queue tree, through its public API.

mod apps;
mod audit;
mod availability;
mod definition_limits;
mod definitions;
mod derived;
mod event_log;
mod failover;
mod feed;
mod growth;
mod handles;
mod imports;
mod jmx_exporter;
mod known_faults;
mod limits;
mod memory;
mod model;
mod names;
mod nodes;
mod on_demand;
mod queue_file_rules;
mod quirks;
mod ratio_limits;
mod recovery;
mod reference;
mod removal;
mod report;
mod resource;
mod resource_seconds;
mod rest;
mod routes;
mod scale;
mod scenarios;
mod starvation;
mod state_lines;
mod statsd;
mod threads;
mod users;
mod waits;
mod yarn_site;
mod yunikorn;

use std::time::Duration;

use metrics2::testing::{get_counter, get_gauge, get_metrics};
use metrics2::{ManualClock, MetricsRecord, MetricsSystem};
use queue_metrics::{
    Containers, GB, Limit, Node, Query, QueueMetrics, QueueTree, QueueTreeBuilder, Resource, TrackedNode,
};

const MINUTE: Duration = Duration::from_secs(60);

/// A tree with user metrics and timing, in a system of its own and on a manual clock.
struct Rig {
    clock: ManualClock,
    system: MetricsSystem,
    tree: QueueTree,
}

impl Rig {
    fn new() -> Self {
        Self::with(|builder| builder)
    }

    fn with(settings: impl FnOnce(QueueTreeBuilder) -> QueueTreeBuilder) -> Self {
        let clock = ManualClock::new();
        let system = MetricsSystem::with_clock("ResourceManager", clock.clone());
        let tree = settings(QueueTree::builder().user_metrics(true)).register(&system).unwrap();
        Self { clock, system, tree }
    }

    fn untimed() -> Self {
        Self::with(|tree| tree.timing(false))
    }

    fn pass(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
    }

    fn queue(&self, path: &str) -> QueueMetrics {
        self.tree.queue(path).unwrap()
    }

    /// A node of as many GB as virtual cores.
    fn node(&self, id: &str, partition: &str, amount: i64) -> TrackedNode {
        self.tree.track_node(Node::new(id, size(amount)).with_partition(partition)).unwrap()
    }

    #[track_caller]
    fn cluster_gauge(&self, name: &str) -> i64 {
        get_gauge(name, self.source("ClusterMetrics"))
    }

    #[track_caller]
    fn source(&self, name: &str) -> Vec<MetricsRecord> {
        get_metrics(&self.system.source(name).unwrap_or_else(|| panic!("no source {name}")))
    }

    /// `keys` is what follows `QueueMetrics,q0=root` in the source's name.
    #[track_caller]
    fn gauge(&self, keys: &str, name: &str) -> i64 {
        get_gauge(name, self.source(&format!("QueueMetrics,q0=root{keys}")))
    }

    #[track_caller]
    fn counter(&self, keys: &str, name: &str) -> u64 {
        get_counter(name, self.source(&format!("QueueMetrics,q0=root{keys}")))
    }

    fn has(&self, keys: &str) -> bool {
        let name = format!("QueueMetrics,q0=root{keys}");
        let found = self.system.snapshot().source(&name).is_some();
        assert_eq!(self.system.source(&name).is_some(), found);
        found
    }

    /// The effective limit of each queue.
    fn limits(&self) -> Vec<Limit> {
        self.tree.report(Query::new()).queues().into_iter().map(|queue| queue.effective_limit).collect()
    }

    fn findings(&self) -> Vec<String> {
        self.tree.audit().iter().map(ToString::to_string).collect()
    }
}

/// As many GB as virtual cores.
fn size(amount: i64) -> Resource {
    Resource::new(amount * GB, amount)
}

/// Containers of 1 GB and one core, which leave pending alone.
fn small(count: u64) -> Containers {
    Containers::each(count, size(1)).leave_pending()
}

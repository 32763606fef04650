//! The figures of the cluster as a whole.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use metrics2::{Metrics, MetricsCollector, MetricsSource, MutableRate};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::resource_types::ResourceTypes;
use super::saved::SavedRate;
use crate::definitions::Sizes;
use crate::figures::{ResourceGauge, ShownTypes, Spelling, TypeNames};
use crate::model::{Latencies, Latency, LatencyCounts, Node, NodeState, Resource, Sign, TreeClock};

/// The figures of the cluster as a whole: the source `ClusterMetrics`, from [`QueueTree::cluster`](crate::QueueTree::cluster).
///
/// ```
/// use queue_metrics::{NodeState, QueueTree};
///
/// let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
/// tree.cluster().add_node(NodeState::Active);
/// tree.cluster().move_node(NodeState::Active, NodeState::Lost);
/// assert_eq!(tree.cluster().num_nodes(NodeState::Lost), 1);
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[derive(Debug)]
pub struct ClusterMetrics {
    /// Under one lock, so that no snapshot shows a node in two states or in none.
    figures: Mutex<ClusterFigures>,
    delays: Delays,
    /// Once the scheduler reports the masters' delay, the handles leave it alone.
    reports_allocation_delay: AtomicBool,
    pub(crate) latencies: Latencies,
    clock: Arc<TreeClock>,
    types: Arc<ResourceTypes>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ClusterFigures {
    nodes: NodeCounts,
    /// How often a node has been decommissioned, which only YuniKorn shows. `None` before the first node.
    pub(crate) decommissions: Option<i64>,
    /// These two are `None` until the scheduler sets them, and then they win over the tracked nodes' sums.
    capability: Option<Resource>,
    utilized: Option<Resource>,
    pub(crate) sizes: Sizes,
    utilized_by_nodes: Resource,
    pub(crate) load: Load,
    /// The containers that handles have allocated. They are not shown once the scheduler reports its own.
    measured_assignments: PerSecond,
    reported_assignments: Option<PerSecond>,
}

/// A partition's free room is its size less what is used, but for the nodes that are overfull or not active.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RoomCorrection {
    /// What to add, so that such a node comes to no room and not to more or less.
    pub(crate) room: Resource,
    /// The part of that which is due to reservations.
    pub(crate) over_reserved: Resource,
}

/// By partition.
pub(crate) type RoomCorrections = Arc<BTreeMap<Arc<str>, RoomCorrection>>;

#[derive(Clone, Debug, Default, Metrics, Serialize, Deserialize)]
struct NodeCounts {
    /// Nodes that take containers.
    #[metric(gauge, int, name = "NumActiveNMs")]
    active: i64,
    /// Nodes that are finishing their last containers.
    #[metric(gauge, int, name = "NumDecommissioningNMs")]
    decommissioning: i64,
    /// Nodes taken out of service.
    #[metric(gauge, int, name = "NumDecommissionedNMs")]
    decommissioned: i64,
    /// Nodes that have stopped reporting.
    #[metric(gauge, int, name = "NumLostNMs")]
    lost: i64,
    /// Nodes that report a fault.
    #[metric(gauge, int, name = "NumUnhealthyNMs")]
    unhealthy: i64,
    /// Nodes that have restarted.
    #[metric(gauge, int, name = "NumRebootedNMs")]
    rebooted: i64,
    /// Nodes that have shut down.
    #[metric(gauge, int, name = "NumShutdownNMs")]
    shutdown: i64,
}

/// How busy the scheduler is.
#[derive(Clone, Debug, Default, Metrics, Serialize, Deserialize)]
pub(crate) struct Load {
    /// Containers assigned in the last whole second.
    #[metric(gauge, int)]
    pub(crate) container_assigned_per_second: i64,
    /// Events waiting for the resource manager.
    #[metric(gauge, int)]
    pub(crate) rm_dispatcher_event_queue_size: i64,
    /// Events waiting for the scheduler.
    #[metric(gauge, int)]
    pub(crate) scheduler_dispatcher_event_queue_size: i64,
    /// CPU time of the scheduler's event thread, in microseconds a second, on average.
    #[metric(gauge, name = "RmEventProcCPUAvg")]
    cpu_average: i64,
    /// CPU time of the scheduler's event thread, in microseconds a second, at most.
    #[metric(gauge, name = "RmEventProcCPUMax")]
    cpu_max: i64,
    cpu_is_monitored: bool,
}

/// A count for an even and for an odd second since the epoch: enough for the present second and the last whole one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct PerSecond([(u64, u64); 2]);

#[derive(Debug, Default, Metrics)]
struct Delays {
    /// From an attempt's scheduling to its master's container.
    #[metric(name = "AMContainerAllocationDelay")]
    allocation: MutableRate,
    /// From a master's container to its launch.
    #[metric(name = "AMLaunchDelay")]
    launch: MutableRate,
    /// From a master's launch to its registration.
    #[metric(name = "AMRegisterDelay")]
    register: MutableRate,
}

/// The cluster as a whole.
#[derive(Metrics)]
#[metrics(name = "ClusterMetrics", context = "yarn")]
struct ClusterRecord<'a> {
    /// The service that reports.
    #[metric(tag)]
    cluster_metrics: &'static str,
    #[metric(flatten)]
    delays: &'a Delays,
    #[metric(flatten)]
    nodes: &'a NodeCounts,
    /// What all nodes offer.
    #[metric]
    capability: ResourceGauge<'a>,
    /// What the nodes measure as in use.
    #[metric]
    utilized: ResourceGauge<'a>,
    #[metric(flatten)]
    load: &'a Load,
}

impl ClusterMetrics {
    pub(crate) fn new(clock: Arc<TreeClock>, types: Arc<ResourceTypes>) -> Self {
        Self {
            figures: Mutex::default(),
            delays: Delays::default(),
            reports_allocation_delay: AtomicBool::new(false),
            latencies: Latencies::default(),
            clock,
            types,
        }
    }

    /// Counts a new node.
    pub fn add_node(&self, state: NodeState) {
        let mut figures = self.figures.lock();
        *figures.nodes.of(state) += 1;
        figures.note_step(None, state);
    }

    /// Stops counting a node.
    pub fn remove_node(&self, state: NodeState) {
        *self.figures.lock().nodes.of(state) -= 1;
    }

    /// Counts a node in another state, in one step.
    pub fn move_node(&self, from: NodeState, to: NodeState) {
        let mut figures = self.figures.lock();
        *figures.nodes.of(from) -= 1;
        *figures.nodes.of(to) += 1;
        figures.note_step(Some(from), to);
    }

    /// The number of nodes in a state.
    pub fn num_nodes(&self, state: NodeState) -> i64 {
        self.figures.lock().nodes(state)
    }

    /// Replaces what all nodes offer.
    pub fn set_capability(&self, capability: &Resource) {
        self.types.declare(capability);
        self.figures.lock().capability = Some(capability.clone());
    }

    /// What all nodes offer, as last set, or else summed over the tracked nodes.
    pub fn capability(&self) -> Resource {
        self.figures.lock().capability()
    }

    /// Replaces what the nodes measure as in use.
    pub fn set_utilized(&self, utilized: &Resource) {
        self.types.declare(utilized);
        self.figures.lock().utilized = Some(utilized.clone());
    }

    /// What the nodes measure as in use, as last set, or else summed over the tracked nodes.
    pub fn utilized(&self) -> Resource {
        self.figures.lock().utilized()
    }

    /// Counts a container as assigned now, for `ContainerAssignedPerSecond`.
    ///
    /// That figure is the handles' own count until this is first called.
    pub fn incr_num_container_assigned(&self) {
        let now = current_second(&self.clock);
        self.figures.lock().reported_assignments.get_or_insert_default().add(now, 1);
    }

    /// The containers that were assigned in the last whole second.
    pub fn container_assigned_per_second(&self) -> i64 {
        // Catching up brings in the handles' assignments.
        self.types.caught_up();
        self.figures().load.container_assigned_per_second
    }

    /// Takes in what handles have counted in their queues, so that no allocation needs the cluster's lock.
    pub(super) fn add_measured_assignments(&self, of_queues: impl Iterator<Item = PerSecond>) {
        let (now, mut figures) = (current_second(&self.clock), self.figures.lock());
        for counts in of_queues {
            for second in [now.wrapping_sub(1), now] {
                figures.measured_assignments.add(second, counts.at(second));
            }
        }
    }

    /// Replaces the number of events that wait for the resource manager.
    pub fn set_rm_event_queue_size(&self, events: i64) {
        self.figures.lock().load.rm_dispatcher_event_queue_size = events;
    }

    /// The number of events that wait for the resource manager, as last set.
    pub fn rm_event_queue_size(&self) -> i64 {
        self.figures.lock().load.rm_dispatcher_event_queue_size
    }

    /// Replaces the number of events that wait for the scheduler.
    pub fn set_scheduler_event_queue_size(&self, events: i64) {
        self.figures.lock().load.scheduler_dispatcher_event_queue_size = events;
    }

    /// The number of events that wait for the scheduler, as last set.
    pub fn scheduler_event_queue_size(&self) -> i64 {
        self.figures.lock().load.scheduler_dispatcher_event_queue_size
    }

    /// Replaces the CPU time that the scheduler's event thread uses each second, on average and at most.
    pub fn set_rm_event_proc_cpu(&self, average: Duration, max: Duration) {
        let micros = |time: Duration| i64::try_from(time.as_micros()).unwrap_or(i64::MAX);
        let load = &mut self.figures.lock().load;
        (load.cpu_average, load.cpu_max, load.cpu_is_monitored) = (micros(average), micros(max), true);
    }

    /// The CPU time that the scheduler's event thread uses each second on average, as last set.
    pub fn rm_event_proc_cpu_avg(&self) -> Duration {
        Duration::from_micros(self.figures.lock().load.cpu_average.cast_unsigned())
    }

    /// The most CPU time that the scheduler's event thread uses in a second, as last set.
    pub fn rm_event_proc_cpu_max(&self) -> Duration {
        Duration::from_micros(self.figures.lock().load.cpu_max.cast_unsigned())
    }

    /// Whether that CPU time is measured, which it is from when it is first [set](Self::set_rm_event_proc_cpu).
    pub fn is_rm_event_proc_monitored(&self) -> bool {
        self.figures.lock().load.cpu_is_monitored
    }

    /// How long application masters have waited for their containers, in milliseconds.
    pub fn am_container_allocation_delay(&self) -> &MutableRate {
        &self.delays.allocation
    }

    /// Adds a sample of how long an application master waited for its container.
    ///
    /// Handles add such samples themselves until this is first called.
    pub fn add_am_container_allocation_delay(&self, delay: Duration) {
        self.reports_allocation_delay.store(true, Relaxed);
        self.delays.allocation.add(delay);
    }

    pub(crate) fn add_measured_allocation_delay(&self, delay: Duration) {
        if !self.reports_allocation_delay.load(Relaxed) {
            self.delays.allocation.add(delay);
        }
    }

    /// Adds a sample of how long an application master took to launch.
    pub fn add_am_launch_delay(&self, delay: Duration) {
        self.delays.launch.add(delay);
    }

    /// Adds a sample of how long an application master took to register.
    pub fn add_am_register_delay(&self, delay: Duration) {
        self.delays.register.add(delay);
    }

    /// Adds a sample of how long a part of the scheduler's work took. Only YuniKorn's series show these.
    pub fn add_latency(&self, of: Latency, time: Duration) {
        self.latencies.add(of, time);
    }

    /// Counts a tracked node as it is now, in place of how it was, in one step.
    pub(crate) fn replace_node(&self, before: Option<&Node>, after: Option<&Node>) {
        for node in after.iter() {
            self.types.declare(&node.capability);
            self.types.declare(node.utilized.as_ref().unwrap_or(&node.capability));
        }
        let mut figures = self.figures.lock();
        if let Some(after) = after {
            figures.note_step(before.map(|node| node.state), after.state);
        }
        for (node, sign) in [(before, Sign::Minus), (after, Sign::Plus)] {
            if let Some(node) = node {
                figures.shift_node(node, sign);
            }
        }
    }

    pub(super) fn sizes(&self, to_divide: bool) -> Sizes {
        let figures = self.figures.lock();
        if to_divide { figures.sizes_to_divide() } else { Arc::clone(&figures.sizes) }
    }

    pub(crate) fn figures(&self) -> ClusterFigures {
        let (now, mut figures) = (current_second(&self.clock), self.figures.lock().clone());
        let assigned =
            figures.reported_assignments.unwrap_or(figures.measured_assignments).at(now.wrapping_sub(1));
        figures.load.container_assigned_per_second = assigned.try_into().unwrap_or(i64::MAX);
        figures
    }

    /// Adds the record. `types` may lack those that the cluster's own figures have just been given.
    pub(crate) fn add_record(
        &self,
        figures: &ClusterFigures,
        mut types: Resource,
        collector: &mut MetricsCollector,
        all: bool,
    ) {
        let (capability, utilized) = (&figures.capability(), &figures.utilized());
        types.include_types(capability);
        types.include_types(utilized);
        let names = TypeNames::new(types);
        let [capability, utilized] = [capability, utilized]
            .map(|resource| names.gauge(Some(resource), ShownTypes::All).spelled(Spelling::CLUSTER));
        ClusterRecord {
            cluster_metrics: "ResourceManager",
            delays: &self.delays,
            nodes: &figures.nodes,
            capability,
            utilized,
            load: &figures.load,
        }
        .get_metrics(collector, all);
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedCluster {
    figures: ClusterFigures,
    delays: [SavedRate; 3],
    reports_allocation_delay: bool,
    latencies: LatencyCounts,
}

impl ClusterMetrics {
    pub(super) fn save(&self) -> SavedCluster {
        SavedCluster {
            figures: self.figures.lock().clone(),
            delays: self.rates().map(SavedRate::of),
            reports_allocation_delay: self.reports_allocation_delay.load(Relaxed),
            latencies: *self.latencies.0.lock(),
        }
    }

    pub(super) fn restore(&self, saved: SavedCluster) {
        (*self.figures.lock(), *self.latencies.0.lock()) = (saved.figures, saved.latencies);
        self.reports_allocation_delay.store(saved.reports_allocation_delay, Relaxed);
        saved.delays.iter().zip(self.rates()).for_each(|(saved, rate)| saved.add_to(rate));
    }

    fn rates(&self) -> [&MutableRate; 3] {
        [&self.delays.allocation, &self.delays.launch, &self.delays.register]
    }
}

impl MetricsSource for ClusterMetrics {
    fn get_metrics(&self, collector: &mut MetricsCollector, all: bool) {
        // Catching up also brings in the handles' assignments.
        let types = self.types.caught_up();
        self.add_record(&self.figures(), types, collector, all);
    }
}

impl ClusterFigures {
    pub(crate) fn capability(&self) -> Resource {
        let of_nodes = || self.sizes.values().fold(Resource::default(), |sum, size| sum + size);
        self.capability.clone().unwrap_or_else(of_nodes)
    }

    pub(crate) fn utilized(&self) -> Resource {
        self.utilized.as_ref().unwrap_or(&self.utilized_by_nodes).clone()
    }

    /// What queue definitions divide: the tracked nodes, or else a capability that was set. Unless it is empty, it
    /// has the default partition.
    pub(super) fn sizes_to_divide(&self) -> Sizes {
        let mut sizes = Arc::clone(&self.sizes);
        let default = if sizes.is_empty() { self.capability.clone() } else { Some(Resource::default()) };
        if let Some(default) = default.filter(|_| !sizes.contains_key("")) {
            Arc::make_mut(&mut sizes).insert(Arc::default(), default);
        }
        sizes
    }

    fn note_step(&mut self, from: Option<NodeState>, to: NodeState) {
        let is_decommission = to == NodeState::Decommissioned && from != Some(to);
        *self.decommissions.get_or_insert(0) += i64::from(is_decommission);
    }

    fn shift_node(&mut self, node: &Node, sign: Sign) {
        *self.nodes.of(node.state) += sign.step();
        let size = Arc::make_mut(&mut self.sizes).entry(Arc::clone(&node.partition)).or_default();
        if node.state.offers() {
            size.add_times(&node.capability, sign.step());
            if let Some(utilized) = &node.utilized {
                self.utilized_by_nodes.add_times(utilized, sign.step());
            }
        }
    }

    pub(crate) fn nodes(&self, state: NodeState) -> i64 {
        *self.nodes.clone().of(state)
    }
}

impl NodeCounts {
    fn of(&mut self, state: NodeState) -> &mut i64 {
        match state {
            NodeState::Active => &mut self.active,
            NodeState::Decommissioning => &mut self.decommissioning,
            NodeState::Decommissioned => &mut self.decommissioned,
            NodeState::Lost => &mut self.lost,
            NodeState::Unhealthy => &mut self.unhealthy,
            NodeState::Rebooted => &mut self.rebooted,
            NodeState::Shutdown => &mut self.shutdown,
        }
    }
}

impl Load {
    /// The scheduler thread's CPU time in percent, or -1 if nobody measures it.
    pub(crate) fn busy_percent(&self) -> i64 {
        if self.cpu_is_monitored { self.cpu_average / 10_000 } else { -1 }
    }
}

impl PerSecond {
    #[inline]
    pub(super) fn add(&mut self, second: u64, count: u64) {
        self.0[second as usize % 2] = (second, self.at(second).saturating_add(count));
    }

    fn at(&self, second: u64) -> u64 {
        let (own, count) = self.0[second as usize % 2];
        if own == second { count } else { 0 }
    }
}

fn current_second(clock: &TreeClock) -> u64 {
    clock.second_of(clock.now())
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use crate::{App, QueueTree, Resource};

    #[test]
    fn a_timed_allocation_does_not_wait_for_the_clusters_lock() {
        let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("Test")).unwrap();
        let app = tree.queue("root").unwrap().track(App::new("app", "ann"));
        let mut request = app.request(1, &Resource::new(1, 1));
        let (_held, (done, wait)) = (tree.cluster().figures.lock(), mpsc::channel());
        std::thread::spawn(move || done.send(request.allocate(1).is_some()));
        assert_eq!(wait.recv_timeout(Duration::from_secs(20)), Ok(true));
    }
}

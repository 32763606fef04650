//! The documents of YARN's REST API.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::figures::{Figures, Usage};
use crate::model::{DEFAULT_PARTITION, MEMORY_MB, NodeState, Resource, Scheduler, VCORES};
use crate::report::Report;

const INFALLIBLE: &str = "the documents hold only numbers, booleans and text under fixed names";

fn json(root: &str, document: &impl Serialize) -> String {
    format!("{{\"{root}\":{}}}", serde_json::to_string(document).expect(INFALLIBLE))
}

pub(crate) const XML_DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;

fn xml(root: &str, document: &impl Serialize) -> String {
    [XML_DECLARATION, &xml_element(root, document)].concat()
}

pub(crate) fn xml_element(name: &str, content: &impl Serialize) -> String {
    // JAXB closes an empty text element apart, though not an empty map.
    quick_xml::se::to_string_with_root(name, content)
        .expect(INFALLIBLE)
        .replace("<units/>", "<units></units>")
}

/// The document of `/ws/v1/cluster/metrics`, with Hadoop's names in Hadoop's order.
///
/// App and resource figures are the sums over all top queues in the default partition, unless a field says otherwise.
///
/// ```
/// use queue_metrics::{ClusterMetricsInfo, QueueTree, Resource};
///
/// let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
/// tree.queue("root")?.set_available_resources(&Resource::new(8192, 8));
///
/// let info = ClusterMetricsInfo::new(&tree);
/// assert_eq!(info.total_mb, 8192);
/// assert!(info.to_json().starts_with(r#"{"clusterMetrics":{"appsSubmitted":0,"#));
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "clusterMetrics", rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterMetricsInfo {
    /// Apps submitted so far.
    pub apps_submitted: u64,
    /// Apps completed so far.
    pub apps_completed: u64,
    /// Apps that wait to start.
    pub apps_pending: i64,
    /// Apps that are running.
    pub apps_running: i64,
    /// Apps failed so far.
    pub apps_failed: u64,
    /// Apps killed so far.
    pub apps_killed: u64,
    /// Reserved memory.
    #[serde(rename = "reservedMB")]
    pub reserved_mb: i64,
    /// Available memory.
    #[serde(rename = "availableMB")]
    pub available_mb: i64,
    /// Allocated memory.
    #[serde(rename = "allocatedMB")]
    pub allocated_mb: i64,
    /// Pending memory.
    #[serde(rename = "pendingMB")]
    pub pending_mb: i64,
    /// Reserved virtual cores.
    pub reserved_virtual_cores: i64,
    /// Available virtual cores.
    pub available_virtual_cores: i64,
    /// Allocated virtual cores.
    pub allocated_virtual_cores: i64,
    /// Pending virtual cores.
    pub pending_virtual_cores: i64,
    /// Allocated containers.
    pub containers_allocated: i64,
    /// Reserved containers.
    pub containers_reserved: i64,
    /// Pending containers.
    pub containers_pending: i64,
    /// Available plus allocated memory; under the capacity scheduler, plus what reservations take of the nodes' room.
    #[serde(rename = "totalMB")]
    pub total_mb: i64,
    /// Memory that the nodes measure as in use.
    #[serde(rename = "utilizedMB")]
    pub utilized_mb: i64,
    /// As `total_mb`, for virtual cores.
    pub total_virtual_cores: i64,
    /// Virtual cores that the nodes measure as in use.
    pub utilized_virtual_cores: i64,
    /// `utilized_mb` as a whole percentage of `total_mb`. That is the default partition's alone, so this can pass 100.
    #[serde(rename = "utilizedMBPercent")]
    pub utilized_mb_percent: i64,
    /// `utilized_virtual_cores` as a whole percentage of `total_virtual_cores`.
    pub utilized_virtual_cores_percent: i64,
    /// How busy the scheduler's event thread is, or -1 if that is not reported.
    pub rm_scheduler_busy_percent: i64,
    /// Nodes in any state.
    pub total_nodes: i64,
    /// Lost nodes.
    pub lost_nodes: i64,
    /// Unhealthy nodes.
    pub unhealthy_nodes: i64,
    /// Decommissioning nodes.
    pub decommissioning_nodes: i64,
    /// Decommissioned nodes.
    pub decommissioned_nodes: i64,
    /// Rebooted nodes.
    pub rebooted_nodes: i64,
    /// Active nodes.
    pub active_nodes: i64,
    /// Nodes that have shut down.
    pub shutdown_nodes: i64,
    /// Containers assigned in the last whole second.
    pub container_assigned_per_second: i64,
    /// Allocated resources in all partitions, under the capacity scheduler.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_used_resources_across_partition: Option<ResourceInfo>,
    /// Available, allocated and reserved resources in all partitions, under the capacity scheduler.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_cluster_resources_across_partition: Option<ResourceInfo>,
    /// Reserved resources in all partitions, under the capacity scheduler.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_reserved_resources_across_partition: Option<ResourceInfo>,
    /// Allocated containers in all partitions, under the capacity scheduler; else 0.
    pub total_allocated_containers_across_partition: i64,
    /// Whether the four fields before this one are filled in.
    pub cross_partition_metrics_available: bool,
    /// Events that wait for the resource manager.
    pub rm_event_queue_size: i64,
    /// Events that wait for the scheduler.
    pub scheduler_event_queue_size: i64,
}

impl ClusterMetricsInfo {
    /// `{"clusterMetrics":{..}}`, on one line.
    pub fn to_json(&self) -> String {
        json("clusterMetrics", self)
    }

    /// `<clusterMetrics>` after an XML declaration, on one line.
    pub fn to_xml(&self) -> String {
        xml("clusterMetrics", self)
    }

    /// The figures of a report.
    pub fn of(report: &Report) -> Self {
        let all = &report.queues[0].rows.plain().figures;
        let (apps, Usage { allocated, pending, reserved, .. }) = (&all.activity().apps, &all.usage);
        let available = report.available_in(DEFAULT_PARTITION);
        let [total_mb, total_virtual_cores] =
            [report.total(Resource::memory_mb), report.total(Resource::vcores)];
        let percent = |part: i64, whole: i64| {
            if whole > 0 {
                (i128::from(part) * 100 / i128::from(whole)).try_into().unwrap_or(i64::MAX)
            } else {
                0
            }
        };
        let cluster = &report.cluster;
        let utilized = cluster.utilized();

        let mut info = Self {
            apps_submitted: apps.submitted,
            apps_completed: apps.completed,
            apps_pending: apps.pending,
            apps_running: apps.running,
            apps_failed: apps.failed,
            apps_killed: apps.killed,
            reserved_mb: reserved.resource.memory_mb(),
            available_mb: available.memory_mb(),
            allocated_mb: allocated.resource.memory_mb(),
            pending_mb: pending.resource.memory_mb(),
            reserved_virtual_cores: reserved.resource.vcores(),
            available_virtual_cores: available.vcores(),
            allocated_virtual_cores: allocated.resource.vcores(),
            pending_virtual_cores: pending.resource.vcores(),
            containers_allocated: allocated.containers,
            containers_reserved: reserved.containers,
            containers_pending: pending.containers,
            total_mb,
            utilized_mb: utilized.memory_mb(),
            total_virtual_cores,
            utilized_virtual_cores: utilized.vcores(),
            utilized_mb_percent: percent(utilized.memory_mb(), total_mb),
            utilized_virtual_cores_percent: percent(utilized.vcores(), total_virtual_cores),
            rm_scheduler_busy_percent: cluster.load.busy_percent(),
            container_assigned_per_second: cluster.load.container_assigned_per_second,
            rm_event_queue_size: cluster.load.rm_dispatcher_event_queue_size,
            scheduler_event_queue_size: cluster.load.scheduler_dispatcher_event_queue_size,
            ..Self::default()
        };
        info.add_nodes(report);
        if report.options.scheduler == Scheduler::Capacity {
            info.add_across_partitions(report);
        }
        info
    }

    fn add_nodes(&mut self, report: &Report) {
        for (field, state) in [
            (&mut self.lost_nodes, NodeState::Lost),
            (&mut self.unhealthy_nodes, NodeState::Unhealthy),
            (&mut self.decommissioning_nodes, NodeState::Decommissioning),
            (&mut self.decommissioned_nodes, NodeState::Decommissioned),
            (&mut self.rebooted_nodes, NodeState::Rebooted),
            (&mut self.active_nodes, NodeState::Active),
            (&mut self.shutdown_nodes, NodeState::Shutdown),
        ] {
            *field = report.cluster.nodes(state);
            self.total_nodes += *field;
        }
    }

    fn add_across_partitions(&mut self, report: &Report) {
        let (rows, types) = (&report.queues[0].rows, &report.types);
        let Usage { allocated, reserved, .. } = rows.across_partitions().usage;
        let mut whole = allocated.resource.clone();
        whole += &reserved.resource;
        let written = rows.iter().map(|row| &row.partition);
        let labels: BTreeSet<_> = written.chain(report.cluster.sizes.keys()).collect();
        for label in labels {
            whole += &(report.available_in(label) - report.over_reserved(label));
        }

        self.total_used_resources_across_partition = Some(ResourceInfo::new(&allocated.resource, types));
        self.total_cluster_resources_across_partition = Some(ResourceInfo::new(&whole, types));
        self.total_reserved_resources_across_partition = Some(ResourceInfo::new(&reserved.resource, types));
        self.total_allocated_containers_across_partition = allocated.containers;
        self.cross_partition_metrics_available = true;
    }
}

/// One user's figures in all top queues and the default partition, with Hadoop's names in Hadoop's order.
///
/// ```
/// use queue_metrics::{App, QueueTree, UserMetricsInfo};
///
/// let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
/// tree.queue("root.a")?.submit_app(&App::new("app_1", "alice"));
///
/// assert_eq!(UserMetricsInfo::new(&tree, "alice").apps_submitted, 1);
/// assert!(!UserMetricsInfo::new(&tree, "bob").user_metrics_available);
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "userMetrics", rename_all = "camelCase")]
#[non_exhaustive]
pub struct UserMetricsInfo {
    /// Apps submitted so far.
    pub apps_submitted: u64,
    /// Apps completed so far.
    pub apps_completed: u64,
    /// Apps that wait to start.
    pub apps_pending: i64,
    /// Apps that are running.
    pub apps_running: i64,
    /// Apps failed so far.
    pub apps_failed: u64,
    /// Apps killed so far.
    pub apps_killed: u64,
    /// Allocated containers.
    pub running_containers: i64,
    /// Pending containers.
    pub pending_containers: i64,
    /// Reserved containers.
    pub reserved_containers: i64,
    /// Reserved memory.
    #[serde(rename = "reservedMB")]
    pub reserved_mb: i64,
    /// Pending memory.
    #[serde(rename = "pendingMB")]
    pub pending_mb: i64,
    /// Allocated memory.
    #[serde(rename = "allocatedMB")]
    pub allocated_mb: i64,
    /// Reserved virtual cores.
    pub reserved_virtual_cores: i64,
    /// Pending virtual cores.
    pub pending_virtual_cores: i64,
    /// Allocated virtual cores.
    pub allocated_virtual_cores: i64,
    /// Whether the tree has figures for this user. It has none for a user who is unknown, expired or past the cap;
    /// every figure is then 0. As in Hadoop, this is not part of the document.
    #[serde(skip)]
    pub user_metrics_available: bool,
}

impl UserMetricsInfo {
    /// The figures of a user that the report [has](crate::Query::with_user).
    pub fn of(report: &Report, user: &str) -> Self {
        let users = report.top_queues().flat_map(|top| &top.users).filter(|own| *own.name == *user);
        let rows: Vec<&Figures> = users.map(|user| &user.rows.plain().figures).collect();
        let figures = Figures::sum(rows.iter().copied());
        let (apps, Usage { allocated, pending, reserved, .. }) = (&figures.activity().apps, &figures.usage);
        Self {
            apps_submitted: apps.submitted,
            apps_completed: apps.completed,
            apps_pending: apps.pending,
            apps_running: apps.running,
            apps_failed: apps.failed,
            apps_killed: apps.killed,
            running_containers: allocated.containers,
            pending_containers: pending.containers,
            reserved_containers: reserved.containers,
            reserved_mb: reserved.resource.memory_mb(),
            pending_mb: pending.resource.memory_mb(),
            allocated_mb: allocated.resource.memory_mb(),
            reserved_virtual_cores: reserved.resource.vcores(),
            pending_virtual_cores: pending.resource.vcores(),
            allocated_virtual_cores: allocated.resource.vcores(),
            user_metrics_available: !rows.is_empty(),
        }
    }

    /// `{"userMetrics":{..}}`, on one line.
    pub fn to_json(&self) -> String {
        json("userMetrics", self)
    }

    /// `<userMetrics>` after an XML declaration, on one line.
    pub fn to_xml(&self) -> String {
        xml("userMetrics", self)
    }
}

/// A resource, as YARN's REST documents spell it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct ResourceInfo {
    /// Memory in MB.
    pub memory: i64,
    /// Virtual cores.
    pub v_cores: i64,
    resource_informations: Informations,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Informations {
    resource_information: Vec<ResourceInformation>,
}

/// The amount of one resource type in a [`ResourceInfo`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct ResourceInformation {
    attributes: Attributes,
    maximum_allocation: i64,
    minimum_allocation: i64,
    /// The type, such as `memory-mb`. `%` and what XML cannot hold are written as `%` and four hex digits.
    pub name: String,
    resource_type: String,
    /// `Mi` for memory, else empty.
    pub units: String,
    /// The amount.
    pub value: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Attributes {}

impl ResourceInfo {
    pub(crate) fn new(resource: &Resource, types: &Resource) -> Self {
        let names = [MEMORY_MB, VCORES].into_iter().chain(types.entries().iter().map(|(name, _)| &**name));
        let information = |name: &str| ResourceInformation {
            attributes: Attributes {},
            maximum_allocation: i64::MAX,
            minimum_allocation: 0,
            name: fit_for_xml(name),
            resource_type: "COUNTABLE".to_owned(),
            units: if name == MEMORY_MB { "Mi" } else { "" }.to_owned(),
            value: resource.get_exact_name(name),
        };
        let resource_informations = Informations { resource_information: names.map(information).collect() };
        Self { memory: resource.memory_mb(), v_cores: resource.vcores(), resource_informations }
    }

    /// Each type's amount: memory, virtual cores, then the custom types by name.
    pub fn resource_informations(&self) -> &[ResourceInformation] {
        &self.resource_informations.resource_information
    }
}

fn fit_for_xml(name: &str) -> String {
    let mut text = String::with_capacity(name.len());
    for letter in name.chars() {
        if letter.is_control() || matches!(letter, '%' | '\u{2028}' | '\u{fffe}' | '\u{ffff}') {
            _ = write!(text, "%{:04X}", u32::from(letter));
        } else {
            text.push(letter);
        }
    }
    text
}

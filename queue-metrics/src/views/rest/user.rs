use serde::{Deserialize, Serialize};

use super::{json, xml};
use crate::figures::{Figures, Usage};
use crate::report::Report;

/// One user's figures in the queue `root` and the default partition, with Hadoop's names in Hadoop's order.
///
/// ```
/// use queue_metrics::{App, QueueTree, UserMetricsInfo};
///
/// let tree = QueueTree::builder().user_metrics(true).register(&metrics2::MetricsSystem::new("ResourceManager"))?;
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
    /// Whether the tree has figures for this user. It has none with user metrics off, or for a user who is unknown,
    /// expired or past the cap; every figure is then 0. As in Hadoop, this is not part of the document.
    #[serde(skip)]
    pub user_metrics_available: bool,
}

impl UserMetricsInfo {
    /// The figures of a user that the report [has](crate::Query::with_user).
    pub fn of(report: &Report, user: &str) -> Self {
        let users =
            report.top_queues().into_iter().flat_map(|top| &top.users).filter(|own| *own.name == *user);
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

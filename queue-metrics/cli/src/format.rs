//! The documents that `replay` prints.

use clap::ValueEnum;
use metrics2::{Snapshot, jmx, prometheus};
use queue_metrics::{ClusterMetricsInfo, QueueTree, YuniKornEncoder};

use crate::table;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Format {
    /// The queue tree, with usage bars
    Table,
    /// What Hadoop's /jmx serves, one document a line
    Jmx,
    /// What Hadoop's /prom serves
    Prometheus,
    /// What YuniKorn's /ws/v1/metrics serves
    Yunikorn,
    /// The same, with the old per-queue names
    YunikornLegacy,
    /// /ws/v1/cluster/metrics as JSON, one document a line
    ClusterJson,
    /// /ws/v1/cluster/metrics as XML, one document a line
    ClusterXml,
}

impl Format {
    pub(crate) fn document(self, tree: &QueueTree, snapshot: &Snapshot, label: Option<&str>) -> String {
        match self {
            Self::Table => table::render(tree, label),
            Self::Jmx => jmx::encode(snapshot) + "\n",
            Self::Prometheus => prometheus::encode(snapshot),
            Self::Yunikorn => YuniKornEncoder::new().encode(tree),
            Self::YunikornLegacy => YuniKornEncoder::new().with_legacy_names().encode(tree),
            Self::ClusterJson => ClusterMetricsInfo::new(tree).to_json() + "\n",
            Self::ClusterXml => ClusterMetricsInfo::new(tree).to_xml() + "\n",
        }
    }
}

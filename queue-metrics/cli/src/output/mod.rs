//! The documents that `replay` prints.

mod table;
mod usage;

use std::io::{self, Write};

use clap::ValueEnum;
use metrics2::{Snapshot, jmx, prometheus};
use queue_metrics::{ClusterMetricsInfo, QueueTree, YuniKornEncoder};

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
    /// What each queue and user consumed over the whole log, once at its end
    Usage,
    /// The same, for a spreadsheet
    UsageCsv,
}

impl Format {
    pub(crate) fn is_usage(self) -> bool {
        matches!(self, Self::Usage | Self::UsageCsv)
    }
}

/// Writes the documents of one replay. The encoders are kept, so that a contested name stays with its first holder.
pub(crate) struct Printer {
    format: Format,
    prometheus: prometheus::Encoder,
    yunikorn: YuniKornEncoder,
}

impl Printer {
    pub(crate) fn new(format: Format) -> Self {
        let yunikorn = match format {
            Format::YunikornLegacy => YuniKornEncoder::new().with_legacy_names(),
            _ => YuniKornEncoder::new(),
        };
        Self { format, prometheus: prometheus::Encoder::new(), yunikorn }
    }

    pub(crate) fn write(
        &self,
        tree: &QueueTree,
        snapshot: &Snapshot,
        label: Option<&str>,
        mut out: impl Write,
    ) -> io::Result<()> {
        match self.format {
            Format::Table => out.write_all(table::render(tree, label).as_bytes()),
            Format::Jmx => jmx::write(snapshot, &mut out).and_then(|()| writeln!(out)),
            Format::Prometheus => self.prometheus.text(snapshot).write_to(out),
            Format::Yunikorn | Format::YunikornLegacy => self.yunikorn.text(tree).write_to(out),
            Format::ClusterJson => writeln!(out, "{}", ClusterMetricsInfo::new(tree).to_json()),
            Format::ClusterXml => writeln!(out, "{}", ClusterMetricsInfo::new(tree).to_xml()),
            Format::Usage => usage::write_table(&tree.usage(), out),
            Format::UsageCsv => usage::write_csv(&tree.usage(), out),
        }
    }
}

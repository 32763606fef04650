//! The documents that `replay` prints.

mod table;
mod usage;

use std::io::{self, Write};

use metrics2::{Snapshot, jmx, prometheus};
use queue_metrics::{ClusterMetricsInfo, QueueTree, YuniKornEncoder};

use crate::settings::{By, Format};

/// Writes the documents of one replay. The encoders are kept, so that a contested name stays with its first holder.
pub(crate) struct Printer {
    format: Format,
    usage_keys: Vec<By>,
    prometheus: prometheus::Encoder,
    yunikorn: YuniKornEncoder,
}

impl Printer {
    pub(crate) fn new(format: Format, usage_keys: &[By]) -> Self {
        let yunikorn = match format {
            Format::YunikornLegacy => YuniKornEncoder::new().with_legacy_names(),
            _ => YuniKornEncoder::new(),
        };
        Self { format, usage_keys: usage_keys.to_vec(), prometheus: prometheus::Encoder::new(), yunikorn }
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
            Format::Usage => usage::write_table(&tree.usage(), &self.usage_keys, out),
            Format::UsageCsv => usage::write_csv(&tree.usage(), &self.usage_keys, out),
        }
    }
}

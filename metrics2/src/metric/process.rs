use metrics_process::collector::collect;

use crate::record::{
    GaugeValue, Metric, MetricValue, MetricsCollector, MetricsInfo, MetricsSource, Readings,
};

/// The process's CPU time, memory, threads and file descriptors, in place of Hadoop's `JvmMetrics`.
///
/// The record is `ProcessMetrics`, in the context `process`. A figure that the platform lacks is left out, and
/// outside Linux, macOS, Windows, FreeBSD and OpenBSD all are. So is `MaxFileDescriptors` if there is no limit.
///
/// On `/metrics` the figures have Prometheus's usual names: `process_cpu_seconds_total`,
/// `process_resident_memory_bytes`, `process_virtual_memory_bytes`, `process_threads`, `process_open_fds`,
/// `process_max_fds` and `process_start_time_seconds`.
///
/// ```
/// let system = metrics2::MetricsSystem::new("DataNode");
/// system.register("ProcessMetrics", metrics2::ProcessMetrics::new("DataNode"))?;
/// # Ok::<(), metrics2::Error>(())
/// ```
#[derive(Debug)]
pub struct ProcessMetrics {
    process_name: String,
}

impl ProcessMetrics {
    /// A source whose `ProcessName` tag is `process_name`.
    pub fn new(process_name: impl Into<String>) -> Self {
        Self { process_name: process_name.into() }
    }
}

impl MetricsSource for ProcessMetrics {
    fn get_metrics(&self, collector: &mut MetricsCollector, _all: bool) {
        let usage = collect();
        let mut record = collector.add_record(("ProcessMetrics", "Resources that this process uses"));
        record.context("process").tag(("ProcessName", "The name of the process"), &self.process_name);
        if let Some(seconds) = usage.cpu_seconds_total {
            let (description, total) = ("User and system CPU time", MetricValue::CounterDouble(seconds));
            let info = scraped_as("process_cpu_seconds_total", total, "CpuTimeMillis", description);
            record.counter(info, (seconds * 1000.0) as u64);
        }
        for (name, scraped, description, figure) in [
            (
                "ResidentMemoryBytes",
                "process_resident_memory_bytes",
                "Memory held in RAM",
                usage.resident_memory_bytes,
            ),
            (
                "VirtualMemoryBytes",
                "process_virtual_memory_bytes",
                "Address space in use",
                usage.virtual_memory_bytes,
            ),
            ("Threads", "process_threads", "Threads in the process", usage.threads),
            ("OpenFileDescriptors", "process_open_fds", "File descriptors in use", usage.open_fds),
            (
                "MaxFileDescriptors",
                "process_max_fds",
                "The limit on file descriptors",
                usage.max_fds.filter(is_a_limit),
            ),
            (
                "StartTimeSeconds",
                "process_start_time_seconds",
                "When the process started, since the epoch",
                usage.start_time_seconds,
            ),
        ] {
            if let Some(figure) = figure {
                record.gauge(scraped_as(scraped, figure.gauge_value(), name, description), figure);
            }
        }
    }
}

/// The name of a figure that `/metrics` shows as `scraped`, with `value`.
fn scraped_as(scraped: &str, value: MetricValue, name: &str, description: &str) -> MetricsInfo {
    let conventional = Some(Metric { info: MetricsInfo::verbatim(scraped, description, None), value });
    MetricsInfo::new(name, description).with_readings(Readings { conventional, ..Readings::default() })
}

/// "Unlimited" arrives as 0 from Linux and the BSDs, and as 2^63 - 1 from macOS.
pub(crate) fn is_a_limit(descriptors: &u64) -> bool {
    (1..i64::MAX.cast_unsigned()).contains(descriptors)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_platforms_unlimited_is_taken_for_a_limit() {
        assert_eq!(
            [0, 1024, (1 << 63) - 1, u64::MAX].map(|it| super::is_a_limit(&it)),
            [false, true, false, false]
        );
    }
}

//! The framework, through its public API.

mod assertions;
mod beans;
mod client_registry;
mod delivery;
mod derive;
mod durations;
mod encoders;
mod facade;
mod families;
mod filters;
mod fractions;
mod hadoops_tools;
mod http;
mod idle_and_stale;
mod jmx_exporter;
mod metrics;
mod properties;
mod recent;
mod rpc_metrics;
mod running;
mod second_instances;
mod sinks;
mod system;
mod system_tags;
mod threads;
mod units;
mod xml;

use std::fs;
use std::path::PathBuf;

use metrics2::{
    Metrics, MetricsCollector, MetricsRecord, MetricsSource, MetricsSystem, MutableCounterLong, MutableRate,
    prometheus,
};
use tempfile::TempDir;

#[derive(Default, Metrics)]
#[metrics(context = "rpc")]
struct Rpc {
    #[metric]
    calls: MutableCounterLong,
    #[metric]
    wait: MutableRate,
}

/// A source written as a closure.
struct Source<F>(F);

fn source<F: Fn(&mut MetricsCollector) + Send + Sync>(collect: F) -> Source<F> {
    Source(collect)
}

impl<F: Fn(&mut MetricsCollector) + Send + Sync> MetricsSource for Source<F> {
    fn get_metrics(&self, collector: &mut MetricsCollector, _all: bool) {
        (self.0)(collector);
    }
}

/// The text of `/metrics`.
fn scrape(system: &MetricsSystem) -> String {
    prometheus::Encoder::new().with_total_suffix().text(&system.snapshot()).to_string()
}

#[track_caller]
fn assert_has_lines(text: &str, lines: &[&str]) {
    for line in lines {
        assert!(text.lines().any(|own| own == *line), "no {line} in:\n{text}");
    }
}

fn metric_names(records: &[MetricsRecord]) -> Vec<&str> {
    records.iter().flat_map(MetricsRecord::metrics).map(|metric| metric.name()).collect()
}

fn record_names(records: &[MetricsRecord]) -> Vec<&str> {
    records.iter().map(MetricsRecord::name).collect()
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let file = self.0.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, contents).unwrap();
        file
    }
}

//! The OTLP sink against a mock on loopback. Requests are decoded by OpenTelemetry's own types.

mod deltas;
mod failures;
mod logs;
mod points;
mod size;
#[cfg(feature = "tls")]
mod tls;
mod variables;

use std::io::{self, Read};
use std::time::Duration;

use metrics2::config::MetricsConfig;
use metrics2::sink::{OtlpSink, OtlpSinkBuilder, SinkOptions};
use metrics2::{Filter, MetricsCollector, MetricsSink, MetricsSource, MetricsSystem};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::{Metric, NumberDataPoint, ResourceMetrics};
use prost::Message;
use support::collector::{Collector, Received};

/// A source written as a closure.
struct Source<F>(F);

impl<F: Fn(&mut MetricsCollector) + Send + Sync> MetricsSource for Source<F> {
    fn get_metrics(&self, collector: &mut MetricsCollector, _all: bool) {
        (self.0)(collector);
    }
}

fn system_of(fill: impl Fn(&mut MetricsCollector) + Send + Sync + 'static) -> MetricsSystem {
    let system = MetricsSystem::new("Service");
    system.set_hostname("h");
    system.register("Source", Source(fill)).unwrap();
    system
}

fn sink_to(collector: &Collector) -> OtlpSinkBuilder {
    OtlpSink::builder().endpoint(collector.url())
}

/// The sink gets a batch only when the test publishes, and not the system's own figures. It retries twice, at once.
fn start(system: &MetricsSystem, sink: impl MetricsSink + 'static) {
    let options = SinkOptions::new()
        .with_period(Duration::MAX)
        .with_retry_count(2)
        .with_retry_delay(Duration::ZERO)
        .with_source_filter(Filter::glob().exclude("MetricsSystem*").unwrap());
    system.add_sink("otlp", sink, options).unwrap();
    assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
}

fn publish(system: &MetricsSystem, collector: &Collector) -> Vec<Received> {
    support::sinks::publish_and_flush(system);
    collector.received()
}

/// Sends one gauge on this thread, with no system.
fn send_one(sink: &mut OtlpSink) -> io::Result<()> {
    let mut collector = MetricsCollector::new();
    collector.add_record("Disk").gauge("Free", 1);
    sink.put_metrics(&collector.records()[0])?;
    sink.flush()
}

fn decoded(request: &Received) -> ResourceMetrics {
    let mut body = request.body.clone();
    if request.head.contains("content-encoding: gzip\r\n") {
        body.clear();
        flate2::read::GzDecoder::new(&*request.body).read_to_end(&mut body).unwrap();
    }
    let [resource] =
        ExportMetricsServiceRequest::decode(&*body).unwrap().resource_metrics.try_into().unwrap();
    resource
}

fn metrics(requests: &[Received]) -> Vec<Metric> {
    requests
        .iter()
        .flat_map(|request| decoded(request).scope_metrics)
        .flat_map(|scope| scope.metrics)
        .collect()
}

fn number_points(metric: &Metric) -> &[NumberDataPoint] {
    match &metric.data {
        Some(Data::Gauge(gauge)) => &gauge.data_points,
        Some(Data::Sum(sum)) => &sum.data_points,
        other => panic!("{other:?}"),
    }
}

fn pairs(attributes: &[KeyValue]) -> Vec<String> {
    let pair = |attribute: &KeyValue| match attribute.value.as_ref().and_then(|it| it.value.as_ref()) {
        Some(any_value::Value::StringValue(text)) => format!("{}={text}", attribute.key),
        other => panic!("{other:?}"),
    };
    attributes.iter().map(pair).collect()
}

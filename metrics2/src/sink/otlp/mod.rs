//! Pushes the series of `/metrics` to an OpenTelemetry collector, as protocol buffers over HTTP.

mod builder;
mod client;
mod given;
mod messages;
mod requests;
#[cfg(feature = "otlp-tls")]
mod tls;

use std::ops::Range;
use std::time::SystemTime;
use std::{fmt, io};

pub use self::builder::OtlpSinkBuilder;
use self::client::Client;
use self::given::OptionSources;
use self::messages::{KeyValue, Resource};
use self::requests::{RequestCursor, Requests, StartTimes};
use super::{Batch, MetricsSink, Retry};
use crate::config::{ConfigError, SinkConfig};
use crate::encode::families::Families;
use crate::encode::prometheus::{Collision, Encoder};
use crate::record::MetricsRecord;

const SERVICE_NAME: &str = "service.name";

/// Pushes metrics by OTLP, OpenTelemetry's protocol, over HTTP. Its class name is `OtlpSink`.
///
/// Names and attributes are those of `/metrics`, and counters have no `_total`. The standard `OTEL_*` variables supply
/// whatever is not set.
///
/// ```
/// use metrics2::sink::{OtlpSink, SinkOptions};
///
/// let system = metrics2::MetricsSystem::new("Scheduler");
/// let sink = OtlpSink::builder().endpoint("http://collector.example.com:4318").build()?;
/// system.add_sink("otlp", sink, SinkOptions::new())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct OtlpSink {
    client: Client,
    attributes: Vec<KeyValue>,
    max_request_bytes: usize,
    encoder: Encoder,
    starts: StartTimes,
    /// The batch that a retry would go on with.
    unfinished: Option<Export>,
    /// From a caller of `put_metrics`, until its `flush`.
    records: Vec<MetricsRecord>,
    logged_collisions: Vec<Collision>,
}

struct Export {
    requests: Requests,
    /// The start of the first request that is still to be sent.
    cursor: RequestCursor,
    /// The first answer that refused a request for good.
    refusal: Option<io::Error>,
}

impl OtlpSink {
    /// A builder with nothing set.
    pub fn builder() -> OtlpSinkBuilder {
        OtlpSinkBuilder::default()
    }

    /// The sink that `config` describes. The environment supplies what that does not set.
    pub(in crate::sink) fn from_config(config: &SinkConfig) -> Result<Self, ConfigError> {
        let mut sink = Self::builder().build_from(&OptionSources::with_environment(Some(config)))?;
        sink.starts.first_batch_is_baseline = config.get_bool("first_batch_is_baseline")?.unwrap_or(false);
        Ok(sink)
    }

    fn new(client: Client, attributes: Vec<KeyValue>, max_request_bytes: usize) -> Self {
        Self {
            client,
            attributes,
            max_request_bytes,
            encoder: Encoder::new().with_total_suffix(),
            starts: StartTimes::default(),
            unfinished: None,
            records: Vec::new(),
            logged_collisions: Vec::new(),
        }
    }

    /// `lifetime` runs from the earliest time at which anything was counted to that of the records.
    fn begin(
        &mut self,
        service: &str,
        lifetime: Range<SystemTime>,
        each_record: impl FnOnce(&mut dyn FnMut(&MetricsRecord)),
    ) -> Export {
        let mut families = Families::new();
        let collisions = self.encoder.add_records(&mut families, each_record);
        if let Some(first) = collisions.iter().find(|it| self.logged_collisions.binary_search(it).is_err()) {
            log::warn!("OTLP: {first}");
        }
        self.logged_collisions = collisions;

        let mut attributes = self.attributes.clone();
        if attributes.iter().all(|attribute| attribute.key != SERVICE_NAME) {
            attributes.push(KeyValue::new(SERVICE_NAME, service));
        }
        let time = self.starts.observe(&families, lifetime);
        let requests = Requests::new(families, Resource { attributes }, time, self.max_request_bytes);
        Export { requests, cursor: RequestCursor::default(), refusal: None }
    }

    /// A request that is refused for good does not hold up the others.
    fn send(&mut self, mut export: Export) -> io::Result<()> {
        while let Some((request, next)) = export.requests.at(export.cursor, &self.starts) {
            match self.client.post(&request) {
                Ok(()) => {}
                Err(refusal) if Retry::of(&refusal) == Some(Retry::Never) => {
                    _ = export.refusal.get_or_insert(refusal)
                }
                Err(error) => {
                    self.unfinished = Some(export);
                    return Err(error);
                }
            }
            export.cursor = next;
        }
        export.refusal.map_or(Ok(()), Err)
    }
}

impl MetricsSink for OtlpSink {
    fn put_batch(&mut self, batch: &Batch<'_>) -> io::Result<()> {
        let export = self.unfinished.take().filter(|_| batch.is_retry()).unwrap_or_else(|| {
            self.begin(batch.snapshot.prefix(), batch.snapshot.lifetime(), |add| {
                _ = batch.try_for_each(|record| {
                    add(record);
                    Ok(())
                });
            })
        });
        self.send(export)
    }

    /// Keeps the record until `flush`. A sink that wraps this one should pass on `put_batch`, which keeps none.
    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        self.records.push(record.clone());
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let records = std::mem::take(&mut self.records);
        let Some(time) = records.iter().map(MetricsRecord::timestamp).max() else { return Ok(()) };
        let export = self.begin("unknown_service", time..time, |add| {
            for record in &records {
                add(record);
            }
        });
        self.send(export)
    }

    fn close(&mut self) -> io::Result<()> {
        self.unfinished = None;
        self.client.disconnect();
        Ok(())
    }
}

impl fmt::Debug for OtlpSink {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("OtlpSink")
            .field("endpoint", &self.client.shown_endpoint())
            .finish_non_exhaustive()
    }
}

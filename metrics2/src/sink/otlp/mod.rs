//! Pushes the series of `/metrics` to an OpenTelemetry collector, as protocol buffers over HTTP.

mod builder;
mod client;
mod given;
mod messages;
mod requests;
#[cfg(feature = "otlp-tls")]
mod tls;
mod totals;

use std::time::{Duration, SystemTime};
use std::{fmt, io};

pub use self::builder::OtlpSinkBuilder;
use self::client::Client;
use self::given::OptionSources;
use self::messages::{KeyValue, Resource};
use self::requests::{RequestCursor, Requests};
use self::totals::Totals;
use super::{BatchInfo, MetricsSink, Retry};
use crate::config::{ConfigError, SinkConfig};
use crate::encode::families::Families;
use crate::encode::prometheus::{Encoder, HadoopNaming};
use crate::record::MetricsRecord;

const SERVICE_NAME: &str = "service.name";

/// Pushes metrics by OTLP, OpenTelemetry's protocol, over HTTP. Its class name is `OtlpSink`.
///
/// Names and attributes are those of `/metrics`, and counters have no `_total`. The standard `OTEL_*` variables supply
/// whatever is not set.
///
/// ```no_run
/// use metrics2::sink::{OtlpSink, SinkOptions};
///
/// let system = metrics2::MetricsSystem::new("Scheduler");
/// let sink = OtlpSink::builder().endpoint("http://collector.example.com:4318").build()?;
/// system.add_sink("otlp", sink, SinkOptions::new())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct OtlpSink(
    /// `None` if the environment turns it off.
    Option<Exporter>,
);

/// What a point of a counter or histogram holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Temporality {
    /// The total since the series began.
    Cumulative,
    /// The rise since the last point that the receiver took.
    Delta,
}

struct SinkSettings {
    attributes: Vec<KeyValue>,
    max_request_bytes: usize,
    temporality: Temporality,
    /// That of the environment.
    period: Option<Duration>,
}

struct Exporter {
    client: Client,
    settings: SinkSettings,
    encoder: Encoder,
    totals: Totals,
    /// The batch that a retry would go on with.
    unfinished: Option<Export>,
    /// Whether this attempt goes on with that batch, and so has no use for its records.
    is_resuming: bool,
    /// The batch whose records are coming in.
    open: Option<OpenBatch>,
}

/// It keeps the numbers of its records, and not the records.
struct OpenBatch {
    /// `None` if the caller has not said more than `put_metrics`.
    info: Option<BatchInfo>,
    naming: HadoopNaming,
    /// The time of the latest record, if there is one.
    time: Option<SystemTime>,
}

impl OpenBatch {
    fn new(encoder: &Encoder, info: Option<BatchInfo>) -> Self {
        Self { info, naming: encoder.begin(Families::new()), time: None }
    }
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
        Self::builder().build_from(&OptionSources::with_environment(Some(config)))
    }

    fn new(client: Client, settings: SinkSettings) -> Self {
        Self(Some(Exporter {
            client,
            encoder: Encoder::new().with_total_suffix(),
            totals: Totals::new(settings.temporality),
            settings,
            unfinished: None,
            is_resuming: false,
            open: None,
        }))
    }
}

impl Exporter {
    fn export(&mut self, batch: OpenBatch) -> Export {
        let (families, _) = self.encoder.finish(batch.naming);
        let (service, lifetime) = match &batch.info {
            // A start at a point's own time says that an earlier process counted its total.
            Some(info) if info.is_baseline() => (info.prefix(), info.time()..info.time()),
            Some(info) => (info.prefix(), info.system_start()..info.time()),
            None => {
                let time = batch.time.unwrap_or(SystemTime::UNIX_EPOCH);
                ("unknown_service", time..time)
            }
        };

        let mut attributes = self.settings.attributes.clone();
        if attributes.iter().all(|attribute| attribute.key != SERVICE_NAME) {
            attributes.push(KeyValue::new(SERVICE_NAME, service));
        }
        let time = self.totals.observe(&families, lifetime, batch.info.as_ref());
        let requests =
            Requests::new(families, Resource { attributes }, time, self.settings.max_request_bytes);
        Export { requests, cursor: RequestCursor::default(), refusal: None }
    }

    /// A request that is refused for good does not hold up the others.
    fn send(&mut self, mut export: Export) -> io::Result<()> {
        while let Some((request, next)) = export.requests.at(export.cursor, &self.totals) {
            match self.client.post(&request) {
                Ok(()) => export.requests.note_taken(export.cursor, next, &mut self.totals),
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

    fn begin(&mut self, batch: &BatchInfo) {
        // An empty batch has no flush, yet a series that it lacked starts anew.
        if let Some(empty) = self.open.take().filter(|last| last.time.is_none() && !batch.is_retry()) {
            self.export(empty);
        }
        self.unfinished.take_if(|_| !batch.is_retry());
        self.open = self.unfinished.is_none().then(|| OpenBatch::new(&self.encoder, Some(batch.clone())));
        self.is_resuming = self.unfinished.is_some();
    }

    fn add(&mut self, record: &MetricsRecord) {
        if !self.is_resuming {
            let batch = self.open.get_or_insert_with(|| OpenBatch::new(&self.encoder, None));
            batch.naming.add(record);
            batch.time = batch.time.max(Some(record.timestamp()));
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let unfinished = self.unfinished.take().filter(|_| self.is_resuming);
        self.is_resuming = false;
        let export = unfinished.or_else(|| self.open.take().map(|batch| self.export(batch)));
        let Some(export) = export else { return Ok(()) };
        let sent = self.send(export);
        self.totals.remember();
        sent
    }
}

impl MetricsSink for OtlpSink {
    fn default_period(&self) -> Option<Duration> {
        self.0.as_ref()?.settings.period
    }

    fn resume(&mut self, memory: Box<dyn crate::sink::SinkMemory>) -> bool {
        self.0.as_mut().is_some_and(|exporter| exporter.totals.resume(memory))
    }

    fn begin(&mut self, batch: &BatchInfo) -> io::Result<()> {
        if let Some(exporter) = &mut self.0 {
            exporter.begin(batch);
        }
        Ok(())
    }

    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        if let Some(exporter) = &mut self.0 {
            exporter.add(record);
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.as_mut().map_or(Ok(()), Exporter::flush)
    }

    fn close(&mut self) -> io::Result<()> {
        if let Some(exporter) = &mut self.0 {
            (exporter.unfinished, exporter.is_resuming) = (None, false);
            exporter.client.disconnect();
        }
        Ok(())
    }
}

impl fmt::Debug for OtlpSink {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("OtlpSink")
            .field("endpoint", &self.0.as_ref().map(|exporter| exporter.client.shown_endpoint()))
            .finish_non_exhaustive()
    }
}

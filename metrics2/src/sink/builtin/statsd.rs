use std::collections::HashMap;
use std::io;

use super::net::{Datagrams, Endpoint};
use super::spelling::{Spelling, is_finite, numbers};
use crate::config::{ConfigError, SinkConfig};
use crate::{MetricValue, MetricsRecord, MetricsSink};

/// The most that one UDP datagram holds.
const MAX_DATAGRAM_BYTES: usize = 65_507;

/// A server drops whatever is not a letter, digit, `_`, `-` or `.` from a name, so `-` has to be the escape.
const VALUE: Spelling = Spelling { escape: '-', kept: "", replaced: &[('.', '_')] };
const NAME: Spelling = Spelling { escape: '-', kept: "._-/[]", replaced: &[(' ', '_')] };
const RECORD: Spelling = Spelling { replaced: &[(' ', '_'), ('.', '-')], ..NAME };

/// These are elsewhere in a name.
const PLACED_TAGS: [&str; 3] = ["Context", "Hostname", "ProcessName"];

/// Sends each metric to StatsD as a datagram: `<host>.<service>.<context>.<record>.<Tag>.<value>….<metric>:<number>|g`.
///
/// A counter is sent as its rise since the last batch (`|c`), and a negative gauge after a 0, so that the server
/// arrives at the true figures. The host and service come from the tags `Hostname` and `ProcessName` if a record has
/// them. In a tag's value `.` becomes `_`, and each byte other than an ASCII letter or digit becomes `-` and two hex
/// digits; an empty value is `-`. Numbers that are not finite are left out.
#[derive(Debug)]
#[must_use]
pub struct StatsDSink {
    server: Datagrams,
    service: Option<String>,
    host: Option<String>,
    skips_host: bool,
    /// Each counter's total as it was last sent, and the number of that batch.
    totals: HashMap<String, (u64, u64)>,
    batch: u64,
}

/// A counter's total is kept for this many batches without it, in case its source has only failed for a while.
const REMEMBERED_BATCHES: u64 = 30;

impl StatsDSink {
    /// A sink for the server at `host` and `port`.
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        let server = Datagrams::new(Endpoint { host: host.into(), port });
        Self { server, service: None, host: None, skips_host: false, totals: HashMap::new(), batch: 0 }
    }

    /// Names the service, for records without a `ProcessName` tag. By default their names have no such part.
    pub fn with_service_name(self, service: impl Into<String>) -> Self {
        Self { service: Some(service.into()), ..self }
    }

    /// Names the host, for records without a `Hostname` tag. A system gives every record one, which
    /// [`set_hostname`](crate::MetricsSystem::set_hostname) changes.
    pub fn with_hostname(self, host: impl Into<String>) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// Leaves the host out of names.
    pub fn without_hostname(self) -> Self {
        Self { skips_host: true, ..self }
    }

    pub(in crate::sink) fn from_config(config: &SinkConfig) -> Result<Self, ConfigError> {
        Ok(Self {
            service: config.get("service.name").map(str::to_owned),
            host: config.get("host.name").map(str::to_owned),
            skips_host: config.get_bool("skip.hostname")?.unwrap_or(false),
            ..Self::new(
                config.require::<String>("server.host", "a host")?,
                config.require("server.port", "a port")?,
            )
        })
    }

    fn prefix_of(&self, record: &MetricsRecord) -> String {
        let host = record.tag("Hostname").or(self.host.as_deref()).filter(|_| !self.skips_host);
        let service = record.tag("ProcessName").or(self.service.as_deref());
        let mut prefix = String::new();
        for segment in [host.and_then(|host| host.split('.').next()), service, Some(record.context())]
            .into_iter()
            .flatten()
        {
            NAME.push_segment(&mut prefix, segment);
        }
        RECORD.push_segment(&mut prefix, record.name());
        for tag in record.tags().iter().filter(|tag| !PLACED_TAGS.contains(&tag.name())) {
            if let Some(value) = tag.value() {
                RECORD.push_segment(&mut prefix, tag.name());
                if value.is_empty() {
                    prefix.push('-');
                }
                VALUE.push_segment(&mut prefix, value);
            }
        }
        prefix
    }

    fn send(&mut self, datagram: &str) -> io::Result<()> {
        if datagram.len() > MAX_DATAGRAM_BYTES {
            log::warn!("a metric is left out: its name is too long for StatsD: {datagram:.80}");
            return Ok(());
        }
        self.server.send(datagram.as_bytes(), None)
    }
}

impl MetricsSink for StatsDSink {
    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        let prefix = self.prefix_of(record);
        for (metric, value) in numbers(record).iter().filter(|(_, value)| is_finite(value)) {
            let mut name = prefix.clone();
            NAME.push(&mut name, metric);
            match *value {
                MetricValue::CounterInt(total) | MetricValue::CounterLong(total) => {
                    // A total that has fallen belongs to a new source under an old name.
                    let rise = self
                        .totals
                        .get(&name)
                        .and_then(|&(sent, _)| total.checked_sub(sent))
                        .unwrap_or(total);
                    self.send(&format!("{name}:{rise}|c"))?;
                    self.totals.insert(name, (total, self.batch));
                }
                // With a sign, a gauge is a change. One datagram keeps the two lines in order.
                _ if value.as_f64().is_some_and(f64::is_sign_negative) => {
                    self.send(&format!("{name}:0|g\n{name}:{value}|g"))?
                }
                _ => self.send(&format!("{name}:{value}|g"))?,
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.totals.retain(|_, (_, sent_in)| self.batch - *sent_in < REMEMBERED_BATCHES);
        self.batch += 1;
        self.server.close();
        Ok(())
    }
}

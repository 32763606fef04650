mod counters;

use std::io;

use self::counters::{Amount, Counters};
use super::net::{Datagrams, Endpoint, Pace};
use super::spelling::{LeftOut, Reason, Spelling, is_finite, numbers};
use crate::config::{ConfigError, SinkConfig};
use crate::record::{MetricValue, MetricsRecord};
use crate::sink::{BatchInfo, MetricsSink, SinkMemory};

/// What an Ethernet frame carries whole, over IPv6 too. A longer line goes in a datagram of its own.
const PACKED_BYTES: usize = 1432;
/// The most that one UDP datagram holds.
const MAX_DATAGRAM_BYTES: usize = 65_507;

/// Linux's default buffer holds about 90 full datagrams, so a server may pause for 90 ms.
const PACE: Pace = Pace::per_second(1000);

/// StatsD reads nothing while it flushes, which takes longer than that. A gauge that is lost then is put right by the
/// next batch, but a rise would be lost for good. So rises go only among this many datagrams in a row, which the
/// buffer holds, and before more of them the sink rests.
const BUFFERED_DATAGRAMS: u32 = 80;
/// The rest, as a number of datagrams at the sink's pace: 0.8 seconds by default.
const REST_DATAGRAMS: u32 = 800;

/// A server drops whatever is not a letter, digit, `_`, `-` or `.` from a name, so `-` has to be the escape.
const VALUE: Spelling = Spelling { escape: '-', kept: "", replaced: &[('.', '_')] };
const NAME: Spelling = Spelling { escape: '-', kept: "._-/[]", replaced: &[(' ', '_')] };
const RECORD: Spelling = Spelling { replaced: &[(' ', '_'), ('.', '-')], ..NAME };

/// These are elsewhere in a name.
const PLACED_TAGS: [&str; 3] = ["Context", "Hostname", "ProcessName"];

/// Sends each metric to StatsD as a line: `<host>.<service>.<context>.<record>.<Tag>.<value>….<metric>:<number>|g`.
///
/// A counter is sent as its rise since the last batch (`|c`), and a negative gauge after a 0, so that the server
/// arrives at the true figures. The host and service come from the tags `Hostname` and `ProcessName` if a record has
/// them. In a tag's value `.` becomes `_`, and each byte other than an ASCII letter or digit becomes `-` and two hex
/// digits; an empty value is `-`. Numbers that are not finite are left out, and logged.
///
/// Lines are packed into datagrams of up to 1,432 bytes, of which it sends 1,000 a second. If the server's port is
/// closed, the batch fails at [`flush`](MetricsSink::flush), and its rises go out with the next one that gets through.
/// In a large batch, rises come last and ten times more slowly, so that a pause of the server loses none.
///
/// With a [`SinkMemory`], a rise is noted as sent just before it is sent, so that no restart sends it twice.
#[derive(Debug)]
#[must_use]
pub struct StatsDSink {
    server: Datagrams,
    service: Option<String>,
    host: Option<String>,
    skips_host: bool,
    counters: Counters,
    memory: Option<Box<dyn SinkMemory>>,
    /// The lines of the next datagram.
    lines: String,
    /// The counters that rise in those lines.
    rises: Vec<(String, Amount)>,
    /// Datagrams since the batch began or the sink rested.
    sent_in_a_row: u32,
    left_out: LeftOut,
}

impl StatsDSink {
    /// A sink for the server at `host` and `port`.
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self {
            server: Datagrams::new(Endpoint { host: host.into(), port }, PACE),
            service: None,
            host: None,
            skips_host: false,
            counters: Counters::default(),
            memory: None,
            lines: String::new(),
            rises: Vec::new(),
            sent_in_a_row: 0,
            left_out: LeftOut::new("StatsD"),
        }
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
        let mut sink = Self {
            service: config.get("service.name").map(str::to_owned),
            host: config.get("host.name").map(str::to_owned),
            skips_host: config.get_bool("skip.hostname")?.unwrap_or(false),
            ..Self::new(
                config.require::<String>("server.host", "a host")?,
                config.require("server.port", "a port")?,
            )
        };
        sink.server.pace = Pace::from_config(config)?.unwrap_or(PACE);
        Ok(sink)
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

    fn push_record(&mut self, record: &MetricsRecord) {
        let prefix = self.prefix_of(record);
        let is_lasting = self.memory.as_ref().is_some_and(|memory| memory.keeps(record.context()));
        for (metric, value) in numbers(record) {
            let mut name = prefix.clone();
            NAME.push(&mut name, &metric);
            if let Some(total) = Amount::of(&value) {
                let rise = self.counters.take_rise(&name, total);
                if is_lasting {
                    self.counters.hold_back(&name, rise);
                    if !rise.is_positive() {
                        self.push_rise(name, rise);
                    }
                // This line may end one datagram and begin the next.
                } else if rise.is_positive() && self.sent_in_a_row >= BUFFERED_DATAGRAMS - 1 {
                    self.counters.give_back(&name, rise);
                } else {
                    self.push_rise(name, rise);
                }
            } else {
                self.push_gauge(&name, &value);
            }
        }
    }

    fn push_gauge(&mut self, name: &str, value: &MetricValue) {
        if !is_finite(value) {
            self.left_out.note(name, Reason::NotFinite);
        } else if value.as_f64().is_some_and(f64::is_sign_negative) {
            // With a sign, a gauge is a change. One datagram keeps the two lines in order.
            self.push(name, &format!("{name}:0|g\n{name}:{value}|g"));
        } else {
            self.push(name, &format!("{name}:{value}|g"));
        }
    }

    fn push_rise(&mut self, name: String, rise: Amount) {
        if self.push(&name, &format!("{name}:{rise}|c")) && rise.is_positive() {
            self.rises.push((name, rise));
        }
    }

    /// False if the metric fits no datagram.
    fn push(&mut self, name: &str, line: &str) -> bool {
        if line.len() > MAX_DATAGRAM_BYTES {
            self.left_out.note(name, Reason::TooLong);
            return false;
        }
        if self.lines.len() + "\n".len() + line.len() > PACKED_BYTES {
            self.send_lines();
        }
        if !self.lines.is_empty() {
            self.lines.push('\n');
        }
        self.lines.push_str(line);
        true
    }

    fn remember(&mut self) -> io::Result<()> {
        self.memory.as_mut().map_or(Ok(()), |memory| memory.store(&self.counters.to_text()))
    }

    fn send_lines(&mut self) {
        if self.lines.is_empty() {
            return;
        }
        if !self.rises.is_empty() && self.sent_in_a_row >= BUFFERED_DATAGRAMS && !self.server.has_failed() {
            self.server.pace.rest(REST_DATAGRAMS);
            self.sent_in_a_row = 0;
        }
        self.sent_in_a_row = self.sent_in_a_row.saturating_add(1);
        if !self.server.send(self.lines.as_bytes(), None) {
            for (name, rise) in &self.rises {
                self.counters.give_back(name, *rise);
            }
        }
        self.lines.clear();
        self.rises.clear();
    }
}

impl MetricsSink for StatsDSink {
    fn resume(&mut self, mut memory: Box<dyn SinkMemory>) -> bool {
        let counters = memory.load().and_then(|text| Counters::from_text(&text));
        self.memory = Some(memory);
        counters.map(|counters| self.counters = counters).is_some()
    }

    fn begin(&mut self, batch: &BatchInfo) -> io::Result<()> {
        self.counters.begin_batch(batch);
        Ok(())
    }

    fn begin_source(&mut self, name: &str) {
        self.counters.begin_source(name);
    }

    /// A failure waits for `flush`, because every counter of the batch must be seen even if none can be sent.
    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        self.push_record(record);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let rises = if self.server.has_failed() { Vec::new() } else { self.counters.take_unsent() };
        let remembered = self.remember();
        for (name, rise) in rises {
            if remembered.is_ok() { self.push_rise(name, rise) } else { self.counters.give_back(&name, rise) }
        }
        self.send_lines();
        self.sent_in_a_row = 0;
        self.counters.end_batch();
        let sent = self.server.end_batch();
        if sent.is_err() {
            // Some rises may have been given back. If this fails too, the next batch stores them.
            _ = self.remember();
        }
        sent.and(remembered)
    }
}

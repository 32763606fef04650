mod config;
mod overwrites;
mod xdr;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::time::Duration;

use self::overwrites::Overwrites;
use self::xdr::GangliaSample;
use super::datagrams::Datagrams;
use super::left_out::{LeftOut, Reason};
use super::net::Endpoint;
use super::pace::Pace;
use super::spelling::{DOTTED_VALUE, Spelling, numbers};
use crate::record::{MetricValue, MetricsRecord, MetricsTag};
use crate::sink::MetricsSink;

/// gmond's buffer: an Ethernet frame, less the IP and UDP headers.
const MAX_DATAGRAM_BYTES: usize = 1472;

/// A metric takes two small datagrams, of which Linux's default buffer holds about 160.
const PACE: Pace = Pace::per_second(10_000);

/// What dense mode remembers for one record name.
const MAX_TAG_SETS: usize = 1000;
const MAX_METRICS_A_SET: usize = 10_000;

/// gmond puts names into XML as they are.
const NAME: Spelling = Spelling { escape: '%', kept: " ._-/:=[]@", replaced: &[] };

/// Sends each metric to Ganglia 3.1 or later, as `<context>.<record>.<metric>`.
///
/// As in Hadoop, tags are not part of a name unless [`with_tags`](Self::with_tags) chooses them. In their values,
/// each byte other than an ASCII letter, digit or one of `._-@` becomes `%` and two hex digits. A metric whose name
/// is too long for a datagram is left out, and logged.
///
/// It sends each server 10,000 datagrams a second, two for each metric. A batch fails at
/// [`flush`](MetricsSink::flush) if every server's port is closed; if only some are, that is logged.
#[derive(Debug)]
#[must_use]
pub struct GangliaSink {
    servers: Vec<GangliaServer>,
    host: Option<String>,
    multicast_ttl: Option<u8>,
    /// By context in lower case.
    tags: HashMap<String, Vec<String>>,
    /// By a metric's whole name.
    metadata: HashMap<String, Metadata>,
    /// What dense mode has seen, by record name and then tags. `None` in sparse mode.
    seen: Option<HashMap<String, HashMap<TagSet, LastValues>>>,
    left_out: LeftOut,
    overwrites: Overwrites,
}

#[derive(Debug)]
struct GangliaServer {
    datagrams: Datagrams,
    /// Whether its present outage has been logged.
    is_known_down: bool,
}

type TagSet = Vec<(String, Option<String>)>;
type LastValues = BTreeMap<String, MetricValue>;

/// How Ganglia is to store a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Slope {
    /// It does not change.
    Zero,
    /// It only rises. The default for counters.
    Positive,
    /// It only falls.
    Negative,
    /// It rises and falls. The default for gauges.
    Both,
}

#[derive(Clone, Debug, Default)]
struct Metadata {
    units: String,
    slope: Option<Slope>,
    tmax: Option<Duration>,
    dmax: Duration,
}

impl GangliaSink {
    /// A sink for the gmond at `host` and `port`.
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self::with_no_server().with_server(host, port)
    }

    fn with_no_server() -> Self {
        let (tags, metadata) = (HashMap::new(), HashMap::new());
        Self {
            servers: Vec::new(),
            host: None,
            multicast_ttl: None,
            tags,
            metadata,
            seen: Some(HashMap::new()),
            left_out: LeftOut::new("Ganglia"),
            overwrites: Overwrites::default(),
        }
    }

    /// Sends to one more gmond.
    pub fn with_server(mut self, host: impl Into<String>, port: u16) -> Self {
        let datagrams = Datagrams::new(Endpoint { host: host.into(), port }, PACE);
        self.servers.push(GangliaServer { datagrams, is_known_down: false });
        self
    }

    /// Sets the host that datagrams name, in place of each record's `Hostname` tag.
    ///
    /// gmond itself takes no notice of it, from Hadoop either: it files a metric under the address that sent it.
    pub fn with_hostname(self, host: impl Into<String>) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// Sets how many hops datagrams to a multicast address may take. The default is 1.
    pub fn with_multicast_ttl(self, hops: u8) -> Self {
        Self { multicast_ttl: Some(hops), ..self }
    }

    /// Sends only what each record has. By default a metric that a record once had is repeated.
    pub fn sparse(self) -> Self {
        Self { seen: None, ..self }
    }

    /// Puts these tags, or with `"*"` all tags, into the names of this context's metrics, as `.<Tag>=<value>`.
    ///
    /// Records that differ only in other tags overwrite each other, which is logged once. `"*"` rules that out.
    pub fn with_tags<S: Into<String>>(mut self, context: &str, tags: impl IntoIterator<Item = S>) -> Self {
        self.tags.insert(context.to_ascii_lowercase(), tags.into_iter().map(Into::into).collect());
        self
    }

    /// Sets the units of the metric with this whole name.
    pub fn with_units(self, metric: &str, units: impl Into<String>) -> Self {
        self.describe(metric, |metadata| metadata.units = units.into())
    }

    /// Sets the slope of the metric with this whole name.
    pub fn with_slope(self, metric: &str, slope: Slope) -> Self {
        self.describe(metric, |metadata| metadata.slope = Some(slope))
    }

    /// Sets the longest time between two values of the metric with this whole name. The default is a minute.
    pub fn with_tmax(self, metric: &str, tmax: Duration) -> Self {
        self.describe(metric, |metadata| metadata.tmax = Some(tmax))
    }

    /// Sets how long Ganglia keeps the metric with this whole name without a new value. The default, 0, is for ever.
    pub fn with_dmax(self, metric: &str, dmax: Duration) -> Self {
        self.describe(metric, |metadata| metadata.dmax = dmax)
    }

    fn describe(mut self, metric: &str, change: impl FnOnce(&mut Metadata)) -> Self {
        change(self.metadata.entry(metric.to_owned()).or_default());
        self
    }

    fn group_of(&self, record: &MetricsRecord) -> String {
        let mut group = String::new();
        NAME.push_segment(&mut group, record.context());
        NAME.push(&mut group, record.name());
        let chosen: &[String] =
            self.tags.get(&record.context().to_ascii_lowercase()).map_or(&[], |tags| tags);
        let is_chosen = |tag: &&MetricsTag| {
            !["Context", "Hostname"].contains(&tag.name())
                && chosen.iter().any(|name| name == "*" || name.eq_ignore_ascii_case(tag.name()))
        };
        for (name, value) in
            record.tags().iter().filter(is_chosen).filter_map(|tag| Some((tag.name(), tag.value()?)))
        {
            group.push('.');
            NAME.push(&mut group, name);
            group.push('=');
            DOTTED_VALUE.push(&mut group, value);
        }
        group
    }

    /// The record's metrics and, in dense mode, those that it had before.
    fn metrics_of(&mut self, record: &MetricsRecord) -> Vec<(String, MetricValue)> {
        let own = numbers(record).into_iter().map(|(name, value)| (name.into_owned(), value));
        let Some(seen) = &mut self.seen else { return own.collect() };
        let tags: TagSet =
            record.tags().iter().map(|tag| (tag.name().to_owned(), tag.value().map(str::to_owned))).collect();
        let sets = seen.entry(record.name().to_owned()).or_default();
        if sets.len() == MAX_TAG_SETS && !sets.contains_key(&tags) {
            return own.collect();
        }
        let metrics = sets.entry(tags).or_default();
        if metrics.len() > MAX_METRICS_A_SET {
            metrics.clear();
        }
        metrics.extend(own);
        metrics.clone().into_iter().collect()
    }
}

impl MetricsSink for GangliaSink {
    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        let (group, plain) = (self.group_of(record), Metadata::default());
        self.overwrites.check(&group, record);
        for (metric, value) in self.metrics_of(record) {
            let mut name = format!("{group}.");
            NAME.push(&mut name, &metric);
            let host = self.host.as_deref().or(record.tag("Hostname")).unwrap_or("localhost");
            let metadata = self.metadata.get(&name).unwrap_or(&plain);
            let pair =
                GangliaSample { host, group: &group, name: &name, value: &value, metadata }.datagrams();
            if pair.iter().any(|datagram| datagram.len() > MAX_DATAGRAM_BYTES) {
                self.left_out.note(&name, Reason::TooLong);
                continue;
            }
            for server in &mut self.servers {
                for datagram in &pair {
                    server.datagrams.send(datagram, self.multicast_ttl);
                }
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.overwrites.end_batch();
        // One server that cannot be reached must not fail the batch for the others.
        let is_delivered = self.servers.iter().any(|server| !server.datagrams.has_failed());
        let mut outcome = Ok(());
        for server in &mut self.servers {
            match server.datagrams.end_batch() {
                Ok(()) => server.is_known_down = false,
                Err(error) if !is_delivered => outcome = outcome.and(Err(error)),
                Err(_) if server.is_known_down => {}
                Err(error) => {
                    server.is_known_down = true;
                    log::warn!("one Ganglia server misses batches until it is back: {error}");
                }
            }
        }
        outcome
    }
}

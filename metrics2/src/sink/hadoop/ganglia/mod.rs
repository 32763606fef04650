//! The sink for Ganglia, and its options.

mod xdr;

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::io;
use std::time::Duration;

use self::xdr::GangliaSample;
use super::net::{Datagrams, Endpoint, Pace};
use super::spelling::{DOTTED_VALUE, LeftOut, Reason, Spelling, numbers};
use crate::config::{ConfigError, SinkConfig};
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
/// Tags are part of a name if [`with_tags`](Self::with_tags) chooses them, or if the record would otherwise overwrite
/// an earlier one. In their values, each byte other than an ASCII letter, digit or one of `._-@` becomes `%` and two hex digits. A metric whose name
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
    owners: GroupOwners,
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
            owners: GroupOwners::default(),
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

    /// The start of the names of the record's metrics.
    fn group_of(&mut self, record: &MetricsRecord) -> String {
        let group = self.spell_group(record, false);
        if self.owners.may_use(&group, record) { group } else { self.spell_group(record, true) }
    }

    fn spell_group(&self, record: &MetricsRecord, has_all_tags: bool) -> String {
        let mut group = String::new();
        NAME.push_segment(&mut group, record.context());
        NAME.push(&mut group, record.name());
        let chosen: &[String] =
            self.tags.get(&record.context().to_ascii_lowercase()).map_or(&[], |tags| tags);
        let is_chosen = |tag: &&MetricsTag| {
            !["Context", "Hostname"].contains(&tag.name())
                && (has_all_tags
                    || chosen.iter().any(|name| name == "*" || name.eq_ignore_ascii_case(tag.name())))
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
        self.owners.end_batch();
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

const DEFAULT_PORT: u16 = 8649;

type Describe = fn(GangliaSink, &str, &str) -> Option<GangliaSink>;

/// The options that are lists of `<metric>=<value>`, each with what its values must be.
const DESCRIPTIONS: [(&str, &str, Describe); 4] = [
    ("units", "units", |sink, metric, units| Some(sink.with_units(metric, units))),
    ("slope", "zero, positive, negative or both", |sink, metric, text| {
        Some(sink.with_slope(metric, slope(text)?))
    }),
    ("tmax", "seconds", |sink, metric, text| {
        Some(sink.with_tmax(metric, Duration::from_secs(text.parse().ok()?)))
    }),
    ("dmax", "seconds", |sink, metric, text| {
        Some(sink.with_dmax(metric, Duration::from_secs(text.parse().ok()?)))
    }),
];

impl GangliaSink {
    pub(in crate::sink) fn from_config(config: &SinkConfig) -> Result<Self, ConfigError> {
        let mut sink = Self::with_no_server();
        for server in config.get_list("servers").iter().flat_map(|item| item.split_whitespace()) {
            let refuse =
                || config.invalid("servers", format!("expected host or host:port, found {server:?}"));
            let (host, port) = host_and_port(server).ok_or_else(refuse)?;
            sink = sink.with_server(host, port);
        }
        if sink.servers.is_empty() {
            sink = sink.with_server("localhost", DEFAULT_PORT);
        }
        if let Some(pace) = Pace::from_config(config)? {
            for server in &mut sink.servers {
                server.datagrams.pace = pace;
            }
        }
        sink.host = config.get("slave.host.name").map(str::to_owned);
        if config.get_bool("multicast")? == Some(true) {
            sink.multicast_ttl = config.parse("multicast.ttl", "a number of hops up to 255")?;
        }
        if config.get_bool("supportsparse")? == Some(true) {
            sink = sink.sparse();
        }
        for (option, context) in
            config.keys().filter_map(|key| Some((key, key.strip_prefix("tagsforprefix.")?)))
        {
            sink = sink.with_tags(context, config.get_list(option));
        }
        for (option, expected, describe) in DESCRIPTIONS {
            for item in config.get_list(option) {
                // From the right, since a name with a tag in it holds `=` too.
                let described = item
                    .rsplit_once('=')
                    .and_then(|(metric, value)| describe(sink, metric.trim(), value.trim()));
                sink = described.ok_or_else(|| {
                    config.invalid(option, format!("expected <metric>=<{expected}>, found {item:?}"))
                })?;
            }
        }
        Ok(sink)
    }
}

/// `host`, `host:port`, `[v6]` or `[v6]:port`.
fn host_and_port(server: &str) -> Option<(&str, u16)> {
    let (host, port) = match server.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port.parse().ok()?),
        _ => (server, DEFAULT_PORT),
    };
    (!host.is_empty()).then(|| (host.trim_matches(['[', ']']), port))
}

fn slope(text: &str) -> Option<Slope> {
    match text.to_ascii_lowercase().as_str() {
        "zero" => Some(Slope::Zero),
        "positive" => Some(Slope::Positive),
        "negative" => Some(Slope::Negative),
        "both" => Some(Slope::Both),
        _ => None,
    }
}

/// Gives each group to the first record that has it, so that one with other tags does not overwrite its metrics.
#[derive(Debug, Default)]
struct GroupOwners {
    /// By a hash of the group.
    owners: HashMap<u64, GroupOwner>,
    hasher: RandomState,
}

#[derive(Debug)]
struct GroupOwner {
    /// A hash of its tags.
    tags: u64,
    /// Whether another record of this batch has asked. It then keeps the group, so that no series changes its name.
    is_contested: bool,
}

impl GroupOwners {
    fn may_use(&mut self, group: &str, record: &MetricsRecord) -> bool {
        let mut hasher = self.hasher.build_hasher();
        for tag in record.tags().iter().filter(|tag| tag.name() != "Hostname") {
            (tag.name(), tag.value()).hash(&mut hasher);
        }
        let tags = hasher.finish();
        let owner = self
            .owners
            .entry(self.hasher.hash_one(group))
            .or_insert(GroupOwner { tags, is_contested: false });
        owner.is_contested |= owner.tags != tags;
        owner.tags == tags
    }

    fn end_batch(&mut self) {
        self.owners.retain(|_, owner| std::mem::take(&mut owner.is_contested));
    }
}

//! A Ganglia sink from Hadoop's options.

use std::time::Duration;

use super::{GangliaSink, Pace, Slope};
use crate::config::{ConfigError, SinkConfig};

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

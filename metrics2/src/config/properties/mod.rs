//! `hadoop-metrics2.properties`.

#[cfg(feature = "config-files")]
mod file;
mod filters;
mod sink;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

pub(crate) use self::filters::SourceFilters;
use self::sink::ScopedOptions;
pub use self::sink::SinkConfig;
use super::error::{ConfigError, FileLine};

pub(crate) const DEFAULT_PERIOD: Duration = Duration::from_secs(10);

/// The settings of a running system: its sinks, periods and filters, under the keys of `hadoop-metrics2.properties`.
///
/// Each key holds a list. Keys match without regard to case.
///
/// ```
/// let mut config = metrics2::config::MetricsConfig::new();
/// config.set("*.sink.graphite.class", ["org.apache.hadoop.metrics2.sink.GraphiteSink"]);
/// config.set("namenode.sink.graphite.server_port", ["2003"]);
///
/// let sink = config.sinks("NameNode").next().unwrap();
/// assert_eq!((sink.name(), sink.get("server_port")), ("graphite", Some("2003")));
/// assert_eq!(config.sinks("DataNode").count(), 0);
/// ```
#[derive(Clone, Debug, Default)]
pub struct MetricsConfig {
    /// By key in lower case.
    settings: BTreeMap<String, PropertiesEntry>,
}

#[derive(Clone, Debug)]
struct PropertiesEntry {
    /// As it was first written.
    key: String,
    items: Vec<String>,
    /// `None` if it was set in code.
    place: Option<FileLine>,
    /// A line of it that has a `#` without a backslash.
    comment: Option<FileLine>,
}

const COMMENT_IN_VALUE: &str =
    "the `#` and what follows it are part of the value; put a comment on a line of its own, or write `\\#`";

impl PropertiesEntry {
    fn picks_records(&self) -> bool {
        let key = self.key.to_ascii_lowercase();
        key.ends_with(".context") || key.contains(".filter.")
    }
}

impl MetricsConfig {
    /// No sinks, no filters, and a period of 10 seconds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the items of `key`. They are taken as they are: no comma splits them, and they have no variables.
    pub fn set<S: Into<String>>(&mut self, key: &str, items: impl IntoIterator<Item = S>) {
        let setting = PropertiesEntry {
            key: key.to_owned(),
            items: items.into_iter().map(Into::into).collect(),
            place: None,
            comment: None,
        };
        self.settings.insert(key.to_ascii_lowercase(), setting);
    }

    /// The items of exactly this key, with no fallback.
    pub fn get(&self, key: &str) -> Option<&[String]> {
        self.settings.get(&key.to_ascii_lowercase()).map(|setting| &setting.items[..])
    }

    /// Every key, as it was written.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.settings.values().map(|setting| setting.key.as_str())
    }

    /// The sinks that `prefix` has: those that some key `<prefix>.sink.<name>.<option>` names.
    pub fn sinks(&self, prefix: &str) -> impl Iterator<Item = SinkConfig> {
        let mut names = Vec::new();
        for (rest, _) in self.below(&format!("{prefix}.sink.")) {
            if let Some((name, _)) = rest.split_once('.')
                && name != "*"
            {
                names.push(name);
            }
        }
        names.dedup_by(|next, last| next.eq_ignore_ascii_case(last));
        names.into_iter().map(move |name| self.sink(prefix, name))
    }

    /// The options for the sink `name`, which need not be among [`sinks`](Self::sinks).
    pub fn sink(&self, prefix: &str, name: &str) -> SinkConfig {
        SinkConfig::new(self, prefix, name)
    }

    /// How often a system with this prefix publishes while it has no sink.
    ///
    /// # Errors
    ///
    /// If `period` or `periodMillis` is not a whole number above 0.
    pub fn period(&self, prefix: &str) -> Result<Duration, ConfigError> {
        ScopedOptions::new(self, &[format!("{prefix}."), "*.".to_owned()], |option| {
            option.starts_with("period")
        })
        .tick()
    }

    /// The contexts and patterns for `prefix` that seem to end in a comment, and so match nothing.
    pub(crate) fn commented_filters(&self, prefix: &str) -> impl Iterator<Item = ConfigError> {
        let settings = self.below(&format!("{prefix}.")).chain(self.below("*.")).map(|(_, setting)| setting);
        settings.filter(|setting| setting.picks_records()).filter_map(|setting| {
            Some(setting.comment.as_ref()?.error(COMMENT_IN_VALUE).for_key(&setting.key))
        })
    }

    /// Each setting whose key starts with `start`, with the rest of its key as written.
    fn below(&self, start: &str) -> impl Iterator<Item = (&str, &PropertiesEntry)> + use<'_> {
        let (start, length) = (start.to_ascii_lowercase(), start.len());
        let found = self.settings.range(start.clone()..).take_while(move |(key, _)| key.starts_with(&start));
        found.map(move |(_, setting)| (&setting.key[length..], setting))
    }
}

/// The text of a properties file, with its variables replaced. The option `headers` holds keys, so its value is hidden.
impl fmt::Display for MetricsConfig {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (lowered, PropertiesEntry { key, items, .. }) in &self.settings {
            let items: Vec<String> = items.iter().map(|item| escaped(item, ",#")).collect();
            let value = if lowered.ends_with(".headers") { "<hidden>".to_owned() } else { items.join(",") };
            writeln!(formatter, "{}={value}", escaped(key, "=:#! "))?;
        }
        Ok(())
    }
}

fn escaped(text: &str, special: &str) -> String {
    let escape = |letter: char| match letter {
        _ if letter == '\\' || special.contains(letter) => format!("\\{letter}"),
        _ if letter.is_control() => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.into(),
    };
    text.chars().map(escape).collect()
}

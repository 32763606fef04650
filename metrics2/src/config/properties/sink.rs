//! A sink's options, and the order of the keys that can set them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use super::{DEFAULT_PERIOD, MetricsConfig, PropertiesEntry};
use crate::config::error::invalid;
use crate::config::{ConfigError, parse_bool};

/// One sink's options in a [`MetricsConfig`].
///
/// For the prefix `p` and the sink `s`, the option `k` is the first that is set of `p.sink.s.k`, `*.sink.s.k`,
/// `p.*.s.k`, `*.s.k`, `p.sink.*.k`, `*.sink.*.k`, `p.*.k` and `*.k`. An empty value ends the search, and counts as
/// not set.
#[derive(Clone, Debug)]
pub struct SinkConfig {
    name: String,
    scope: ScopedOptions,
}

impl SinkConfig {
    pub(super) fn new(config: &MetricsConfig, prefix: &str, name: &str) -> Self {
        let starts = [
            format!("{prefix}.sink.{name}."),
            format!("*.sink.{name}."),
            format!("{prefix}.*.{name}."),
            format!("*.{name}."),
            format!("{prefix}.sink.*."),
            "*.sink.*.".to_owned(),
        ];
        let mut scope = ScopedOptions::new(config, &starts, |_| true);
        // Under these two, `sink.` starts another sink's keys, and a source filter's patterns are the system's.
        let is_wanted = |option: &str| {
            !["sink.", "source.filter.include", "source.filter.exclude"]
                .iter()
                .any(|start| option.starts_with(start))
        };
        scope.fall_back_on(config, &[format!("{prefix}.*."), "*.".to_owned()], is_wanted);
        Self { name: name.to_owned(), scope }
    }

    /// The sink's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Every option that is set, in lower case.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.scope.options.keys().map(String::as_str)
    }

    /// The first item of an option.
    pub fn get(&self, option: &str) -> Option<&str> {
        self.scope.get(option)
    }

    /// Every item of an option; none if it is not set.
    pub fn get_list(&self, option: &str) -> &[String] {
        self.scope.list(option)
    }

    /// An option as `true` or `false`, in any case.
    ///
    /// # Errors
    ///
    /// If it is anything else.
    pub fn get_bool(&self, option: &str) -> Result<Option<bool>, ConfigError> {
        self.scope.read(option, "true or false", parse_bool)
    }

    /// An option of any type that can be parsed. `expected` describes the type in the error, as in `"a port"`.
    ///
    /// # Errors
    ///
    /// If it does not parse.
    pub fn parse<T: FromStr>(&self, option: &str, expected: &str) -> Result<Option<T>, ConfigError> {
        self.scope.parse(option, expected)
    }

    /// As [`parse`](Self::parse), for an option that must be set.
    ///
    /// # Errors
    ///
    /// If it is not set, or does not parse.
    pub fn require<T: FromStr>(&self, option: &str, expected: &str) -> Result<T, ConfigError> {
        self.parse(option, expected)?
            .ok_or_else(|| self.invalid(option, format!("expected {expected}, but it is not set")))
    }

    /// An error for an option that the sink cannot use. It names the key, and the file and line that set it.
    pub fn invalid(&self, option: &str, cause: impl Into<String>) -> ConfigError {
        self.scope.invalid(option, cause)
    }

    /// The options that are set for this sink and prefix alone.
    pub(crate) fn own_keys(&self) -> impl Iterator<Item = &str> {
        self.scope.own().map(|(option, _)| option.as_str())
    }

    pub(crate) fn scope(&self) -> &ScopedOptions {
        &self.scope
    }

    /// Whether both would make the same sink.
    pub(crate) fn has_same_values(&self, other: &Self) -> bool {
        self.keys().eq(other.keys())
            && self.keys().all(|option| self.get_list(option) == other.get_list(option))
    }
}

/// The options of one sink or source, gathered from the keys that can set them.
#[derive(Clone, Debug)]
pub(crate) struct ScopedOptions {
    /// How the key of an option that is not set would start.
    start: String,
    /// By option in lower case.
    pub(super) options: BTreeMap<String, PropertiesEntry>,
}

impl ScopedOptions {
    /// Each wanted option, from the first of `starts` under which it is set.
    pub(super) fn new(config: &MetricsConfig, starts: &[String], is_wanted: impl Fn(&str) -> bool) -> Self {
        let mut scope = Self { start: starts[0].to_ascii_lowercase(), options: BTreeMap::new() };
        scope.fall_back_on(config, starts, is_wanted);
        scope
    }

    pub(super) fn fall_back_on(
        &mut self,
        config: &MetricsConfig,
        starts: &[String],
        is_wanted: impl Fn(&str) -> bool,
    ) {
        for (option, setting) in starts.iter().flat_map(|start| config.below(start)) {
            let option = option.to_ascii_lowercase();
            if is_wanted(&option) {
                self.options.entry(option).or_insert_with(|| setting.clone());
            }
        }
    }

    /// The options that are set under the first of the starts, and so for this scope alone.
    pub(super) fn own(&self) -> impl Iterator<Item = (&String, &PropertiesEntry)> {
        self.options.iter().filter(|(_, setting)| setting.key.to_ascii_lowercase().starts_with(&self.start))
    }

    pub(super) fn list(&self, option: &str) -> &[String] {
        self.options.get(&option.to_ascii_lowercase()).map_or(&[], |setting| &setting.items)
    }

    pub(crate) fn get(&self, option: &str) -> Option<&str> {
        self.list(option).first().map(String::as_str).filter(|first| !first.is_empty())
    }

    pub(crate) fn read<T>(
        &self,
        option: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, ConfigError> {
        let refuse = |text: &str| self.invalid(option, format!("expected {expected}, found {text:?}"));
        self.get(option).map(|text| parse(text).ok_or_else(|| refuse(text))).transpose()
    }

    pub(crate) fn parse<T: FromStr>(&self, option: &str, expected: &str) -> Result<Option<T>, ConfigError> {
        self.read(option, expected, |text| text.parse().ok())
    }

    pub(crate) fn seconds(&self, option: &str) -> Result<Option<Duration>, ConfigError> {
        let seconds: Option<NonZeroU32> = self.parse(option, "whole seconds above 0")?;
        Ok(seconds.map(|seconds| Duration::from_secs(seconds.get().into())))
    }

    /// What the timer must keep to: `periodMillis`, else `period`.
    pub(crate) fn tick(&self) -> Result<Duration, ConfigError> {
        let period = self.seconds("period")?.unwrap_or(DEFAULT_PERIOD);
        let millis: Option<NonZeroU32> = self.parse("periodMillis", "whole milliseconds above 0")?;
        Ok(millis.map_or(period, |millis| Duration::from_millis(millis.get().into())))
    }

    /// `; file:line: key` for each option that picks records.
    pub(crate) fn filter_lines(&self) -> String {
        let line = |setting: &PropertiesEntry| match &setting.place {
            Some(place) => format!("; {}:{}: {}", place.file.display(), place.line, setting.key),
            None => format!("; {}", setting.key),
        };
        self.options.values().filter(|setting| setting.picks_records()).map(line).collect()
    }

    pub(super) fn invalid(&self, option: &str, cause: impl Into<String>) -> ConfigError {
        match self.options.get(&option.to_ascii_lowercase()) {
            Some(setting) => invalid(setting.place.as_ref(), &setting.key, cause),
            None => {
                let place = self.own().find_map(|(_, setting)| setting.place.as_ref());
                invalid(place, &format!("{}{option}", self.start), cause)
            }
        }
    }
}

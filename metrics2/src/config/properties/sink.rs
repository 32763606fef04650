use std::str::FromStr;

use super::MetricsConfig;
use super::scope::ScopedOptions;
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

//! The options of one sink or source, gathered from the keys that can set them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use super::{DEFAULT_PERIOD, MetricsConfig, PropertiesEntry};
use crate::config::error::{ConfigError, invalid};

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

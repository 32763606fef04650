//! Filters, from their options.

use std::collections::BTreeMap;

use super::MetricsConfig;
use super::sink::ScopedOptions;
use crate::config::{ConfigError, Filter, RecordFilters};
use crate::error::Error;

type AddName = fn(Filter, &str) -> Result<Filter, Error>;
type AddTag = fn(Filter, &str, &str) -> Result<Filter, Error>;

/// The filters that belong to the system and not to one sink.
#[derive(Debug, Default)]
pub(crate) struct SourceFilters {
    /// Which sources go to any sink.
    pub(crate) sampled: Option<Filter>,
    /// By source name in lower case.
    named: BTreeMap<String, RecordFilters>,
    others: RecordFilters,
}

impl SourceFilters {
    /// A filter that cannot be read is left out, and added to `problems`.
    pub(crate) fn new(config: &MetricsConfig, prefix: &str, problems: &mut Vec<ConfigError>) -> Self {
        let both = |rest: &str| [format!("{prefix}.{rest}"), format!("*.{rest}")];
        let everywhere = [format!("{prefix}.*."), "*.".to_owned()];
        let sampled = ScopedOptions::new(config, &everywhere, |option| option.starts_with("source.filter."));
        let sampled = sampled.filter("source").unwrap_or_else(|problem| {
            problems.push(problem);
            None
        });

        let mut read = |starts: &[String]| {
            let is_filter =
                |option: &str| option.starts_with("record.filter.") || option.starts_with("metric.filter.");
            let mut scope = ScopedOptions::new(config, starts, is_filter);
            scope.fall_back_on(config, &everywhere, |option| option.ends_with(".filter.class"));
            scope.record_filters().unwrap_or_else(|problem| {
                problems.push(problem);
                RecordFilters::default()
            })
        };
        let mut named = BTreeMap::new();
        for (rest, _) in both("source.").iter().flat_map(|start| config.below(start)) {
            let rest = rest.to_ascii_lowercase();
            let name =
                [".record.filter.", ".metric.filter."].iter().find_map(|kind| Some(rest.split_once(kind)?.0));
            if let Some(name) = name.filter(|&name| name != "*" && !named.contains_key(name)) {
                named.insert(
                    name.to_owned(),
                    read(&[both(&format!("source.{name}.")), both("source.*.")].concat()),
                );
            }
        }
        Self { others: read(&[both("source."), both("source.*.")].concat()), sampled, named }
    }

    pub(crate) fn filters_records(&self) -> bool {
        !self.named.is_empty() || !self.others.is_empty()
    }

    pub(crate) fn of(&self, source: &str) -> &RecordFilters {
        self.named.get(&source.to_ascii_lowercase()).unwrap_or(&self.others)
    }
}

impl ScopedOptions {
    pub(crate) fn record_filters(&self) -> Result<RecordFilters, ConfigError> {
        Ok(RecordFilters { record: self.filter("record")?, metric: self.filter("metric")? })
    }

    /// The filter `<kind>.filter.*`, if it has any pattern.
    pub(crate) fn filter(&self, kind: &str) -> Result<Option<Filter>, ConfigError> {
        let option = |last: &str| format!("{kind}.filter.{last}");
        let lasts = ["include", "exclude", "include.tags", "exclude.tags"];
        if lasts.iter().all(|last| patterns(self.list(&option(last))).is_empty()) {
            return Ok(None);
        }
        let mut filter = self.empty_filter(&option("class"))?;
        let adders: [(&str, AddName, AddTag); 2] = [
            ("include", Filter::include, Filter::include_tag),
            ("exclude", Filter::exclude, Filter::exclude_tag),
        ];
        for (verb, add_name, add_tag) in adders {
            let (names, tags) = (option(verb), option(&format!("{verb}.tags")));
            for pattern in patterns(self.list(&names)) {
                filter =
                    add_name(filter, &pattern).map_err(|error| self.invalid(&names, error.to_string()))?;
            }
            for item in patterns(self.list(&tags)) {
                let (tag, pattern) = item
                    .split_once(':')
                    .ok_or_else(|| self.invalid(&tags, format!("expected Tag:pattern, found {item:?}")))?;
                filter = add_tag(filter, tag.trim(), pattern.trim())
                    .map_err(|error| self.invalid(&tags, error.to_string()))?;
            }
        }
        Ok(Some(filter))
    }

    fn empty_filter(&self, option: &str) -> Result<Filter, ConfigError> {
        let class = self.get(option).unwrap_or("GlobFilter");
        match class.to_ascii_lowercase().trim_start_matches("org.apache.hadoop.metrics2.filter.") {
            "globfilter" => Ok(Filter::glob()),
            #[cfg(feature = "regex")]
            "regexfilter" => Ok(Filter::regex()),
            #[cfg(not(feature = "regex"))]
            "regexfilter" => Err(self.invalid(option, "RegexFilter needs the `regex` feature of metrics2")),
            _ => Err(self.invalid(
                option,
                format!("unknown class {class:?}; the known ones are GlobFilter, RegexFilter"),
            )),
        }
    }
}

/// The items of a list, joined again where a comma stood within braces or brackets, as in `{a,b}`.
fn patterns(items: &[String]) -> Vec<String> {
    let (mut patterns, mut open): (Vec<String>, usize) = (Vec::new(), 0);
    for item in items {
        match patterns.last_mut() {
            Some(last) if open > 0 => last.extend([",", item]),
            _ if item.is_empty() => {}
            _ => patterns.push(item.clone()),
        }
        let mut letters = item.chars();
        while let Some(letter) = letters.next() {
            match letter {
                '\\' => _ = letters.next(),
                '{' | '[' => open += 1,
                '}' | ']' => open = open.saturating_sub(1),
                _ => {}
            }
        }
    }
    patterns
}

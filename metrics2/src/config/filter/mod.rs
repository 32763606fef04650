//! Chooses sources, records and metrics by name and by tag.

mod pattern;

use std::borrow::Cow;

use self::pattern::{FilterPattern, Syntax};
use crate::error::Error;
use crate::record::{MetricsRecord, MetricsTag};

/// Accepts or rejects names and tags, by Hadoop's rule.
///
/// An include that matches accepts; else an exclude that matches rejects; else the answer is to accept, unless there
/// are includes and no excludes. Patterns match the whole text, and case counts.
///
/// ```
/// let filter = metrics2::Filter::glob().include("Apps{Running,Pending}")?.exclude("Apps*")?;
/// assert!(filter.accepts("AppsRunning") && filter.accepts("AllocatedMB"));
/// assert!(!filter.accepts("AppsKilled"));
/// # Ok::<(), metrics2::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Filter {
    syntax: Syntax,
    names: Rules<FilterPattern>,
    tags: Rules<(String, FilterPattern)>,
}

#[derive(Clone, Debug)]
struct Rules<R> {
    include: Vec<R>,
    exclude: Vec<R>,
}

impl Filter {
    /// A filter that accepts everything so far, and whose patterns are globs: `*`, `?`, `[a-c]`, `[!a]`, `{a,b}`.
    pub fn glob() -> Self {
        Self::default()
    }

    /// A filter that accepts everything so far, and whose patterns are regular expressions without look-around.
    #[cfg(feature = "regex")]
    pub fn regex() -> Self {
        Self { syntax: Syntax::Regex, ..Self::default() }
    }

    /// Adds a pattern for names to accept.
    ///
    /// # Errors
    ///
    /// If the pattern is malformed, or longer than 4,096 bytes. The same goes for the three calls below.
    pub fn include(mut self, pattern: &str) -> Result<Self, Error> {
        self.names.include.push(self.syntax.compile(pattern)?);
        Ok(self)
    }

    /// Adds a pattern for names to reject.
    ///
    /// # Errors
    ///
    /// As [`include`](Self::include).
    pub fn exclude(mut self, pattern: &str) -> Result<Self, Error> {
        self.names.exclude.push(self.syntax.compile(pattern)?);
        Ok(self)
    }

    /// Adds a pattern for the values of `tag` whose records to accept. An unset tag matches nothing.
    ///
    /// # Errors
    ///
    /// As [`include`](Self::include).
    pub fn include_tag(mut self, tag: &str, pattern: &str) -> Result<Self, Error> {
        self.tags.include.push((tag.to_owned(), self.syntax.compile(pattern)?));
        Ok(self)
    }

    /// Adds a pattern for the values of `tag` whose records to reject.
    ///
    /// # Errors
    ///
    /// As [`include`](Self::include).
    pub fn exclude_tag(mut self, tag: &str, pattern: &str) -> Result<Self, Error> {
        self.tags.exclude.push((tag.to_owned(), self.syntax.compile(pattern)?));
        Ok(self)
    }

    /// Whether a source, record or metric of this name passes.
    pub fn accepts(&self, name: &str) -> bool {
        self.names.accept(|pattern| pattern.matches(name))
    }

    /// Whether a record passes, on both its name and its tags.
    pub fn accepts_record(&self, record: &MetricsRecord) -> bool {
        let matches = |(name, pattern): &(String, FilterPattern)| {
            let values = record.tags().iter().filter(|tag| tag.name() == name);
            values.filter_map(MetricsTag::value).any(|value| pattern.matches(value))
        };
        self.accepts(record.name()) && self.tags.accept(matches)
    }

    /// False if every name that begins with `start` is rejected.
    pub(crate) fn may_accept_start(&self, start: &str) -> bool {
        self.names.include.iter().any(|pattern| pattern.may_match_start(start))
            || self.names.accept(|pattern| pattern.matches_all_that_start(start))
    }

    /// False if every record with this tag is rejected, whatever its other tags are.
    pub(crate) fn may_accept_tag(&self, tag: &str, value: &str) -> bool {
        let may_be_included = self.tags.include.iter().any(|(name, _)| name != tag);
        may_be_included || self.tags.accept(|(name, pattern)| name == tag && pattern.matches(value))
    }
}

impl<R> Rules<R> {
    fn accept(&self, matches: impl Fn(&R) -> bool) -> bool {
        let rejects_others = !self.include.is_empty() && self.exclude.is_empty();
        self.include.iter().any(&matches) || !(rejects_others || self.exclude.iter().any(&matches))
    }
}

impl<R> Default for Rules<R> {
    fn default() -> Self {
        Self { include: Vec::new(), exclude: Vec::new() }
    }
}

/// The two filters that apply within a source.
#[derive(Clone, Debug, Default)]
pub(crate) struct RecordFilters {
    pub(crate) record: Option<Filter>,
    pub(crate) metric: Option<Filter>,
}

impl RecordFilters {
    /// What is left of a record. One that loses all its metrics is still there.
    pub(crate) fn apply<'a>(&self, record: &'a MetricsRecord) -> Option<Cow<'a, MetricsRecord>> {
        let mut kept = Cow::Borrowed(record);
        if self.record.as_ref().is_some_and(|filter| !filter.accepts_record(record)) {
            return None;
        }
        if let Some(filter) = &self.metric {
            kept.to_mut().metrics.retain(|metric| filter.accepts(metric.name()));
        }
        Some(kept)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.record.is_none() && self.metric.is_none()
    }

    /// These, with `other` for whichever is not set.
    pub(crate) fn or(self, other: Self) -> Self {
        Self { record: self.record.or(other.record), metric: self.metric.or(other.metric) }
    }
}

//! Chooses sources, records and metrics by name and by tag.

use std::borrow::Cow;
use std::iter::Peekable;
use std::str::Chars;

use super::glob::{Glob, MAX_PATTERN_BYTES, Token};
use crate::error::Error;
use crate::record::{Metric, MetricsCollector, MetricsRecord, MetricsTag, Predicate};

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
    pub(crate) fn accepts_record(&self, record: &MetricsRecord) -> bool {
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

impl MetricsCollector {
    /// Drops each further record whose name or tags `filter` rejects, with all that is added to it.
    #[must_use]
    pub fn with_record_filter(mut self, filter: Filter) -> Self {
        self.record_filter = Some(Predicate(Box::new(move |record| filter.accepts_record(record))));
        self
    }

    /// Drops each further metric whose name `filter` rejects. A tag of that name stays.
    #[must_use]
    pub fn with_metric_filter(mut self, filter: Filter) -> Self {
        self.metric_filter = Some(Predicate(Box::new(move |metric: &Metric| filter.accepts(metric.name()))));
        self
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

/// Braces are spelled out into one glob for each choice.
const MAX_CHOICES: usize = 256;
const MAX_BRACE_DEPTH: usize = 16;

/// The two syntaxes of a filter's patterns. Globs need no regex engine.
#[derive(Clone, Copy, Debug, Default)]
enum Syntax {
    #[default]
    Glob,
    #[cfg(feature = "regex")]
    Regex,
}

#[derive(Clone, Debug)]
enum FilterPattern {
    Globs(Vec<Glob>),
    #[cfg(feature = "regex")]
    Regex(regex::Regex),
}

type Choices = Vec<Vec<Token>>;
type Letters<'a> = Peekable<Chars<'a>>;

impl Syntax {
    fn compile(self, pattern: &str) -> Result<FilterPattern, Error> {
        let compiled = match self {
            _ if pattern.len() > MAX_PATTERN_BYTES => {
                Err(format!("is longer than {MAX_PATTERN_BYTES} bytes"))
            }
            Self::Glob => sequence(&mut pattern.chars().peekable(), 0)
                .map(|choices| FilterPattern::Globs(choices.into_iter().map(Glob::new).collect())),
            #[cfg(feature = "regex")]
            Self::Regex => anchored(pattern).map(FilterPattern::Regex).map_err(|error| {
                // The last line of the message is the cause; those before it draw the pattern.
                format!("is no regular expression: {}", error.to_string().lines().last().unwrap_or_default())
            }),
        };
        compiled
            .map_err(|reason| Error::InvalidPattern { pattern: pattern.chars().take(80).collect(), reason })
    }
}

impl FilterPattern {
    /// False if it matches no text that begins with `start`.
    fn may_match_start(&self, start: &str) -> bool {
        self.globs().is_none_or(|globs| globs.iter().any(|glob| glob.may_match_start(start)))
    }

    /// True only if it matches every text that begins with `start`.
    fn matches_all_that_start(&self, start: &str) -> bool {
        self.globs().is_some_and(|globs| globs.iter().any(|glob| glob.matches_all_that_start(start)))
    }

    fn globs(&self) -> Option<&[Glob]> {
        match self {
            Self::Globs(globs) => Some(globs),
            #[cfg(feature = "regex")]
            Self::Regex(_) => None,
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Globs(globs) => globs.iter().any(|glob| glob.matches(text)),
            #[cfg(feature = "regex")]
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

#[cfg(feature = "regex")]
fn anchored(pattern: &str) -> Result<regex::Regex, regex::Error> {
    let compile = |pattern: &str| regex::RegexBuilder::new(pattern).size_limit(1 << 20).build();
    // Compiled alone first, since `a)|(b` would be well formed inside the group.
    compile(pattern).and_then(|_| compile(&format!("^(?:{pattern})$")))
}

/// Reads to the end of the pattern or, within braces, to the end of one choice.
fn sequence(letters: &mut Letters<'_>, depth: usize) -> Result<Choices, String> {
    let mut choices = vec![Vec::new()];
    while let Some(letter) = letters.next_if(|letter| depth == 0 || !matches!(letter, ',' | '}')) {
        let token = match letter {
            '{' => {
                let endings = braces(letters, depth + 1)?;
                check_count(choices.len() * endings.len())?;
                let joined =
                    choices.iter().flat_map(|start| endings.iter().map(|end| [&start[..], end].concat()));
                choices = joined.collect();
                continue;
            }
            '*' => Token::AnyRun,
            '?' => Token::AnyLetter,
            '[' => class(letters)?,
            _ => Token::Letter(unescaped(letter, letters)?),
        };
        for choice in &mut choices {
            choice.push(token.clone());
        }
    }
    Ok(choices)
}

fn braces(letters: &mut Letters<'_>, depth: usize) -> Result<Choices, String> {
    if depth > MAX_BRACE_DEPTH {
        return Err(format!("nests braces more than {MAX_BRACE_DEPTH} deep"));
    }
    let mut choices = Vec::new();
    loop {
        choices.extend(sequence(letters, depth)?);
        check_count(choices.len())?;
        if letters.next().ok_or("has a `{` that is never closed")? == '}' {
            return Ok(choices);
        }
    }
}

fn check_count(choices: usize) -> Result<(), String> {
    if choices > MAX_CHOICES {
        Err(format!("has more than {MAX_CHOICES} choices in its braces"))
    } else {
        Ok(())
    }
}

fn class(letters: &mut Letters<'_>) -> Result<Token, String> {
    let mut ahead = letters.clone();
    // In `[^]` there is nothing to negate, so `^` stands for itself.
    if ahead.next() == Some('^')
        && let Ok(negated) = members(&mut ahead, true)
    {
        *letters = ahead;
        return Ok(negated);
    }
    let negated = letters.next_if_eq(&'!').is_some();
    members(letters, negated)
}

fn members(letters: &mut Letters<'_>, negated: bool) -> Result<Token, String> {
    let mut ranges = Vec::new();
    loop {
        let first = match letters.next().ok_or("has a `[` that is never closed")? {
            ']' if !ranges.is_empty() => return Ok(Token::Class { negated, ranges: ranges.into() }),
            letter => unescaped(letter, letters)?,
        };
        let mut ahead = letters.clone();
        let last = match (ahead.next(), ahead.next()) {
            (Some('-'), Some(last)) if last != ']' => {
                *letters = ahead;
                unescaped(last, letters)?
            }
            _ => first,
        };
        if last < first {
            return Err(format!("has the backward range {first:?} to {last:?}"));
        }
        ranges.push(first..=last);
    }
}

fn unescaped(letter: char, letters: &mut Letters<'_>) -> Result<char, &'static str> {
    if letter == '\\' { letters.next().ok_or("ends in a backslash") } else { Ok(letter) }
}

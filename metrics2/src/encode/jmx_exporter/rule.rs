//! A rule: how its pattern is matched, and how its groups fill in names and labels.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use foldhash::HashMap;
use regex::Regex;

use super::java_regex::{DIVIDER, LinePattern};
use crate::encode::families::Kind;

/// The default one gives every attribute its default name.
#[derive(Debug)]
pub(super) struct Rule {
    /// `None` matches everything.
    pub(super) pattern: Option<LinePattern>,
    /// `None` for the default name and labels.
    pub(super) custom: Option<RuleTemplates>,
    /// Stands in for the attribute's value.
    pub(super) value: Option<Template>,
    pub(super) factor: Option<f64>,
    pub(super) kind: Kind,
    pub(super) snake_case: bool,
    /// With `cache: true`, the exporter shows the pattern `<cache>` in place of the value.
    pub(super) hides_value: bool,
    /// Whether the log has been told that this rule repeats a series.
    pub(super) has_warned: AtomicBool,
}

#[derive(Debug)]
pub(super) struct RuleTemplates {
    pub(super) name: Template,
    pub(super) labels: Vec<(Template, Template)>,
    pub(super) help: Option<Template>,
}

impl Default for Rule {
    fn default() -> Self {
        Self {
            pattern: None,
            custom: None,
            value: None,
            factor: None,
            kind: Kind::Untyped,
            snake_case: false,
            hides_value: false,
            has_warned: AtomicBool::new(false),
        }
    }
}

/// Past this many attributes with their values, what is remembered starts afresh.
const MAX_REMEMBERED: usize = 1024;

/// Where groups 1 and up are. One that took no part is empty.
type Spans = Vec<Range<usize>>;

/// Tries one pattern on the lines of one scrape.
///
/// Beans differ and their attributes repeat, mostly with the value 0. So one half of a pattern runs once for each
/// bean, and the other once for each distinct attribute and value.
pub(super) struct Matcher<'a> {
    pattern: Option<&'a LinePattern>,
    bean: BeanMatch,
    by_attribute: HashMap<String, Option<Spans>>,
    /// Those of the last line that matched.
    spans: Spans,
}

enum BeanMatch {
    /// Only the whole line can tell.
    Unknown,
    Found(Spans),
    Failed,
}

/// What a pattern found in a line.
#[derive(Clone, Copy)]
pub(super) struct Groups<'a> {
    line: &'a str,
    spans: &'a [Range<usize>],
}

impl<'a> Groups<'a> {
    pub(super) fn get(self, number: usize) -> &'a str {
        let Some(position) = number.checked_sub(1) else { return self.line };
        self.spans.get(position).and_then(|span| self.line.get(span.clone())).unwrap_or_default()
    }
}

impl<'a> Matcher<'a> {
    pub(super) fn new(pattern: Option<&'a LinePattern>) -> Self {
        Self { pattern, bean: BeanMatch::Unknown, by_attribute: HashMap::default(), spans: Spans::new() }
    }

    /// Moves on to the bean whose lines start with `start`, which ends in the divider.
    pub(super) fn begin_bean(&mut self, start: &str) {
        self.bean = match self.pattern.and_then(|pattern| pattern.halves.as_ref()) {
            Some(halves) if start.matches(DIVIDER).count() == 1 => {
                spans(&halves.bean, start).map_or(BeanMatch::Failed, BeanMatch::Found)
            }
            _ => BeanMatch::Unknown,
        };
    }

    /// Whether a line of this bean can match, if its attribute and value hold no divider.
    pub(super) fn may_match(&self) -> bool {
        !matches!(self.bean, BeanMatch::Failed)
    }

    /// `divider` is where the bean's divider is in `line`, unless the attribute or its value holds another.
    pub(super) fn find<'b>(&'b mut self, line: &'b str, divider: Option<usize>) -> Option<Groups<'b>> {
        let Some(pattern) = self.pattern else { return Some(Groups { line, spans: &[] }) };
        match (&self.bean, &pattern.halves, divider) {
            (BeanMatch::Failed, _, Some(_)) => return None,
            (BeanMatch::Found(of_bean), Some(halves), Some(divider)) => {
                let rest = &line[divider..];
                let of_attribute = match self.by_attribute.get(rest) {
                    Some(known) => known,
                    None => {
                        if self.by_attribute.len() == MAX_REMEMBERED {
                            self.by_attribute.clear();
                        }
                        self.by_attribute.entry(rest.to_owned()).or_insert(spans(&halves.attribute, rest))
                    }
                };
                let moved =
                    of_attribute.as_ref()?.iter().map(|span| divider + span.start..divider + span.end);
                self.spans.clone_from(of_bean);
                self.spans.extend(moved);
            }
            _ => self.spans = spans(&pattern.whole, line)?,
        }
        Some(Groups { line, spans: &self.spans })
    }
}

fn spans(regex: &Regex, text: &str) -> Option<Spans> {
    // Finding groups is many times slower than finding whether there is a match.
    if !regex.is_match(text) {
        return None;
    }
    if regex.captures_len() == 1 {
        return Some(Spans::new());
    }
    Some(
        regex.captures(text)?.iter().skip(1).map(|group| group.map_or(0..0, |group| group.range())).collect(),
    )
}

/// A text is expanded for each series, and each `$0` in it is a whole line.
const MAX_BYTES: usize = 1024;

/// Java's replacement texts, such as `queue_$1_$2`.
#[derive(Debug)]
pub(super) struct Template(Vec<TemplatePart>);

#[derive(Debug)]
enum TemplatePart {
    Text(String),
    Group(usize),
}

impl Template {
    pub(super) fn new(text: &str, pattern: Option<&LinePattern>) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("it is longer than {MAX_BYTES} bytes"));
        }
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some(special) = rest.find(['$', '\\']) {
            parts.push(TemplatePart::Text(rest[..special].to_owned()));
            let after = &rest[special + 1..];
            let (part, length) = if rest[special..].starts_with('$') {
                let (number, length) = group_at(after, pattern)
                    .ok_or_else(|| format!("a `$` in `{text}` names no group of the pattern"))?;
                (TemplatePart::Group(number), length)
            } else {
                let letter = after.chars().next().ok_or_else(|| format!("`{text}` ends in a backslash"))?;
                (TemplatePart::Text(letter.to_string()), letter.len_utf8())
            };
            parts.push(part);
            rest = &after[length..];
        }
        parts.push(TemplatePart::Text(rest.to_owned()));
        parts.retain(|part| !matches!(part, TemplatePart::Text(text) if text.is_empty()));
        Ok(Self(parts))
    }

    pub(super) fn push_to(&self, text: &mut String, groups: Groups<'_>) {
        for part in &self.0 {
            text.push_str(match part {
                TemplatePart::Text(text) => text,
                TemplatePart::Group(number) => groups.get(*number),
            });
        }
    }

    pub(super) fn expand(&self, groups: Groups<'_>) -> String {
        let mut text = String::new();
        self.push_to(&mut text, groups);
        text
    }
}

/// The group that the start of `text` names, and the length of that reference.
fn group_at(text: &str, pattern: Option<&LinePattern>) -> Option<(usize, usize)> {
    if let Some(braced) = text.strip_prefix('{') {
        let (name, _) = braced.split_once('}')?;
        return Some((pattern?.whole.capture_names().position(|own| own == Some(name))?, name.len() + 2));
    }
    // Java takes as many digits as still name a group.
    let count = pattern.map_or(1, |pattern| pattern.whole.captures_len());
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    (1..=digits)
        .map_while(|length| Some((text[..length].parse().ok().filter(|&it| it < count)?, length)))
        .last()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn groups(pattern: &LinePattern, start: &str, rest: &str, is_cut: bool) -> Option<Vec<String>> {
        let (mut matcher, line) = (Matcher::new(Some(pattern)), [start, rest].concat());
        matcher.begin_bean(start);
        let found = matcher.find(&line, is_cut.then_some(start.len() - DIVIDER.len()))?;
        Some((0..pattern.whole.captures_len()).map(|number| found.get(number).to_owned()).collect())
    }

    #[test]
    fn a_pattern_finds_the_same_whether_or_not_it_is_cut() {
        let patterns = [
            (r"name=(\w+)(, q0=(.*?))?(, user=(.*))?><>(\w+)", true),
            (r"(.*)<>(.*): (\d+)$", true),
            (r"^D<(.+)>\<\>\b(A|Ab)(b?)", true),
            (r"(\w+)[>|(]<>(?i:ab)(?<rest>.*)", true),
            (r"user=(.*)<>(.)", true),
            (r"(?i)NAME=(q)><>(AB)", false),
            (r"name=(Q)><>x|(Ab)", false),
            (r"(Q)><>?(.)", false),
            (r"(Q><>)(A)", false),
        ];
        let starts = ["D<name=Q><>", "D<name=Q, q0=é, user=u><>", "D<name=Q, user=a<>b><>", "E<type=T><>"];
        for (java, can_cut) in patterns {
            let pattern = LinePattern::new(java).unwrap().unwrap();
            assert_eq!(pattern.halves.is_some(), can_cut, "{java}");
            let mut matched = 0;
            for (start, rest) in
                starts.iter().flat_map(|it| ["Ab: 0", "A: -1", "x.y: 1.5"].map(|rest| (it, rest)))
            {
                let whole = groups(&pattern, start, rest, false);
                assert_eq!(groups(&pattern, start, rest, true), whole, "{java} on {start}{rest}");
                matched += usize::from(whole.is_some());
            }
            assert!((1..12).contains(&matched), "{java} matched {matched}");
        }
    }
}

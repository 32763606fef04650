//! Tries one pattern on the lines of one scrape.
//!
//! Beans differ and their attributes repeat, mostly with the value 0. So one half of a pattern runs once for each
//! bean, and the other once for each distinct attribute and value.

use std::ops::Range;

use foldhash::HashMap;
use regex::Regex;

use super::java_regex::{DIVIDER, LinePattern};

/// Past this many attributes with their values, what is remembered starts afresh.
const MAX_REMEMBERED: usize = 1024;

/// Where groups 1 and up are. One that took no part is empty.
type Spans = Vec<Range<usize>>;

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

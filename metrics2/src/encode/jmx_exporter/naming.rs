//! Sorts the attributes of beans into families, by the first rule that matches each.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;

use super::ExporterOptions;
use super::java_regex::DIVIDER;
use super::matcher::{Groups, Matcher};
use super::rule::Rule;
use super::series::{RawLabels, SeriesAdder};
use super::spelling::{push_snake_case, safe_name};
use crate::encode::families::{Families, FamilyId, Kind};
use crate::encode::jmx::object_name::keys_in_order;
use crate::encode::jmx::{Attribute, Bean};
use crate::record::MetricValue;

pub(super) struct ExporterNaming<'a> {
    rules: Vec<(Matcher<'a>, Outcomes<'a>)>,
    /// Only a rule with a `value` can make a series of a text.
    reads_texts: bool,
    /// What patterns are tried on: `Hadoop<service=S, name=Rpc><>Calls: 5`.
    line: String,
    /// Where the attribute starts in it.
    attribute_start: usize,
    output: Output<'a>,
}

/// What has come of one rule in this scrape.
struct Outcomes<'a> {
    rule: &'a Rule,
    /// By the name before it is made safe. `None` if a family of another type has it.
    families: HashMap<String, Option<FamilyId>>,
    /// The first series that it repeated, in words.
    repeat: Option<String>,
}

struct Output<'a> {
    series: SeriesAdder<'a>,
    lowercase_names: bool,
    /// Those of the bean in hand.
    default_prefix: String,
    default_labels: RawLabels,
    /// Those of the series in hand.
    name: String,
    labels: RawLabels,
}

impl<'a> ExporterNaming<'a> {
    pub(super) fn new(settings: &'a ExporterOptions, families: &'a mut Families) -> Self {
        let begin = |rule: &'a Rule| {
            (
                Matcher::new(rule.pattern.as_ref()),
                Outcomes { rule, families: HashMap::default(), repeat: None },
            )
        };
        Self {
            rules: settings.rules.iter().map(begin).collect(),
            reads_texts: settings.rules.iter().any(|rule| rule.value.is_some()),
            line: String::new(),
            attribute_start: 0,
            output: Output {
                series: SeriesAdder::new(families, settings.lowercase_label_names),
                lowercase_names: settings.lowercase_names,
                default_prefix: String::new(),
                default_labels: RawLabels::default(),
                name: String::new(),
                labels: RawLabels::default(),
            },
        }
    }

    pub(super) fn add(&mut self, bean: &Bean<'_>) {
        let Some((domain, keys)) = keys_in_order(&bean.name) else { return };
        self.begin_bean(domain, &keys);
        bean.each_attribute(|name, attribute| match attribute {
            Attribute::Metric(MetricValue::Histogram(histogram)) => {
                let count = MetricValue::CounterLong(histogram.count());
                for (part, value) in [("count", count), ("sum", MetricValue::GaugeDouble(histogram.sum()))] {
                    self.add_attribute(&format!("{name}.{part}"), Attribute::Metric(&value));
                }
            }
            Attribute::Tag(text) if text.is_none() || !self.reads_texts => {}
            _ => self.add_attribute(name, attribute),
        });
    }

    /// Names each rule that has repeated a series: in a comment, and the first time in the log too.
    pub(super) fn finish(self) {
        let warnings = self.rules.into_iter().enumerate().filter_map(|(position, (_, outcomes))| {
            let warning = format!("jmx_exporter's rules[{position}] {}", outcomes.repeat?);
            if !outcomes.rule.has_warned.swap(true, Relaxed) {
                log::warn!("{warning}");
            }
            Some(warning)
        });
        self.output.series.families.comment_at_top(warnings);
    }

    fn begin_bean(&mut self, domain: &str, keys: &[(&str, &str)]) {
        self.line.clear();
        self.line.extend([domain, "<"]);
        self.output.default_labels.clear();
        for (position, &(key, value)) in keys.iter().enumerate() {
            self.line.extend([if position == 0 { "" } else { ", " }, key, "=", value]);
            if position == 0 {
                self.output.default_prefix = [domain, "_", value, "_"].concat();
            } else {
                self.output.default_labels.push(|text| text.push_str(key), |text| text.push_str(value));
            }
        }
        self.line.extend([">", DIVIDER]);
        self.attribute_start = self.line.len();
        for (matcher, _) in &mut self.rules {
            matcher.begin_bean(&self.line);
        }
    }

    fn add_attribute(&mut self, name: &str, attribute: Attribute<'_>) {
        let has_angle =
            name.contains('<') || matches!(attribute, Attribute::Tag(Some(text)) if text.contains('<'));
        let divider = (!has_angle).then_some(self.attribute_start - DIVIDER.len());
        for (matcher, outcomes) in &mut self.rules {
            if divider.is_some() && !matcher.may_match() {
                continue;
            }
            self.line.truncate(self.attribute_start);
            push_attribute_name(&mut self.line, name, outcomes.rule);
            push_value(&mut self.line, attribute, outcomes.rule);
            if let Some(groups) = matcher.find(&self.line, divider) {
                if let Some(value) = value_of(attribute, outcomes.rule, groups) {
                    self.output.add(name, &value, groups, outcomes);
                }
                return;
            }
        }
    }
}

impl Output<'_> {
    fn add(&mut self, attribute: &str, value: &MetricValue, groups: Groups<'_>, outcomes: &mut Outcomes<'_>) {
        let rule = outcomes.rule;
        self.name.clear();
        if let Some(custom) = &rule.custom {
            custom.name.push_to(&mut self.name, groups);
            self.labels.clear();
            for (name, value) in &custom.labels {
                self.labels.push(|text| name.push_to(text, groups), |text| value.push_to(text, groups));
                self.labels.drop_last_if_empty();
            }
        } else {
            self.name.push_str(&self.default_prefix);
            push_attribute_name(&mut self.name, attribute, rule);
        }
        if self.name.is_empty() {
            return;
        }
        let family = outcomes.families.get(&self.name).copied().unwrap_or_else(|| {
            let help = rule.custom.as_ref().and_then(|custom| custom.help.as_ref());
            let help = help.map_or_else(|| format!("The attribute {attribute}"), |help| help.expand(groups));
            let family = self.series.families.family(&self.family_name(rule), rule.kind, &help);
            *outcomes.families.entry(self.name.clone()).or_insert(family)
        });
        let labels = if rule.custom.is_some() { &self.labels } else { &self.default_labels };
        if !family.is_some_and(|family| self.series.add(family, labels, value)) && outcomes.repeat.is_none() {
            let fault = if family.is_some() { "repeats a series of" } else { "gives a second type to" };
            let (name, line) = (self.family_name(rule), groups.get(0));
            outcomes.repeat =
                Some(format!("{fault} {name}; the first stays, and the likes of {line:?} are left out"));
        }
    }

    fn family_name(&self, rule: &Rule) -> String {
        let mut name = safe_name(&self.name, self.lowercase_names);
        if rule.kind == Kind::Counter && !name.ends_with("_total") {
            name.push_str("_total");
        }
        name
    }
}

fn push_attribute_name(text: &mut String, name: &str, rule: &Rule) {
    if rule.snake_case { push_snake_case(text, name) } else { text.push_str(name) }
}

fn push_value(line: &mut String, attribute: Attribute<'_>, rule: &Rule) {
    line.push_str(": ");
    match attribute {
        _ if rule.hides_value => line.push_str("<cache>"),
        Attribute::Tag(text) => line.extend(text),
        Attribute::Metric(value) => _ = write!(line, "{value}"),
        Attribute::Flag(flag) => _ = write!(line, "{flag}"),
    }
}

/// `None` if it is no number.
fn value_of(attribute: Attribute<'_>, rule: &Rule, groups: Groups<'_>) -> Option<MetricValue> {
    let value = match (&rule.value, attribute) {
        (Some(value), _) => MetricValue::GaugeDouble(value.expand(groups).trim().parse().ok()?),
        (None, Attribute::Metric(value)) => value.clone(),
        (None, Attribute::Flag(flag)) => return Some(MetricValue::GaugeInt(flag.into())),
        (None, Attribute::Tag(_)) => return None,
    };
    match rule.factor {
        Some(factor) => Some(MetricValue::GaugeDouble(value.as_f64()? * factor)),
        None => Some(value),
    }
}

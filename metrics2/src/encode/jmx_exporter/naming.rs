//! Sorts the attributes of beans into families, by the first rule that matches each.

use std::fmt::Write;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::HashMap;
use hashbrown::HashTable;

use super::ExporterOptions;
use super::java_regex::DIVIDER;
use super::rule::{Groups, Matcher, Rule};
use crate::encode::families::{Families, FamilyId, Kind, LabelSetId};
use crate::encode::jmx::object_name::keys_in_order;
use crate::encode::jmx::{Attribute, Bean};
use crate::record::MetricValue;

pub(super) struct ExporterNaming<'a> {
    options: &'a ExporterOptions,
    /// The gauges of the scrape's duration and failure, which stand first.
    own_gauges: [Option<FamilyId>; 2],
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
    infers_counters: bool,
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
            options: settings,
            own_gauges: [
                families.family(
                    "jmx_scrape_duration_seconds",
                    Kind::Gauge,
                    "The time that reading the beans took.",
                ),
                families.family("jmx_scrape_error", Kind::Gauge, "1 if a source could not be read."),
            ],
            rules: settings.rules.iter().map(begin).collect(),
            reads_texts: settings.rules.iter().any(|rule| rule.value.is_some()),
            line: String::new(),
            attribute_start: 0,
            output: Output {
                series: SeriesAdder::new(families, settings.lowercase_label_names),
                lowercase_names: settings.lowercase_names,
                infers_counters: settings.infers_counters,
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
        let (included, excluded) = (
            self.options.included_attributes.of(&bean.name),
            self.options.excluded_attributes.of(&bean.name),
        );
        bean.each_attribute(|name, attribute| match attribute {
            _ if included.is_some_and(|names| !names.contains(name)) => {}
            _ if excluded.is_some_and(|names| names.contains(name)) => {}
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
    pub(super) fn finish(mut self, duration: Duration, has_failed: bool) {
        let values =
            [MetricValue::GaugeDouble(duration.as_secs_f64()), MetricValue::GaugeInt(has_failed.into())];
        for (family, value) in self.own_gauges.into_iter().zip(values) {
            if let Some(family) = family {
                self.output.series.add(family, &RawLabels::default(), &value);
            }
        }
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
            let (name, kind) = self.name_and_kind(rule);
            let family = self.series.families.family(&name, kind, &help);
            *outcomes.families.entry(self.name.clone()).or_insert(family)
        });
        let labels = if rule.custom.is_some() { &self.labels } else { &self.default_labels };
        if !family.is_some_and(|family| self.series.add(family, labels, value)) && outcomes.repeat.is_none() {
            let fault = if family.is_some() { "repeats a series of" } else { "gives a second type to" };
            let (name, line) = (self.name_and_kind(rule).0, groups.get(0));
            outcomes.repeat =
                Some(format!("{fault} {name}; the first stays, and the likes of {line:?} are left out"));
        }
    }

    /// The endings that OpenMetrics reserves are removed, and only a counter then gets `_total`.
    fn name_and_kind(&self, rule: &Rule) -> (String, Kind) {
        let whole = safe_name(&self.name, self.lowercase_names);
        let kind = if self.infers_counters && whole.ends_with("_total") { Kind::Counter } else { rule.kind };
        let mut name = whole.as_str();
        while let Some(shorter) = ["_total", "_created", "_bucket", "_info"]
            .iter()
            .find_map(|ending| name.strip_suffix(ending).filter(|shorter| !shorter.is_empty()))
        {
            name = shorter;
        }
        ([name, if kind == Kind::Counter { "_total" } else { "" }].concat(), kind)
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

/// Names and values as a bean or a rule gives them, in one buffer that is used again.
#[derive(Default, PartialEq)]
pub(super) struct RawLabels {
    text: String,
    /// Where each label's name ends, and where its value does.
    ends: Vec<(usize, usize)>,
}

impl RawLabels {
    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    pub(super) fn push(&mut self, name: impl FnOnce(&mut String), value: impl FnOnce(&mut String)) {
        name(&mut self.text);
        let name_end = self.text.len();
        value(&mut self.text);
        self.ends.push((name_end, self.text.len()));
    }

    /// Takes back the last label if its name or its value is empty.
    pub(super) fn drop_last_if_empty(&mut self) {
        let start = self.ends.iter().nth_back(1).map_or(0, |&(_, end)| end);
        if self.ends.pop_if(|&mut (name_end, end)| name_end == start || end == name_end).is_some() {
            self.text.truncate(start);
        }
    }

    fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.ends.iter().scan(0, |start, &(name_end, end)| {
            Some((&self.text[std::mem::replace(start, end)..name_end], &self.text[name_end..end]))
        })
    }
}

/// Adds series to families, and refuses the repeats that would make Prometheus drop a scrape.
pub(super) struct SeriesAdder<'a> {
    pub(super) families: &'a mut Families,
    lowercase_label_names: bool,
    /// The labels of the last series, which the next one mostly shares.
    last_labels: RawLabels,
    /// Their set, and its position in `taken`.
    last: Option<(LabelSetId, usize)>,
    /// One for each set of labels, as Prometheus compares them.
    taken: Vec<TakenSeries>,
    by_fingerprint: HashTable<usize>,
}

struct TakenSeries {
    fingerprint: u64,
    labels: LabelSetId,
    /// The numbers of the families that have a series with these labels, sorted. Families are numbered as they
    /// are met, so those of one bean make few ranges.
    families: Vec<Range<usize>>,
}

impl<'a> SeriesAdder<'a> {
    pub(super) fn new(families: &'a mut Families, lowercase_label_names: bool) -> Self {
        let (last_labels, taken, by_fingerprint) = Default::default();
        Self { families, lowercase_label_names, last_labels, last: None, taken, by_fingerprint }
    }

    /// False, with nothing added, if the family has a series with these labels.
    pub(super) fn add(&mut self, family: FamilyId, labels: &RawLabels, value: &MetricValue) -> bool {
        let (set, position) = match self.last {
            Some(last) if self.last_labels == *labels => last,
            _ => self.begin_set(labels),
        };
        let is_new = self.taken[position].claim(family.number());
        if is_new {
            self.families.push(family, set, value);
        }
        is_new
    }

    fn begin_set(&mut self, labels: &RawLabels) -> (LabelSetId, usize) {
        let (mut names, mut ids) = (Vec::new(), Vec::new());
        for (name, value) in labels.iter() {
            let name = safe_label_name(name, self.lowercase_label_names);
            if !names.contains(&name) {
                ids.push(self.families.label(&name, value));
                names.push(name);
            }
        }
        let set = self.families.add_labels(&ids);
        let (sets, taken) = (self.families.labels(), &mut self.taken);
        let fingerprint = sets.fingerprint(set);
        let is_same =
            |&own: &usize| taken[own].fingerprint == fingerprint && sets.are_same(taken[own].labels, set);
        let entry = self.by_fingerprint.entry(fingerprint, is_same, |&own| taken[own].fingerprint);
        let position = *entry.or_insert(taken.len()).get();
        if position == taken.len() {
            taken.push(TakenSeries { fingerprint, labels: set, families: Vec::with_capacity(1) });
        }
        self.last_labels.text.clone_from(&labels.text);
        self.last_labels.ends.clone_from(&labels.ends);
        *self.last.insert((set, position))
    }
}

impl TakenSeries {
    fn claim(&mut self, family: usize) -> bool {
        let after = self.families.partition_point(|range| range.start <= family);
        match after.checked_sub(1).map(|position| &mut self.families[position]) {
            Some(range) if range.contains(&family) => return false,
            Some(range) if range.end == family => range.end += 1,
            _ => self.families.insert(after, family..family + 1),
        }
        true
    }
}

/// Each run of `_` and of what Prometheus does not allow becomes one `_`, and a leading digit gets one before it.
fn safe_name(text: &str, lowercase: bool) -> String {
    let mut name = String::with_capacity(text.len());
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        name.push('_');
    }
    for letter in text.chars() {
        if letter.is_ascii_alphanumeric() || letter == ':' {
            name.push(if lowercase { letter.to_ascii_lowercase() } else { letter });
        } else if !name.ends_with('_') {
            name.push('_');
        }
    }
    name
}

/// The exporter leaves a colon in, which would make Prometheus refuse the whole scrape.
fn safe_label_name(text: &str, lowercase: bool) -> String {
    safe_name(&text.replace(':', "_"), lowercase)
}

/// A `_` goes before each capital that follows neither a capital nor a `_`, and all is lowered.
fn push_snake_case(text: &mut String, attribute: &str) {
    let mut is_joined = true;
    for letter in attribute.chars() {
        let is_capital = letter.is_uppercase();
        if is_capital && !is_joined {
            text.push('_');
        }
        if is_capital {
            text.extend(letter.to_lowercase());
        } else {
            text.push(letter);
        }
        is_joined = is_capital || letter == '_';
    }
}

//! The exporter's YAML.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::java_regex::{LinePattern, USUAL_COMPILED_BYTES};
use super::rule::{Rule, RuleTemplates, Template};
use super::{AttributeLists, ExporterOptions, ObjectNames};
use crate::config::ConfigError;
use crate::encode::families::Kind;

const MAX_BYTES: usize = 256 << 10;
/// Aliases can make a short file long.
const MAX_EXPANDED_BYTES: usize = 4 << 20;
const MAX_RULES: usize = 512;
/// Each may take several megabytes.
const MAX_LARGE_PATTERNS: usize = 32;
/// For each series, a rule's labels are compared with each other.
const MAX_LABELS: usize = 128;

/// The fields of `File` and of `WrittenRule`.
const FILE_KEYS: &str = "lowercaseOutputName lowercaseOutputLabelNames inferCounterTypeFromName excludeJvmMetrics \
    includeObjectNames whitelistObjectNames excludeObjectNames blacklistObjectNames includeObjectNameAttributes \
    excludeObjectNameAttributes rules";
const RULE_KEYS: &str = "pattern name labels help value valueFactor type attrNameSnakeCase cache";
/// These say how and when to reach a JVM or to serve, and change no name.
const IDLE_KEYS: &str = "hostPort jmxUrl username password ssl startDelaySeconds httpServer openTelemetry prometheus \
    scrapeTimeoutSeconds autoExcludeObjectNameAttributes";

type Keys = BTreeMap<String, IgnoredAny>;

#[derive(Deserialize)]
struct RuleKeys {
    rules: Vec<Keys>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "keys such as `rules`")]
struct File {
    lowercase_output_name: bool,
    lowercase_output_label_names: bool,
    infer_counter_type_from_name: bool,
    exclude_jvm_metrics: bool,
    include_object_names: Option<Vec<String>>,
    whitelist_object_names: Option<Vec<String>>,
    exclude_object_names: Option<Vec<String>>,
    blacklist_object_names: Option<Vec<String>>,
    include_object_name_attributes: Option<BTreeMap<String, Vec<String>>>,
    exclude_object_name_attributes: Option<BTreeMap<String, Vec<String>>>,
    rules: Option<Vec<WrittenRule>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a rule, with keys such as `pattern`")]
struct WrittenRule {
    pattern: Option<String>,
    name: Option<String>,
    labels: Option<BTreeMap<String, String>>,
    help: Option<String>,
    value: Option<String>,
    value_factor: Option<String>,
    r#type: Option<String>,
    attr_name_snake_case: bool,
    cache: bool,
}

pub(super) fn parse(text: &str) -> Result<ExporterOptions, ConfigError> {
    if text.len() > MAX_BYTES {
        return Err(ConfigError::new(format!("the file is larger than {} KiB", MAX_BYTES >> 10)));
    }
    let text = text.trim_start_matches('\u{feff}');
    let file: File = read(text)?.unwrap_or_default();
    let written = file.rules.unwrap_or_else(|| vec![WrittenRule::default()]);
    if written.len() > MAX_RULES {
        return Err(ConfigError::new(format!("more than {MAX_RULES} rules")).for_key("rules"));
    }
    warn_of_unknown_keys(text);
    let mut large_patterns = 0;
    let rules = written.into_iter().enumerate().map(|(position, rule)| {
        let refusal =
            |(key, cause): Fault| ConfigError::new(cause).for_key(&format!("rules[{position}].{key}"));
        let rule = rule.compile().map_err(refusal)?;
        large_patterns += usize::from(rule.pattern.as_ref().is_some_and(|pattern| pattern.is_large));
        if large_patterns > MAX_LARGE_PATTERNS {
            let size = USUAL_COMPILED_BYTES >> 10;
            let cause = format!("more than {MAX_LARGE_PATTERNS} patterns compile to over {size} KiB each");
            return Err(refusal(("pattern", cause)));
        }
        Ok(rule)
    });
    Ok(ExporterOptions {
        lowercase_names: file.lowercase_output_name,
        lowercase_label_names: file.lowercase_output_label_names,
        infers_counters: file.infer_counter_type_from_name,
        object_names: ObjectNames::new(
            file.include_object_names.or(file.whitelist_object_names),
            file.exclude_object_names.or(file.blacklist_object_names),
            file.exclude_jvm_metrics,
        )?,
        included_attributes: AttributeLists::new(
            "includeObjectNameAttributes",
            file.include_object_name_attributes,
        )?,
        excluded_attributes: AttributeLists::new(
            "excludeObjectNameAttributes",
            file.exclude_object_name_attributes,
        )?,
        rules: rules.collect::<Result<_, _>>()?,
    })
}

fn read<T: DeserializeOwned>(text: &str) -> Result<Option<T>, ConfigError> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        budget: serde_saphyr::budget! {
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| with_key(&error, text))
}

/// The exporter ignores them, but one may be a slip of the pen.
fn warn_of_unknown_keys(text: &str) {
    let warn = |keys: Keys, known: &[&str]| {
        for key in
            keys.keys().filter(|key| !known.iter().flat_map(|list| list.split(' ')).any(|own| own == *key))
        {
            log::warn!("jmx_exporter's file has the unknown key {key:?}, which is ignored");
        }
    };
    if let Ok(Some(keys)) = read(text) {
        warn(keys, &[FILE_KEYS, IDLE_KEYS]);
    }
    if let Ok(Some(RuleKeys { rules })) = read(text) {
        rules.into_iter().for_each(|keys| warn(keys, &[RULE_KEYS]));
    }
}

/// The parser gives a line and a column. If a key stands just before that place, this names it too.
fn with_key(error: &serde_saphyr::Error, text: &str) -> ConfigError {
    let key = error.location().and_then(|place| {
        let line = text.lines().nth((place.line() as usize).checked_sub(1)?)?;
        let (end, _) = line.char_indices().nth((place.column() as usize).checked_sub(1)?)?;
        line[..end].trim_end().strip_suffix(':')?.rsplit([' ', '{', ',']).next()
    });
    let refusal = ConfigError::new(error.render_with_formatter(&serde_saphyr::UserMessageFormatter));
    match key {
        Some(key) => refusal.for_key(key),
        None => refusal,
    }
}

/// The key of a rule that is at fault, and the cause.
type Fault = (&'static str, String);

impl WrittenRule {
    fn compile(self) -> Result<Rule, Fault> {
        if self.name.is_none() && (self.labels.is_some() || self.help.is_some()) {
            return Err(("name", "a rule with `labels` or `help` needs a name".to_owned()));
        }
        if self.name.is_some() && self.pattern.is_none() {
            return Err(("pattern", "a rule with a name needs a pattern".to_owned()));
        }
        if self.labels.as_ref().is_some_and(|labels| labels.len() > MAX_LABELS) {
            return Err(("labels", format!("more than {MAX_LABELS} labels")));
        }
        let written = self.pattern.unwrap_or_default();
        let pattern = LinePattern::new(&written)
            .map_err(|cause| ("pattern", format!("`{written}` cannot be used: {cause}")))?;
        let template = |key, text: &str| Template::new(text, pattern.as_ref()).map_err(|cause| (key, cause));
        let label =
            |(name, value): (&String, &String)| Ok((template("labels", name)?, template("labels", value)?));
        let custom = |name: String| {
            Ok::<_, Fault>(RuleTemplates {
                name: template("name", &name)?,
                labels: self.labels.iter().flatten().map(label).collect::<Result<_, Fault>>()?,
                help: self.help.map(|help| template("help", &help)).transpose()?,
            })
        };
        Ok(Rule {
            custom: self.name.map(custom).transpose()?,
            value: self.value.filter(|it| !it.is_empty()).map(|it| template("value", &it)).transpose()?,
            factor: self.value_factor.as_deref().map(factor).transpose()?,
            kind: self.r#type.as_deref().map_or(Ok(Kind::Untyped), kind)?,
            snake_case: self.attr_name_snake_case,
            hides_value: self.cache,
            pattern,
            ..Rule::default()
        })
    }
}

fn factor(text: &str) -> Result<f64, Fault> {
    text.trim().parse().map_err(|_| ("valueFactor", format!("expected a number, found {text:?}")))
}

fn kind(text: &str) -> Result<Kind, Fault> {
    match text.trim().to_ascii_uppercase().as_str() {
        "GAUGE" => Ok(Kind::Gauge),
        "COUNTER" => Ok(Kind::Counter),
        "UNTYPED" | "UNKNOWN" => Ok(Kind::Untyped),
        _ => Err(("type", format!("expected GAUGE, COUNTER or UNTYPED, found {text:?}"))),
    }
}

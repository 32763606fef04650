//! The naming of Prometheus's jmx_exporter: a series for each numeric attribute of each bean.

mod file;
mod java_regex;
mod naming;
mod rule;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use self::naming::ExporterNaming;
use self::rule::Rule;
use super::families::Families;
use super::jmx::object_name::keys_in_order;
use super::jmx::{Bean, BeanPattern, PlainBeans};
use crate::config::{ConfigError, read_bytes};
use crate::snapshot::{Snapshot, SourceCursor, Wanted};

/// The names that Prometheus's jmx_exporter gives to beans, on which most Hadoop dashboards are built. A cheap clone.
///
/// [`Handler::with_jmx_exporter`](crate::http::Handler::with_jmx_exporter) serves them at `/jmx/metrics`.
///
/// ```
/// use metrics2::http::{Handler, JmxExporter, Request};
/// use metrics2::{MetricsRegistry, MetricsSystem, MutableCounterLong};
///
/// let system = MetricsSystem::new("NameNode");
/// system.register("Rpc", MetricsRegistry::new("Rpc"))?.insert("Calls", MutableCounterLong::new())?.incr();
///
/// let handler = Handler::new(&system).with_jmx_exporter(JmxExporter::from_yaml("lowercaseOutputName: true")?);
/// let response = handler.handle(&Request::get("/jmx/metrics").body(())?);
/// assert!(response.body().ends_with(b"hadoop_namenode_calls{name=\"Rpc\"} 1\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct JmxExporter(Arc<ExporterOptions>);

#[derive(Debug, Default)]
struct ExporterOptions {
    lowercase_names: bool,
    lowercase_label_names: bool,
    /// Whether a name that ends in `_total` is a counter's.
    infers_counters: bool,
    object_names: ObjectNames,
    /// If it has any bean, nothing else is exported.
    included_attributes: AttributeLists,
    excluded_attributes: AttributeLists,
    /// The first that matches an attribute names it.
    rules: Vec<Rule>,
}

impl JmxExporter {
    /// The default names, such as `Hadoop_ResourceManager_AllocatedMB{name="QueueMetrics",q0="root"}`.
    pub fn new() -> Self {
        Self(Arc::new(ExporterOptions { rules: vec![Rule::default()], ..ExporterOptions::default() }))
    }

    /// Reads the exporter's own YAML file.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or as [`from_yaml`](Self::from_yaml).
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let bytes = read_bytes(path.as_ref())?;
        let (text, _, has_bad_bytes) = encoding_rs::UTF_8.decode(&bytes);
        let is_spoiled =
            |line: &str| line.contains(char::REPLACEMENT_CHARACTER) && !line.trim_start().starts_with('#');
        match text.lines().position(is_spoiled).filter(|_| has_bad_bytes) {
            Some(position) => Err(ConfigError::new("this is not UTF-8; save the file as UTF-8")
                .at_line(path.as_ref(), position + 1)),
            None => Self::from_yaml(&text),
        }
        .map_err(|error| error.in_file(path.as_ref()))
    }

    /// Reads the text of such a file: the switches, the rules, and the lists of object names and attributes.
    /// As in the exporter, an unknown key is ignored. It is logged.
    ///
    /// # Errors
    ///
    /// If it is not YAML, is larger than 256 KiB, or has a value or a pattern that cannot be honoured. The error names it.
    pub fn from_yaml(text: &str) -> Result<Self, ConfigError> {
        file::parse(text).map(|settings| Self(Arc::new(settings)))
    }

    /// Names the sources that `collect` gives, and then the `plain` beans.
    pub(crate) fn add_beans(
        &self,
        prefix: &str,
        collect: impl FnOnce(&dyn Wanted) -> Snapshot,
        plain: &PlainBeans,
        families: &mut Families,
    ) {
        let started = Instant::now();
        let selection = self.0.object_names.of_service(prefix);
        let (snapshot, mut cursor) = (collect(&selection), SourceCursor::default());
        let mut naming = ExporterNaming::new(&self.0, families);
        let mut add = |source: &str, records: &[_]| naming.add(&Bean::new(prefix, source, records));
        while snapshot.visit_next(&mut cursor, |source| selection.wants_source(source), &mut add).is_some() {}
        for bean in plain.read(|name| selection.wants_bean(name)) {
            naming.add(&Bean::of_plain(&bean));
        }
        naming.finish(started.elapsed(), !snapshot.facts().is_whole);
    }
}

impl Default for JmxExporter {
    fn default() -> Self {
        Self::new()
    }
}

const MAX_PATTERNS: usize = 512;

/// Which beans are exported.
///
/// Patterns of object names, each known to be sound.
#[derive(Debug, Default)]
struct ObjectNames {
    /// `None` for all.
    included: Option<Vec<String>>,
    excluded: Vec<String>,
}

impl ObjectNames {
    fn new(
        included: Option<Vec<String>>,
        excluded: Option<Vec<String>>,
        excludes_jvm: bool,
    ) -> Result<Self, ConfigError> {
        for (key, patterns) in [("includeObjectNames", &included), ("excludeObjectNames", &excluded)] {
            let patterns = patterns.as_deref().unwrap_or_default();
            if patterns.len() > MAX_PATTERNS {
                return Err(ConfigError::new(format!("more than {MAX_PATTERNS} names")).for_key(key));
            }
            if let Some(text) = patterns.iter().find(|text| BeanPattern::parse(text, "").is_none()) {
                let cause = format!("{text:?} is not an object name such as `Hadoop:service=*,*`");
                return Err(ConfigError::new(cause).for_key(key));
            }
        }
        let mut excluded = excluded.unwrap_or_default();
        // A list of includes already leaves out each of the JVM's beans that it does not match.
        if excludes_jvm && included.is_none() {
            excluded.push("java.lang:*".to_owned());
        }
        Ok(Self { included, excluded })
    }

    fn of_service(&self, prefix: &str) -> Selection {
        let parse =
            |texts: &Vec<String>| texts.iter().filter_map(|text| BeanPattern::parse(text, prefix)).collect();
        Selection { included: self.included.as_ref().map(parse), excluded: parse(&self.excluded) }
    }
}

/// Names of attributes, by their bean's exact name with its keys sorted.
#[derive(Debug, Default)]
struct AttributeLists(BTreeMap<String, BTreeSet<String>>);

impl AttributeLists {
    fn new(key: &str, written: Option<BTreeMap<String, Vec<String>>>) -> Result<Self, ConfigError> {
        let mut lists = Self::default();
        for (bean, attributes) in written.unwrap_or_default() {
            let refusal = || ConfigError::new(format!("{bean:?} is not an object name")).for_key(key);
            lists.0.entry(sorted_name(&bean).ok_or_else(refusal)?).or_default().extend(attributes);
        }
        Ok(lists)
    }

    /// `None` if no bean has a list.
    fn of(&self, bean: &str) -> Option<&BTreeSet<String>> {
        static NONE: BTreeSet<String> = BTreeSet::new();
        (!self.0.is_empty()).then(|| sorted_name(bean).and_then(|name| self.0.get(&name)).unwrap_or(&NONE))
    }
}

/// A pattern keeps its text, and so is no bean's name.
fn sorted_name(bean: &str) -> Option<String> {
    let (domain, mut keys) = keys_in_order(bean)?;
    keys.sort_unstable();
    let keys: Vec<String> = keys.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let sorted = format!("{domain}:{}", keys.join(","));
    Some(if sorted.len() == bean.len() { sorted } else { bean.to_owned() })
}

/// The same patterns, for the sources of one system.
struct Selection {
    included: Option<Vec<BeanPattern>>,
    excluded: Vec<BeanPattern>,
}

impl Selection {
    fn wants_bean(&self, name: &str) -> bool {
        self.selects(|pattern| pattern.matches(name))
    }

    fn selects(&self, matches: impl Fn(&BeanPattern) -> bool) -> bool {
        self.includes(&matches) && !self.excluded.iter().any(matches)
    }

    fn includes(&self, matches: impl Fn(&BeanPattern) -> bool) -> bool {
        self.included.as_ref().is_none_or(|patterns| patterns.iter().any(matches))
    }
}

impl Wanted for Selection {
    fn wants_source(&self, name: &str) -> bool {
        self.selects(|pattern| pattern.wants_source(name))
    }

    fn wants_key(&self, key: &str, value: Option<&str>) -> bool {
        self.includes(|pattern| pattern.wants_key(key, value))
    }
}

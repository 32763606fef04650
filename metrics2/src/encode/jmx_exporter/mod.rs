//! The naming of Prometheus's jmx_exporter: a series for each numeric attribute of each bean.

mod file;
mod java_regex;
mod naming;
mod rule;

use std::path::Path;
use std::sync::Arc;

use self::naming::ExporterNaming;
use self::rule::Rule;
use super::families::Families;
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
    object_names: ObjectNames,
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
        Self::from_yaml(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| error.in_file(path.as_ref()))
    }

    /// Reads the text of such a file: the lower-case switches, the rules, and the lists of object names.
    ///
    /// # Errors
    ///
    /// If it is not YAML, is larger than 256 KiB, or has a key or a pattern that cannot be honoured. The error names it.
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
        let selection = self.0.object_names.of_service(prefix);
        let (snapshot, mut cursor) = (collect(&selection), SourceCursor::default());
        let mut naming = ExporterNaming::new(&self.0, families);
        let mut add = |source: &str, records: &[_]| naming.add(&Bean::new(prefix, source, records));
        while snapshot.visit_next(&mut cursor, |source| selection.wants_source(source), &mut add).is_some() {}
        for bean in plain.read(|name| selection.wants_bean(name)) {
            naming.add(&Bean::of_plain(&bean));
        }
        naming.finish();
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
    fn new(included: Option<Vec<String>>, excluded: Option<Vec<String>>) -> Result<Self, ConfigError> {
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
        Ok(Self { included, excluded: excluded.unwrap_or_default() })
    }

    fn of_service(&self, prefix: &str) -> Selection {
        let parse =
            |texts: &Vec<String>| texts.iter().filter_map(|text| BeanPattern::parse(text, prefix)).collect();
        Selection { included: self.included.as_ref().map(parse), excluded: parse(&self.excluded) }
    }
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

//! YuniKorn's queue series, as Prometheus text.

mod series;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;

use metrics2::prometheus::push_label_value;

use self::series::{Sample, Series};
use crate::QueueTree;
use crate::ledger::{QueueReport, UserScope};

/// Writes the tree as the text that YuniKorn serves at `/ws/v1/metrics`.
///
/// App and container series count the named queue alone. Resources are in bytes and millicores, summed over users,
/// partitions and child queues.
///
/// The `queue` label is the path in lower case. Where that would merge two queues, both keep their spelling. Where
/// two queues would share a per-queue name, the later path is left out of those families, and named in a comment.
///
/// ```
/// use queue_metrics::{App, QueueTree, YuniKornEncoder};
///
/// let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
/// tree.queue("root.default")?.submit_app(&App::new("app_1", "alice"));
///
/// let text = YuniKornEncoder::new().with_legacy_names().encode(&tree);
/// assert!(text.contains(r#"yunikorn_queue_app{queue="root.default",state="new"} 1"#));
/// assert!(text.contains(r#"yunikorn_root_default_queue_app{state="new"} 1"#));
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct YuniKornEncoder {
    legacy_names: bool,
    renames: BTreeMap<String, String>,
}

/// The end of a family's name, with its type and help text.
struct Family(&'static str, &'static str, &'static str);

const APP: Family = Family("queue_app", "gauge", "Apps of the queue in each state.");
const APP_TOTAL: Family =
    Family("queue_app_total", "counter", "Apps that have ended in the queue, kept if it is removed.");
const RESOURCE: Family =
    Family("queue_resource", "gauge", "Resources of the queue in each state: bytes, millicores or a count.");
const CONTAINER: Family =
    Family("queue_container", "counter", "Containers allocated and released in the queue.");

impl YuniKornEncoder {
    /// An encoder for the names of YuniKorn 1.8.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the per-queue names that YuniKorn had up to 1.7, which its own Grafana dashboard reads.
    #[must_use]
    pub fn with_legacy_names(self) -> Self {
        Self { legacy_names: true, ..self }
    }

    /// Shows a custom resource type under another name, such as `yarn.io/gpu` as `nvidia.com/gpu`.
    #[must_use]
    pub fn with_resource_name(mut self, from: impl Into<String>, to: impl Into<String>) -> Self {
        self.renames.insert(from.into(), to.into());
        self
    }

    /// The tree's series as of now, as Prometheus text 0.0.4.
    pub fn encode(&self, tree: &QueueTree) -> String {
        let report = tree.ledger().report(UserScope::Nobody);
        let queues: Vec<&QueueReport> =
            report.queues.iter().filter(|queue| !queue.info.is_cluster()).collect();
        let all: Vec<(String, Series)> = labels(&queues)
            .into_iter()
            .zip(&queues)
            .map(|(label, queue)| (label, Series::of(queue, &report.types, &self.renames)))
            .collect();

        let mut text = String::new();
        let across_queues = |pick: fn(&Series) -> &Vec<Sample>| {
            all.iter().flat_map(move |(label, series)| {
                pick(series).iter().map(move |sample| (Some(label.as_str()), sample))
            })
        };
        APP.write("", across_queues(|series| &series.apps), &mut text);
        APP_TOTAL.write("", across_queues(|series| &series.app_totals), &mut text);
        RESOURCE.write("", across_queues(|series| &series.resources), &mut text);

        let mut taken = HashSet::new();
        for (label, series) in &all {
            let mut families = vec![(&CONTAINER, &series.containers)];
            if self.legacy_names {
                families.extend([(&APP, &series.apps), (&RESOURCE, &series.resources)]);
            }
            families.retain(|(_, samples)| !samples.is_empty());
            let prefix = name_prefix(label);
            if !families.is_empty() && !taken.insert(prefix.clone()) {
                _ = writeln!(text, "# left out the queue {label:?}: yunikorn_{prefix}queue_* is taken");
                continue;
            }
            for (family, samples) in families {
                family.write(&prefix, samples.iter().map(|sample| (None, sample)), &mut text);
            }
        }
        text
    }
}

impl Family {
    fn write<'a>(
        &self,
        prefix: &str,
        samples: impl Iterator<Item = (Option<&'a str>, &'a Sample)>,
        text: &mut String,
    ) {
        let Self(suffix, kind, help) = self;
        let name = format!("yunikorn_{prefix}{suffix}");
        for (index, (queue, Sample { resource, state, value })) in samples.enumerate() {
            if index == 0 {
                _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}");
            }
            text.extend([&name, "{"]);
            for (label, value) in [("queue=\"", queue), ("resource=\"", resource.as_deref())] {
                if let Some(value) = value {
                    text.push_str(label);
                    push_label_value(text, value);
                    text.push_str("\",");
                }
            }
            _ = writeln!(text, "state=\"{state}\"}} {value}");
        }
    }
}

fn labels(queues: &[&QueueReport]) -> Vec<String> {
    let mut spellings: HashMap<String, usize> = HashMap::new();
    for queue in queues {
        *spellings.entry(queue.info.path().to_lowercase()).or_default() += 1;
    }
    let label = |path: &str| {
        Some(path.to_lowercase()).filter(|lower| spellings[lower] == 1).unwrap_or_else(|| path.to_owned())
    };
    queues.iter().map(|queue| label(queue.info.path())).collect()
}

/// `root_a_b_` for `root.a-b`.
fn name_prefix(label: &str) -> String {
    let spell = |byte: u8| if byte.is_ascii_alphanumeric() || byte == b':' { char::from(byte) } else { '_' };
    let guard = label.starts_with(|first: char| first.is_ascii_digit()).then_some('_');
    guard.into_iter().chain(label.bytes().map(spell)).chain(['_']).collect()
}

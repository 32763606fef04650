//! YuniKorn's queue and scheduler series, as Prometheus text.

mod scheduler;
mod series;

use std::collections::{BTreeMap, HashSet};

use metrics2::MetricValue;
use metrics2::families::{Families, FamilyId, Kind};
use metrics2::prometheus::Text;

use self::series::{Sample, Series};
use crate::report::{CreationOrder, QueueReport, Report, Revision};

/// Writes the tree as the text that YuniKorn serves at `/ws/v1/metrics`.
///
/// App and container series count the named queue alone. Resources are in bytes and millicores, summed over users,
/// partitions and child queues.
///
/// The `queue` label is the path in lower case, and a name stays with the queue that had it first. A later queue
/// with the same label keeps its own spelling. If that is the label itself, it gets a dot at its end until the other is
/// removed. A queue whose per-queue names are taken is left out of those families and named in a comment. It gets them
/// when their holder is removed, and then their counters are its own, and so may fall.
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
struct Family(&'static str, Kind, &'static str);

const APP: Family = Family("queue_app", Kind::Gauge, "Apps of the queue in each state.");
const APP_TOTAL: Family =
    Family("queue_app_total", Kind::Counter, "Apps that have ended in the queue, kept if it is removed.");
const RESOURCE: Family = Family(
    "queue_resource",
    Kind::Gauge,
    "Resources of the queue in each state: bytes, millicores or a count.",
);
const CONTAINER: Family =
    Family("queue_container", Kind::Counter, "Containers allocated and released in the queue.");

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

    /// The series of a report, to be written a piece at a time. Those of the nodes' usage need
    /// [its nodes](crate::Query::with_nodes).
    pub fn text_of(&self, report: &Report) -> Text {
        let mut families = Families::new();
        self.add_report(report, &mut families);
        Text::new(families)
    }

    pub(crate) fn add_report(&self, report: &Report, families: &mut Families) {
        let queues = labelled(&report.queues[1..]);
        let series_of = |queue| Series::of(queue, &report.types, &self.renames);

        let [apps, app_totals, resources] =
            [APP, APP_TOTAL, RESOURCE].map(|family| family.open("", families));
        for (label, queue) in &queues {
            let series = series_of(queue);
            for (family, samples) in
                [(apps, series.apps), (app_totals, series.app_totals), (resources, series.resources)]
            {
                add(family, Some(label), &samples, families);
            }
        }

        let latecomers = self.latecomers(&queues);
        for (label, queue) in queues.iter().filter(|(_, queue)| self.first_own_series(queue).is_some()) {
            let (prefix, series) = (name_prefix(label), series_of(queue));
            if latecomers.contains(label.as_str()) {
                families
                    .add_comment(format!("left out the queue {label:?}: yunikorn_{prefix}queue_* is taken"));
                continue;
            }
            add(CONTAINER.open(&prefix, families), None, &series.containers, families);
            if self.legacy_names {
                add(APP.open(&prefix, families), None, &series.apps, families);
                add(RESOURCE.open(&prefix, families), None, &series.resources, families);
            }
        }
        scheduler::add_counts(report, families);
        scheduler::add_node_usage(report.nodes(), &self.renames, families);
        scheduler::add_latencies(report, families);
    }

    /// When the queue first had a series under a name of its own, if it has one.
    fn first_own_series(&self, queue: &QueueReport) -> Option<Revision> {
        let CreationOrder { opened, first_work, .. } = queue.order;
        if self.legacy_names { Some(opened) } else { first_work }.filter(|_| queue.live)
    }

    /// The labels of the queues whose per-queue names another had first.
    fn latecomers<'a>(&self, queues: &'a [(String, &QueueReport)]) -> HashSet<&'a str> {
        let mut claims: Vec<(Revision, &str)> = queues
            .iter()
            .filter_map(|(label, queue)| Some((self.first_own_series(queue)?, label.as_str())))
            .collect();
        claims.sort_unstable();
        let mut taken = HashSet::new();
        claims.into_iter().map(|(_, label)| label).filter(|label| !taken.insert(name_prefix(label))).collect()
    }
}

impl Family {
    fn open(&self, prefix: &str, families: &mut Families) -> Option<FamilyId> {
        let Self(ending, kind, help) = *self;
        families.family(&format!("yunikorn_{prefix}{ending}"), kind, help)
    }
}

fn add(family: Option<FamilyId>, queue: Option<&str>, samples: &[Sample], families: &mut Families) {
    let Some(family) = family else { return };
    for Sample { resource, state, value } in samples {
        let labels = [("queue", queue), ("resource", resource.as_deref()), ("state", Some(state))];
        let value = match (u64::try_from(*value), i64::try_from(*value)) {
            (Ok(count), _) => MetricValue::CounterLong(count),
            (_, Ok(level)) => MetricValue::GaugeLong(level),
            _ => MetricValue::GaugeDouble(*value as f64),
        };
        families.add(family, labels.into_iter().filter_map(|(name, value)| Some((name, value?))), &value);
    }
}

/// Each queue with its label, in the order of the report. Labels are given out from the oldest queue on.
fn labelled(queues: &[QueueReport]) -> Vec<(String, &QueueReport)> {
    let mut by_age: Vec<usize> = (0..queues.len()).collect();
    by_age.sort_unstable_by_key(|&position| queues[position].order.made);
    let live_paths: HashSet<&str> =
        queues.iter().filter(|queue| queue.live).map(|queue| &*queue.path).collect();
    let (mut labels, mut taken) = (vec![String::new(); queues.len()], HashSet::new());
    for position in by_age {
        let (path, is_live) = (&queues[position].path, queues[position].live);
        let lower = Some(path.to_lowercase()).filter(|lower| is_live || !live_paths.contains(&**lower));
        let free = lower.into_iter().chain([path.to_string()]).find(|label| taken.insert(label.clone()));
        // No path ends in a dot.
        labels[position] = free.unwrap_or_else(|| format!("{path}."));
    }
    labels.into_iter().zip(queues).collect()
}

/// `root_a_b_` for `root.a-b`.
fn name_prefix(label: &str) -> String {
    let spell = |byte: u8| if byte.is_ascii_alphanumeric() || byte == b':' { char::from(byte) } else { '_' };
    let guard = label.starts_with(|first: char| first.is_ascii_digit()).then_some('_');
    guard.into_iter().chain(label.bytes().map(spell)).chain(['_']).collect()
}

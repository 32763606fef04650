//! Event logs beside the figures that Hadoop's own classes give for them.
//!
//! A case is `yarn-site.xml`, `events.jsonl` and `expected.jsonl`, which has a line for each snapshot. It lists every
//! source, and each metric that is not 0. `ignore.txt` names the metrics that Hadoop gets wrong, and
//! `expected-cluster.jsonl` has the REST document.

mod catalog;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use metrics2::config::Configuration;
use metrics2::{Filter, ManualClock, MetricsSystem, jmx};
use queue_metrics::events::Replay;
use queue_metrics::{ClusterMetricsInfo, QueueTree, UserMetricsInfo};
use serde_json::{Map, Value};
use support::{recorded, shared};

/// What timing adds to a log of plain calls. Hadoop has no such figures, so the cases say nothing of them.
const TIMED_FIGURES: [&str; 4] =
    ["AggregateMemoryMBSeconds", "AggregateVcoreSeconds", "AggregateResourceSeconds.*", "Starved"];

fn own_cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("conformance/cases")
}

fn cases(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

/// Calls `visit` at each snapshot, with its number and `/jmx` document. Returns the number of events.
fn replay(case: &Path, timing: bool, mut visit: impl FnMut(usize, Value, &QueueTree)) -> usize {
    let mut configuration = Configuration::new();
    configuration.add_file(case.join("yarn-site.xml")).unwrap();
    let system = MetricsSystem::with_clock("ResourceManager", ManualClock::new());
    let tree = QueueTree::builder().timing(timing).configure(&configuration).unwrap();
    let mut replay = Replay::new(tree, &system).unwrap();
    let log: Box<dyn Read> = match File::open(case.join("events.jsonl")) {
        Ok(plain) => Box::new(plain),
        Err(_) => Box::new(GzDecoder::new(File::open(case.join("events.jsonl.gz")).unwrap())),
    };
    let (tree, mut snapshots) = (replay.tree().clone(), 0..);
    let steps =
        replay.read(log).map(|step| step.unwrap_or_else(|error| panic!("{}: {error}", case.display())));
    let steps = steps.inspect(|step| {
        if let Some(snapshot) = step.snapshot() {
            visit(snapshots.next().unwrap(), serde_json::from_str(&jmx::encode(snapshot)).unwrap(), &tree);
        }
    });
    steps.count()
}

fn lines(file: PathBuf) -> Vec<Value> {
    fs::read_to_string(file)
        .unwrap_or_default()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn check(case: &Path, timing: bool) -> usize {
    let (expected, cluster) =
        (lines(case.join("expected.jsonl")), lines(case.join("expected-cluster.jsonl")));
    let ignore = fs::read_to_string(case.join("ignore.txt")).unwrap_or_default();
    let timed = TIMED_FIGURES.into_iter().filter(|_| timing);
    let compared =
        ignore.lines().chain(timed).fold(Filter::glob(), |filter, glob| filter.exclude(glob).unwrap());
    let mut snapshots = 0;
    let events = replay(case, timing, |index, document, tree| {
        snapshots += 1;
        let place = format!("{}, snapshot {index}", case.display());
        let beans = document["beans"].as_array().unwrap().iter().map(|bean| bean.as_object().unwrap());
        let beans: BTreeMap<&str, _> =
            beans.map(|bean| (bean["modelerType"].as_str().unwrap(), bean)).collect();
        let expected = expected[index]["beans"].as_object().unwrap();
        assert_eq!(beans.keys().collect::<Vec<_>>(), expected.keys().collect::<Vec<_>>(), "{place}");
        for (source, bean) in beans {
            assert_eq!(bean["name"], format!("Hadoop:service=ResourceManager,name={source}"));
            check_bean(bean, expected[source].as_object().unwrap(), &compared, &format!("{place}, {source}"));
        }
        if !cluster.is_empty() {
            check_cluster(tree, &cluster[index]["clusterMetrics"], &place);
        }
    });
    assert!(snapshots > 0 && snapshots == expected.len(), "{}", case.display());
    events
}

fn check_bean(ours: &Map<String, Value>, expected: &Map<String, Value>, compared: &Filter, place: &str) {
    for key in expected.keys() {
        assert!(ours.contains_key(key), "{place}: {key} is missing");
    }
    let is_listed =
        |key: &str| !["name", "modelerType", "tag.Hostname"].contains(&key) && !catalog::is_our_addition(key);
    for (key, value) in ours.iter().filter(|(key, _)| is_listed(key) && compared.accepts(key)) {
        let zero = if key.starts_with("tag.") { Value::Null } else { 0.into() };
        let wanted = expected.get(key).unwrap_or(&zero);
        let agrees = match (value.as_f64(), wanted.as_f64()) {
            (Some(ours), Some(wanted)) if key.ends_with("AvgTime") => {
                (ours - wanted).abs() <= 1e-9 * wanted.abs()
            }
            (Some(ours), Some(wanted)) if key.ends_with("Capacity") => ours as f32 == wanted as f32,
            _ => value == wanted,
        };
        assert!(agrees, "{place}: {key} is {value}, and Hadoop has {wanted}");
    }
}

fn check_cluster(tree: &QueueTree, expected: &Value, place: &str) {
    let mut ours = serde_json::to_value(ClusterMetricsInfo::new(tree)).unwrap();
    if tree.scheduler() == queue_metrics::Scheduler::Capacity {
        // Hadoop takes these from its scheduler, so the cases lack them.
        ours.as_object_mut().unwrap().retain(|key, _| !key.to_lowercase().contains("crosspartition"));
    }
    assert_eq!(&ours, expected, "{place}");
}

#[test]
fn small_cases_give_hadoops_figures() {
    let cases = cases(&own_cases());
    assert_eq!(cases.len(), 38);
    cases.iter().for_each(|case| _ = check(case, true));
}

#[test]
fn so_they_do_without_timing() {
    cases(&own_cases()).iter().for_each(|case| _ = check(case, false));
}

#[test]
#[ignore = "needs ../shared"]
fn all_cases_and_both_real_traces_give_hadoops_figures() {
    let events: Vec<usize> = cases(&shared("conformance")).iter().map(|case| check(case, true)).collect();
    assert_eq!((events.len(), events.iter().max()), (43, Some(&70_072)));
}

#[test]
fn rest_documents_are_hadoops_byte_for_byte() {
    let sample =
        |name: &str| fs::read_to_string(recorded(&format!("rest-samples/{name}"))).unwrap().trim().to_owned();
    let mut compared = 0;
    for scheduler in ["fifo", "capacity"] {
        replay(&own_cases().join(format!("cluster_info_{scheduler}")), true, |index, _, tree| {
            if index == 1 {
                let (cluster, alice) = (ClusterMetricsInfo::new(tree), UserMetricsInfo::new(tree, "alice"));
                assert_eq!(cluster.to_json(), sample(&format!("cluster-{scheduler}.json")));
                assert_eq!(cluster.to_xml(), sample(&format!("cluster-{scheduler}.xml")));
                assert_eq!(
                    (alice.to_json(), alice.to_xml()),
                    (sample("user-alice.json"), sample("user-alice.xml"))
                );
                compared += 1;
            }
        });
    }
    assert_eq!(compared, 2);
}

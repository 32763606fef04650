//! Queue files that are past a limit.

use metrics2::config::Configuration;
use metrics2::{MetricsSystem, jmx};
use queue_metrics::{QueueDefinitions, QueueTree};

/// Each of `count` items has its number in place of `#`.
fn numbered(item: &str, count: usize) -> String {
    (0..count).map(|number| item.replace('#', &number.to_string())).collect()
}

/// `settings` is like `root.queues=a;root.a.capacity=100`.
fn capacity(settings: &str) -> Result<QueueDefinitions, String> {
    let mut configuration = Configuration::new();
    for (key, value) in settings.split(';').map(|setting| setting.split_once('=').unwrap()) {
        configuration.set(&format!("yarn.scheduler.capacity.{key}"), value);
    }
    QueueDefinitions::from_capacity_configuration(&configuration).map_err(|error| error.to_string())
}

/// So many `types` are declared, from `t0` on.
fn fair(body: &str, types: usize) -> Result<QueueDefinitions, String> {
    let (file, mut configuration) = (tempfile::NamedTempFile::new().unwrap(), Configuration::new());
    std::fs::write(&file, format!("<allocations>{body}</allocations>")).unwrap();
    configuration.set("yarn.resource-types", numbered("t#,", types));
    QueueDefinitions::from_fair_file(&file, &configuration).map_err(|error| error.to_string())
}

fn labels(count: usize) -> String {
    numbered(";root.accessible-node-labels.l#.maximum-capacity=100", count)
}

fn default_maximum(types: usize) -> String {
    format!("<queueMaxResourcesDefault>{}</queueMaxResourcesDefault>", numbered("t#=1,", types))
}

#[test]
fn labels_types_and_values_are_refused_past_their_limits() {
    let with = |settings: &str| capacity(&format!("root.queues=a;root.a.capacity=100{settings}"));
    let maximum = |amounts: &str| format!(";root.a.maximum-capacity=[{amounts}]");
    assert!(with(&(labels(256) + &maximum(&numbered("t#=1,", 256)))).is_ok());
    assert!(fair(&default_maximum(256), 300).is_ok());

    let long = "x".repeat(1025);
    for (outcome, cause) in [
        (with(&labels(257)), "at most 256 labels"),
        (with(&format!(";root.accessible-node-labels.{long}.capacity=100")), "at most 1024 bytes"),
        (with(&format!(";root.a.accessible-node-labels={long}")), "at most 1024 bytes"),
        (with(&maximum(&numbered("t#=1,", 257))), "more than 256 custom resource types"),
        (with(&maximum(&format!("{long}=1"))), "1 to 1024 bytes"),
        (with(&format!(";root.a.state={}", " ".repeat(16 << 20))), "values come to more than 16 MiB"),
        (fair(&default_maximum(257), 300), "more than 256 custom resource types"),
        (fair(&numbered("<queue name='q#'/>", 100_000), 0), "more than 100000 queues"),
    ] {
        assert!(outcome.unwrap_err().contains(cause), "{cause}");
    }
}

/// Each of the three is within its own limit, and the files are short.
#[test]
fn queues_times_partitions_times_types_have_a_limit() {
    let by_capacity = |queues: usize, partitions: usize, types: usize| {
        let (names, amounts) = (numbered("q#,", queues - 1), numbered("t#=1,", types - 2));
        let labels = labels(partitions - 1);
        capacity(&format!(
            "legacy-queue-mode.enabled=false;root.queues={names};root.q0.capacity=[{amounts}]{labels}"
        ))
    };
    let fairly = |queues: usize| fair(&numbered("<queue name='q#'/>", queues - 1), 248);
    assert!(by_capacity(100, 200, 200).is_ok() && fairly(16_000).is_ok());
    for outcome in [by_capacity(101, 200, 200), fairly(16_001)] {
        assert!(outcome.unwrap_err().contains("come to more than 4000000 amounts"));
    }
}

#[test]
fn types_that_another_file_declares_count_towards_that_limit() {
    let mut configuration = Configuration::new();
    configuration.set("yarn.scheduler.capacity.root.queues", numbered("q#,", 20_000));
    configuration.set("yarn.resource-types", numbered("t#,", 256));
    let error = QueueDefinitions::from_capacity_configuration(&configuration).unwrap_err();
    assert!(error.to_string().contains("(20001, 1 and 258) come to more than"), "{error}");
}

/// A default that was read again for each queue would cost its length each time.
#[test]
fn a_default_for_every_queue_is_read_once() {
    let (names, blanks) = (numbered("q#,", 20), " ".repeat(1 << 20));
    for key in ["max-parallel-apps", "minimum-user-limit-percent", "user-limit-factor"] {
        capacity(&format!("root.queues={names};root.q0.capacity=100;{key}=1{blanks}")).unwrap();
    }
}

#[test]
fn switches_and_templates_count_among_the_values() {
    let blanks = " ".repeat(16 << 20);
    for setting in [
        "legacy-queue-mode.enabled=true",
        "root.allow-zero-capacity-sum=true",
        "root.a.auto-create-child-queue.enabled=true",
        "root.a.auto-queue-creation-v2.enabled=true;root.a.auto-queue-creation-v2.template.capacity=1w",
    ] {
        let outcome = capacity(&format!("root.queues=a;root.a.capacity=100;{setting}{blanks}"));
        assert!(outcome.is_err_and(|error| error.contains("values come to more than 16 MiB")), "{setting}");
    }
}

#[test]
fn templates_bring_no_types_past_the_limit() {
    let templates = numbered(";root.q#.capacity=[type#x=1]", 300);
    let definitions = capacity(&format!("root.auto-queue-creation-v2.enabled=true{templates}")).unwrap();
    let system = MetricsSystem::new("ResourceManager");
    let _tree = QueueTree::builder().definitions(definitions).register(&system).unwrap();
    let document = jmx::encode(&system.snapshot());
    assert_eq!((0..300).filter(|number| document.contains(&format!("type{number}x"))).count(), 256);
}

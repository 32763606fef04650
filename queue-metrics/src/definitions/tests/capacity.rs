use metrics2::config::Configuration;

use super::mb_and_cores;
use crate::definitions::capacity::{AppLimits, CapacityQueues, NodeLabels, QueueState, Share};
use crate::model::Resource;

const NEW_MODE: &str = "legacy-queue-mode.enabled=false";

/// `settings` are `key=value`, with `;` between them and without the keys' prefix.
fn read(settings: &str) -> Result<CapacityQueues, String> {
    let mut configuration = Configuration::new();
    for (key, value) in settings.split(';').map(|setting| setting.split_once('=').unwrap()) {
        configuration.set(&format!("yarn.scheduler.capacity.{}", key.trim()), value);
    }
    CapacityQueues::read(&configuration).map_err(|error| error.to_string())
}

fn shares(settings: &str, size: &Resource) -> Vec<Share> {
    read(settings).unwrap().shares("", size).into_iter().skip(1).flatten().collect()
}

fn guarantees(settings: &str, memory_mb: i64, vcores: i64) -> Vec<(i64, i64)> {
    shares(settings, &Resource::new(memory_mb, vcores)).iter().map(|it| mb_and_cores(&it.guarantee)).collect()
}

#[test]
fn percentages_follow_the_size_and_keep_their_ratios_in_an_empty_cluster() {
    let settings = "root.queues=a,b; root.a.capacity=90; root.b.capacity=10; root.b.maximum-capacity=50;
        root.b.queues=c,d; root.b.c.capacity=25; root.b.d.capacity=75; root.b.d.maximum-capacity=-1";
    assert_eq!(guarantees(settings, 1000, 100), [(899, 89), (100, 10), (25, 2), (75, 7)]);
    assert_eq!(guarantees(&format!("{settings};{NEW_MODE}"), 1000, 100)[0], (900, 90));
    let c = &shares(settings, &Resource::default())[2];
    assert_eq!(
        [c.capacity, c.absolute_capacity, c.max_capacity, c.absolute_max_capacity],
        [0.25, 0.025, 1.0, 0.5]
    );
    assert!(c.guarantee.is_zero());
}

#[test]
fn a_weight_shows_as_no_capacity_only_in_legacy_mode() {
    let settings = "root.queues=a,b,c; root.a.capacity=1w; root.b.capacity=3W; root.c.capacity=0w";
    let ratios = |settings: &str| {
        let b = &shares(settings, &Resource::new(400, 4))[1];
        (b.capacity, b.normalized_weight, b.absolute_capacity, mb_and_cores(&b.guarantee))
    };
    assert_eq!(ratios(settings), (0.0, 0.75, 0.75, (300, 3)));
    assert_eq!(ratios(&format!("{settings};{NEW_MODE}")), (0.75, 0.0, 0.75, (300, 3)));
    assert_eq!(guarantees("root.queues=a; root.a.capacity=0w", 400, 4), [(0, 0)]);
}

#[test]
fn amounts_shrink_in_proportion_and_never_grow() {
    let settings = "root.queues=a,b; root.a.capacity=[memory=3Gi,vcores=3]; root.b.capacity=[ Memory = 1024 , vcores=9 ]";
    assert_eq!(guarantees(settings, 1 << 20, 100), [(3072, 3), (1024, 9)]);
    assert_eq!(guarantees(settings, 2048, 6), [(1536, 1), (512, 4)]);
    assert_eq!(guarantees(settings, 0, 6), [(0, 0), (0, 0)], "no memory, so no cores");
    assert_eq!(guarantees(settings, -5, i64::MAX), [(0, 0), (0, 0)]);
}

#[test]
fn amounts_come_before_percentages_and_those_before_weights() {
    let settings = format!(
        "{NEW_MODE}; root.queues=a,b,c,d; root.a.capacity=1w; root.b.capacity=50;
         root.c.capacity=[memory=200,vcores=10%]; root.d.capacity=2w"
    );
    assert_eq!(guarantees(&settings, 1000, 20), [(133, 3), (400, 10), (200, 2), (267, 5)]);
    let greedy = format!("{NEW_MODE}; root.queues=a,b; root.a.capacity=80; root.b.capacity=80");
    assert_eq!(guarantees(&greedy, 100, 10), [(80, 8), (20, 2)]);
}

#[test]
fn no_limit_differs_from_none_of_a_type() {
    let settings = "root.queues=a,b; root.a.capacity=[memory=500]; root.b.capacity=[memory=500];
        root.a.maximum-capacity=[memory=600,gpu=0]; root.a.queues=c; root.a.c.capacity=[memory=500]";
    let shares = shares(settings, &Resource::new(1000, 10).with("gpu", 4));
    let limits = |share: &Share| ["memory-mb", "vcores", "gpu"].map(|name| share.limit.get(name));
    assert_eq!([0, 2].map(|queue| limits(&shares[queue])), [[Some(600), None, Some(0)]; 2]);
    assert_eq!(limits(&shares[1]), [None; 3]);
    assert_eq!(shares[2].maximum, Resource::new(600, 10));
    assert_eq!(shares[1].maximum.get("gpu"), 4);
}

#[test]
fn the_dominant_calculator_compares_the_largest_part() {
    let settings = "root.queues=a; root.a.capacity=[memory=100,vcores=5]";
    let capacity = |settings: &str| shares(settings, &Resource::new(1000, 10))[0].absolute_capacity;
    assert_eq!(capacity(settings), 0.1);
    assert_eq!(capacity(&format!("{settings}; resource-calculator=org.DominantResourceCalculator")), 0.5);
}

#[test]
fn labels_state_and_app_limits_are_inherited_or_worked_out() {
    let settings = "root.queues=a,b; root.a.capacity=25; root.b.capacity=75; max-parallel-apps=9;
        root.a.accessible-node-labels=red; root.a.accessible-node-labels.red.capacity=100; root.a.state= stopped;
        root.a.queues=c; root.a.c.capacity=100; root.a.c.accessible-node-labels.red.capacity=100;
        root.a.c.minimum-user-limit-percent=10; root.a.c.user-limit-factor=2; root.a.c.max-parallel-apps=3;
        root.b.accessible-node-labels= ; root.b.user-limit-factor=-1; root.b.minimum-user-limit-percent=1";
    let queues = read(settings).unwrap();
    let [_, a, b, c] = &queues.queues[..] else { panic!("{queues:?}") };
    assert_eq!((c.state, b.state, &c.labels), (QueueState::Stopped, QueueState::Running, &a.labels));
    assert_eq!((b.max_parallel_apps, c.max_parallel_apps), (Some(9), Some(3)));
    assert_eq!(b.labels, NodeLabels::Only(Default::default()));
    let red = queues.shares("red", &Resource::new(64, 2));
    assert_eq!((&red[2], &red[3].as_ref().unwrap().guarantee), (&None, &Resource::new(64, 2)));

    let limits = |total, per_user| Some(AppLimits { total, per_user });
    assert_eq!(
        queues.app_limits(|_| Resource::default()),
        [None, None, limits(7500, 7500), limits(10_000, 2000)]
    );
    let last = |settings: &str| {
        let queues = read(&format!("{settings}; global-queue-max-application=40")).unwrap();
        queues.app_limits(|_| Resource::new(100, 1)).pop().unwrap()
    };
    assert_eq!(last(settings), limits(40, 8));
    assert_eq!(last("root.queues=a; root.a.capacity=[memory=50]"), limits(20, 20));
}

#[test]
fn what_yarn_rejects_is_an_error_with_its_key() {
    let amounts = "root.a.capacity=[memory=10]; root.a.queues=c";
    for (settings, error) in [
        ("root.queues= ", "root.queues: root must have child"),
        ("root.queues=a,a", "root.queues: \"a\" is listed twice"),
        ("root.queues=a.b", "root.queues: the name \"a.b\" holds a dot"),
        ("root.a.capacity=99.9", "root.queues: the capacities of these queues add up to 99.9, not 100"),
        ("root.a.queues=c", "root.a.queues: the capacities of these queues add up to 0,"),
        (
            "root.a.accessible-node-labels.x.capacity=5",
            "root.queues: the capacities of these queues for the label",
        ),
        ("root.a.capacity=101", "root.a.capacity: expected a percentage"),
        ("root.a.capacity=NaN", "root.a.capacity: expected a percentage"),
        ("root.a.capacity=10001w", "root.a.capacity: expected a percentage"),
        ("root.a.capacity=[memory=4GB]", "root.a.capacity: expected an item"),
        ("root.a.capacity=[memory=1e30Pi]", "root.a.capacity: expected an item"),
        ("root.a.capacity=[memory=5%]", "root.a.capacity: only amounts may stand in brackets"),
        ("root.a.maximum-capacity=2w", "root.a.maximum-capacity: a maximum cannot be a weight"),
        (
            "root.queues=a,b; root.b.capacity=1w",
            "root.b.capacity: its form is weight, where root.a has percentage",
        ),
        (
            "root.a.queues=c; root.a.c.capacity=[memory=1]",
            "root.a.c.capacity: a queue and its parent must both",
        ),
        (
            &format!("{amounts}; root.a.c.capacity=[memory=11]"),
            "root.a.capacity: 10 memory-mb is less than the 11",
        ),
        (
            &format!("{amounts}; root.a.maximum-capacity=[memory=9]"),
            "root.a.maximum-capacity: 9 memory-mb is below",
        ),
        (
            &format!("{amounts}; root.a.maximum-capacity=[memory=20]; root.a.c.maximum-capacity=[memory=21]"),
            "root.a.c.maximum-capacity: 21 memory-mb is above the parent's",
        ),
        (
            "root.queues=b,a; root.b.capacity=[memory=1]",
            "root.a.capacity: its form is percentage, where root.b has absolute",
        ),
        (
            &format!(
                "{amounts}; root.a.c.capacity=[memory=10,vcores=1]; resource-calculator=DominantResourceCalculator"
            ),
            "root.a.capacity: 0 vcores is less than the 1",
        ),
        (
            "root.a.accessible-node-labels.x.maximum-capacity=120",
            "root.a.accessible-node-labels.x.maximum-capacity: exp",
        ),
        ("root.a.state=draining", "root.a.state: expected RUNNING or STOPPED"),
        (
            "root.state=STOPPED; root.a.state=RUNNING",
            "root.a.state: a queue cannot run under a stopped parent",
        ),
        (
            "root.a.accessible-node-labels=x; root.a.queues=c; root.a.c.accessible-node-labels=*",
            "root.a.c.accessible-node-labels: \"*\" is not among the parent's",
        ),
        ("root.a.maximum-applications=1.5", "root.a.maximum-applications: expected a whole number"),
        ("user-limit-factor=lots", "user-limit-factor: expected a number"),
    ] {
        let found = read(&format!("root.queues=a; root.a.capacity=100; {settings}")).unwrap_err();
        assert!(found.starts_with(&format!("yarn.scheduler.capacity.{error}")), "{settings}: {found}");
    }
}

#[test]
fn a_sum_may_be_a_little_off_or_zero_under_a_parent_with_no_percentage() {
    for (settings, cores) in [
        ("root.a.capacity=99.95", 9),
        ("root.a.capacity=1w; root.a.queues=c", 10),
        ("root.queues=a,b; root.b.capacity=100; root.a.queues=c", 0),
        ("root.allow-zero-capacity-sum=TRUE", 0),
    ] {
        assert_eq!(guarantees(&format!("root.queues=a; {settings}"), 10, 10)[0].1, cores, "{settings}");
    }
}

#[test]
fn a_wide_tree_is_divided_and_one_past_a_limit_is_refused() {
    let flat = |count| (0..count).map(|number| format!("q{number},")).collect::<String>();
    let weights: String = (0..20_000).map(|number| format!(";root.q{number}.capacity=1w")).collect();
    let wide = guarantees(&format!("{NEW_MODE}; root.queues={}{weights}", flat(20_000)), 60_000, 20_000);
    assert_eq!(wide, vec![(3, 1); 20_000]);

    let deep: Vec<_> = (0..64).map(|depth| format!("root{}.queues=q", ".q".repeat(depth))).collect();
    let long = "x".repeat(4000);
    for (settings, error) in [
        (format!("root.queues={}", flat(100_000)), "more than 100000 queues"),
        (deep.join(";"), "more than 64 queues deep"),
        (format!("root.queues={long}; root.{long}.queues={}", flat(5000)), "paths come to more than 16 MiB"),
        (format!("root.queues=a; root.a.accessible-node-labels={}", flat(257)), "at most 256 labels"),
    ] {
        assert!(read(&settings).unwrap_err().contains(error), "{error}");
    }
}

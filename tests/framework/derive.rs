use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use metrics2::testing::{assert_counter, assert_gauge, assert_tag, get_metrics, get_tag};
use metrics2::*;

use crate::{Rpc, metric_names};

/// A node's disks.
///
/// Not part of the description.
#[derive(Default, Metrics)]
#[metrics(name = "Disks", context = "dfs")]
#[metric("Mounts in use", gauge, method = get_mounts)]
#[metric(tag, method = getter)]
struct Node {
    #[metric("Given")]
    /// Ignored.
    read_kb: MutableCounterInt,
    /// From the
    /// comment.
    #[metric]
    used_vcores_2_gb: MutableGaugeFloat,
    #[metric(name = "running_0")]
    young: MutableGaugeInt,
    #[metric(tag)]
    r#type: Option<String>,
    #[metric(tag)]
    state: MutableTag,
    mounts: Vec<String>,
}

impl Node {
    fn get_mounts(&self) -> usize {
        self.mounts.len()
    }

    fn getter(&self) -> &str {
        "kept whole"
    }
}

#[test]
fn names_and_descriptions_follow_the_rules() {
    let node = Node { mounts: vec!["/a".into()], ..Default::default() };
    node.state.set("up");
    let records = get_metrics(&node);
    assert_eq!(
        (records[0].name(), records[0].info().description(), records[0].context()),
        ("Disks", "A node's disks.", "dfs")
    );
    assert_eq!(metric_names(&records), ["ReadKB", "UsedVCores2GB", "running_0", "Mounts"]);
    let descriptions: Vec<&str> =
        records[0].metrics().iter().map(|metric| metric.info().description()).collect();
    assert_eq!(descriptions, ["Given", "From the comment.", "running_0", "Mounts in use"]);
    assert_gauge("Mounts", 1, &records);
    assert_tag("Getter", "kept whole", &records);
    assert_eq!((get_tag("Type", &records), get_tag("State", &records)), (None, Some("up".into())));
}

#[test]
fn a_struct_is_flattened_or_nested_under_its_fields_name() {
    #[derive(Default, Metrics)]
    struct Service {
        #[metric(flatten)]
        base: Rpc,
        #[metric]
        admin: Arc<Rpc>,
    }
    let records = get_metrics(&Service::default());
    assert_eq!(
        metric_names(&records),
        ["Calls", "WaitNumOps", "WaitAvgTime", "AdminCalls", "AdminWaitNumOps", "AdminWaitAvgTime"]
    );
    assert_eq!(records[0].context(), "default");
}

#[test]
fn generics_aliases_and_users_own_types_work() {
    type Shared = Arc<MutableCounterLong>;

    #[derive(Default)]
    struct Own(AtomicI64);

    impl MutableMetric for Own {
        fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, _all: bool) {
            record.gauge(info, self.0.load(Relaxed));
        }
    }

    #[derive(Metrics)]
    struct Generic<'a, M, T, const N: usize> {
        #[metric]
        any: M,
        #[metric]
        borrowed: &'a Shared,
        #[metric]
        absent: Option<Shared>,
        _other: [T; N],
    }

    let shared = Shared::default();
    shared.incr();
    let records =
        get_metrics(&Generic { any: Own(7.into()), borrowed: &shared, absent: None, _other: ["x"] });
    assert_eq!(metric_names(&records), ["Any", "Borrowed"]);
    assert_gauge("Any", 7, &records);
    assert_counter("Borrowed", 1, &records);
}

#[test]
fn plain_numbers_work_under_a_lock() {
    #[derive(Metrics)]
    struct State(#[metric(counter, name = "Done")] u64, #[metric(gauge, int, name = "Open")] i64);

    let records = get_metrics(&Mutex::new(State(u64::MAX, -3)));
    assert_eq!(records[0].metric("Done"), Some(&MetricValue::CounterLong(u64::MAX)));
    assert_eq!(records[0].metric("Open"), Some(&MetricValue::GaugeInt(-3)));
}

#[test]
fn works_inside_a_macro_and_beside_shadowed_names() {
    macro_rules! counters {
        ($name:ident: $($field:ident $kind:ty),*) => {
            #[derive(Default, Metrics)]
            struct $name { $(#[metric] $field: $kind),* }
        };
    }
    #[allow(dead_code)]
    struct Option;
    counters!(Made: record MutableCounterLong, all MutableGaugeLong, collector MutableGaugeInt);
    assert_eq!(metric_names(&get_metrics(&Made::default())), ["Record", "All", "Collector"]);
}

#[test]
#[expect(deprecated, reason = "the derive warns of each of these options")]
fn an_option_that_a_metric_has_no_use_for_still_compiles() {
    #[derive(Default, Metrics)]
    struct Disk {
        #[metric(extended, interval = 5, inverse)]
        reads: MutableCounterLong,
    }
    assert_eq!(metric_names(&get_metrics(&Disk::default())), ["Reads"]);
}

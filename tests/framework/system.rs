use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, mpsc};

use metrics2::testing::{assert_counter, assert_tag, get_metrics};
use metrics2::{Error, Metrics, MetricsSystem, MutableCounterLong};
use parking_lot::Mutex;

use crate::{Rpc, record_names, source};

static OFFERED: LazyLock<Rpc> = LazyLock::new(Rpc::default);
metrics2::offer_source!("Offered", OFFERED);

#[test]
fn names_are_unique_until_they_are_unregistered() {
    let system = MetricsSystem::new("Test");
    system.set_hostname("node1");
    for name in ["B", "A"] {
        system.register(name, Rpc::default()).unwrap();
    }
    assert!(matches!(system.register("B", Rpc::default()), Err(Error::DuplicateSource(_))));
    assert!(system.unregister("B") && !system.unregister("B") && system.source("B").is_none());
    system.register("B", Rpc::default()).unwrap();
    assert_eq!(system.snapshot().sources().map(|(name, _)| name).collect::<Vec<_>>(), ["A", "B"]);
    assert_tag("Hostname", "node1", system.snapshot());
}

#[test]
fn a_static_source_is_offered() {
    let system = MetricsSystem::new("Test");
    system.register_offered().unwrap();
    OFFERED.calls.incr();
    assert_counter("Calls", 1, get_metrics(&system.source("Offered").unwrap()));
}

/// YUNIKORN-3090
#[test]
fn a_name_that_only_flattening_repeats_is_refused_at_registration() {
    #[derive(Default, Metrics)]
    struct Twice {
        #[metric(flatten)]
        rpc: Rpc,
        #[metric]
        calls: MutableCounterLong,
    }
    let refusal = MetricsSystem::new("Test").register("Twice", Twice::default());
    assert!(matches!(refusal, Err(Error::DuplicateMetric(name)) if name == "Calls"));
}

/// metrics-rs/metrics#368
#[test]
fn systems_share_nothing_across_threads() {
    let count = |calls: u64| {
        let system = MetricsSystem::new("Test");
        let rpc = system.register("Rpc", Rpc::default()).unwrap();
        std::thread::spawn(move || rpc.calls.incr_by(calls)).join().unwrap();
        assert_counter("Calls", calls, system.snapshot());
    };
    std::thread::scope(|scope| drop([1, 2].map(|calls| scope.spawn(move || count(calls)))));
}

#[test]
fn a_source_that_panics_costs_only_its_own_records() {
    let (system, reads) = (MetricsSystem::new("Test"), AtomicU32::new(0));
    let faulty = source(move |collector| {
        collector.add_record("Half").gauge("Before", 1);
        assert_eq!(reads.fetch_add(1, Relaxed), 0, "a bug in the source");
    });
    system.register("Faulty", faulty).unwrap();
    system.register("Rpc", Rpc::default()).unwrap();
    let snapshot = system.snapshot();
    assert_eq!(record_names(snapshot.records()), ["Rpc", "MetricsSystem"]);
    assert_counter("SourcePanics", 1, &snapshot);
}

/// HADOOP-8050
#[test]
fn a_source_may_wait_for_a_thread_that_unregisters_another() {
    let (system, lock, (entered, collecting)) =
        (MetricsSystem::new("Test"), Arc::new(Mutex::new(())), mpsc::channel());
    let own = Arc::clone(&lock);
    system.register("Locking", source(move |_| drop((entered.send(()), own.lock())))).unwrap();
    system.register("Rpc", Rpc::default()).unwrap();
    collecting.recv().unwrap();

    let guard = lock.lock();
    std::thread::scope(|scope| {
        scope.spawn(|| system.publish_now());
        collecting.recv().unwrap();
        assert!(system.unregister("Rpc"));
        drop(guard);
    });
}

#[test]
fn a_source_may_register_another_while_it_is_collected() {
    let system = MetricsSystem::new("Test");
    let (own, number) = (system.clone(), AtomicU32::new(0));
    let breeder =
        source(move |_| _ = own.register(number.fetch_add(1, Relaxed).to_string(), Rpc::default()).unwrap());
    system.register("Breeder", breeder).unwrap();
    assert_eq!([system.snapshot(), system.snapshot()].map(|snapshot| snapshot.records().len()), [1, 2]);
}

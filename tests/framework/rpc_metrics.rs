//! A source shaped like Hadoop's `RpcMetrics`, ported with the derive alone.

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use metrics2::testing::{assert_counter, assert_gauge, assert_tag, get_metrics, with_tag};
use metrics2::{
    Error, Family, LabelValue, Labels, ManualClock, Metrics, MetricsSystem, MutableCounterLong,
    MutableQuantiles, MutableRate,
};

use crate::metric_names;

const RECORD: &str = "rpc";
const MINUTE: u64 = 60;
const SLOW_CALLS: &str = "RpcSlowCalls";
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, LabelValue)]
enum Outcome {
    Served,
    #[label(name = "backed-off")]
    BackedOff,
}

#[derive(Labels)]
struct Call {
    outcome: Outcome,
}

#[derive(Default, Metrics)]
struct Percentiles {
    #[metric(name = concat!("RpcQueueTime", 300, "s"), value_name = "Latency", interval = 5 * MINUTE)]
    queue_time: MutableQuantiles,
    #[metric(name = "RpcProcessingTime3600s", value_name = "Latency", interval = HOUR)]
    processing_time: MutableQuantiles,
}

#[derive(Metrics)]
#[metrics(name = RECORD, context = "rpc")]
#[metric(gauge, method = num_dropped_connections)]
#[metric(tag, display, method = leader)]
struct RpcMetrics {
    #[metric(tag, name = "port")]
    port: u16,
    #[metric(tag, display)]
    address: SocketAddr,
    #[metric(tag)]
    last_outcome: Outcome,
    #[metric(counter)]
    received_bytes: Arc<AtomicUsize>,
    #[metric]
    rpc_queue_time: MutableRate,
    #[metric(name = SLOW_CALLS)]
    slow: MutableCounterLong,
    #[metric(flatten)]
    percentiles: Option<Percentiles>,
    #[metric(gauge)]
    num_open_connections: Arc<AtomicUsize>,
    #[metric(gauge)]
    backing_off: AtomicBool,
    #[metric(gauge)]
    call_queue_length: Option<u32>,
    #[metric]
    calls: Family<Call, MutableCounterLong>,
}

impl RpcMetrics {
    fn new(connections: &Arc<AtomicUsize>, is_detailed: bool) -> Self {
        Self {
            port: 8020,
            address: ([10, 0, 0, 1], 8020).into(),
            last_outcome: Outcome::Served,
            received_bytes: Arc::default(),
            rpc_queue_time: MutableRate::new(),
            slow: MutableCounterLong::new(),
            percentiles: is_detailed.then(Percentiles::default),
            num_open_connections: Arc::clone(connections),
            backing_off: AtomicBool::new(true),
            call_queue_length: is_detailed.then_some(7),
            calls: Family::default(),
        }
    }

    fn num_dropped_connections(&self) -> Option<u64> {
        self.call_queue_length.map(|_| 2)
    }

    fn leader(&self) -> Option<SocketAddr> {
        self.call_queue_length.map(|_| self.address)
    }
}

#[test]
fn every_field_is_published_under_hadoops_name() {
    let (clock, connections) = (ManualClock::new(), Arc::new(AtomicUsize::new(0)));
    let system = MetricsSystem::with_clock("NameNode", clock.clone());
    let rpc = system.register("RpcActivityForPort8020", RpcMetrics::new(&connections, true)).unwrap();
    connections.store(3, Relaxed);
    rpc.received_bytes.store(512, Relaxed);
    rpc.calls.get_or_create(&Call { outcome: Outcome::BackedOff }).incr();
    let percentiles = rpc.percentiles.as_ref().unwrap();
    percentiles.queue_time.add(40);
    percentiles.processing_time.add(90);

    clock.advance(Duration::from_secs(299));
    assert_gauge("RpcQueueTime300sNumOps", 0, system.snapshot());
    clock.advance(Duration::from_secs(1));
    let snapshot = system.snapshot();
    let record = &snapshot.records()[0];
    assert_eq!(record.name(), "rpc");
    for (tag, text) in [
        ("port", "8020"),
        ("Address", "10.0.0.1:8020"),
        ("Leader", "10.0.0.1:8020"),
        ("LastOutcome", "Served"),
    ] {
        assert_tag(tag, text, record);
    }
    for (gauge, level) in [
        ("RpcQueueTime300s99thPercentileLatency", 40),
        ("RpcProcessingTime3600sNumOps", 0),
        ("NumOpenConnections", 3),
        ("BackingOff", 1),
        ("CallQueueLength", 7),
        ("NumDroppedConnections", 2),
    ] {
        assert_gauge(gauge, level, record);
    }
    assert_counter("ReceivedBytes", 512, record);
    assert_counter("Calls", 1, with_tag("outcome", "backed-off", &snapshot));
    clock.advance(Duration::from_secs(3300));
    assert_gauge("RpcProcessingTime3600s50thPercentileLatency", 90, system.snapshot());
}

#[test]
fn what_is_none_is_left_out() {
    let records = get_metrics(&RpcMetrics::new(&Arc::default(), false));
    assert_eq!(
        metric_names(&records).join(" "),
        "ReceivedBytes RpcQueueTimeNumOps RpcQueueTimeAvgTime RpcSlowCalls NumOpenConnections BackingOff"
    );
    assert_eq!(records[0].tag("Leader"), None);
}

#[test]
fn generic_fields_may_be_displayed_or_optional() {
    #[derive(Metrics)]
    struct Shard<K, V: Display, N> {
        #[metric(tag, display)]
        key: K,
        #[metric(tag, display)]
        owner: Option<V>,
        #[metric(gauge)]
        size: Option<N>,
    }
    let records = get_metrics(&Shard { key: 'k', owner: Some(1.5), size: Some(4) });
    assert_eq!((records[0].tag("Key"), records[0].tag("Owner")), (Some("k"), Some("1.5")));
    assert_gauge("Size", 4, &records);
}

#[test]
fn a_constant_that_repeats_a_name_is_refused_at_registration() {
    #[derive(Default, Metrics)]
    struct Twice {
        #[metric]
        rpc_slow_calls: MutableCounterLong,
        #[metric(name = SLOW_CALLS)]
        slow: MutableCounterLong,
    }
    let refusal = MetricsSystem::new("NameNode").register("Rpc", Twice::default()).err();
    assert!(matches!(refusal, Some(Error::DuplicateMetric(name)) if name == SLOW_CALLS));
}

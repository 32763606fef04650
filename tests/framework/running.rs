//! The timer, the queues and the life of a running system.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use metrics2::config::{ConfigError, MetricsConfig, SinkConfig};
use metrics2::sink::{BatchInfo, FileSink, Retry, SinkOptions};
use metrics2::testing::{assert_counter, assert_gauge, get_counter, get_metrics};
use metrics2::{Error, Filter, MetricsRecord, MetricsSystem};
use support::PATIENCE;
use support::sinks::{gated_probe, probe};

use crate::{Folder, Rpc, metric_names, record_names, source};

const MOMENT: Duration = Duration::from_millis(20);

/// Options under which only `publish_now` and `stop` publish.
fn by_hand() -> SinkOptions {
    SinkOptions::new().with_period(Duration::MAX)
}

fn started() -> (MetricsSystem, Arc<Rpc>) {
    let (system, mut config) = (MetricsSystem::new("Test"), MetricsConfig::new());
    config.set("*.period", ["3600"]);
    assert!(system.start(&config).unwrap().is_empty());
    let rpc = system.register("Rpc", Rpc::default()).unwrap();
    (system, rpc)
}

fn add_probe(system: &MetricsSystem, name: &str, options: SinkOptions) -> Receiver<Vec<MetricsRecord>> {
    let (sink, batches) = probe();
    system.add_sink(name, sink, options).unwrap();
    batches
}

/// A sink that stalls until the sender is dropped.
fn add_stalled(system: &MetricsSystem, options: SinkOptions) -> (Sender<()>, Receiver<Vec<MetricsRecord>>) {
    let (release, released) = mpsc::channel();
    let (sink, batches) = gated_probe(move || released.recv().or(Ok(())));
    system.add_sink("stalled", sink, options).unwrap();
    (release, batches)
}

fn stat(system: &MetricsSystem, name: &str) -> u64 {
    get_counter(name, get_metrics(&system.source("MetricsSystem,sub=Stats").unwrap()))
}

fn calls(batches: &Receiver<Vec<MetricsRecord>>) -> Vec<u64> {
    batches.try_iter().map(|batch| get_counter("Calls", batch)).collect()
}

#[test]
fn the_timer_feeds_each_sink_at_its_own_period() {
    let (system, _) = started();
    let (slow, fast) = (
        add_probe(&system, "slow", SinkOptions::new().with_period(MOMENT * 100_000)),
        add_probe(&system, "fast", SinkOptions::new().with_period(MOMENT)),
    );
    for _ in 0..3 {
        assert_eq!(record_names(&fast.recv_timeout(PATIENCE).unwrap()), ["Rpc", "MetricsSystem"]);
    }
    assert!(slow.try_recv().is_err());
}

#[test]
fn without_a_sink_the_timer_still_ends_intervals() {
    let (system, mut config) = (MetricsSystem::new("Test"), MetricsConfig::new());
    let rpc = system.register("Rpc", Rpc::default()).unwrap();
    rpc.wait.add(5);
    config.set("*.periodMillis", ["5"]);
    assert!(system.start(&config).unwrap().is_empty());
    support::eventually("an idle interval", || (rpc.wait.mean() == 0.0).then_some(()));
}

#[test]
fn a_stalled_sink_drops_and_counts_the_newest_batches_and_delays_no_other() {
    let (system, rpc) = started();
    let (release, stalled) = add_stalled(&system, by_hand().with_queue_capacity(2));
    let healthy = add_probe(&system, "healthy", by_hand().with_queue_capacity(5));
    for expected in 1..=5 {
        rpc.calls.incr();
        system.publish_now();
        assert_counter("Calls", expected, healthy.recv_timeout(PATIENCE).unwrap());
    }
    assert_eq!(
        ["Sink_stalledDropped", "Sink_healthyDropped", "DroppedPubAll"].map(|name| stat(&system, name)),
        [3, 0, 3]
    );
    assert_gauge("Sink_stalledQsize", 2, system.snapshot());
    assert!(!system.flush(MOMENT));
    drop(release);
    assert!(!system.flush(PATIENCE));
    assert_eq!(calls(&stalled), [1, 2]);
}

#[test]
fn only_a_batch_that_fails_every_retry_is_lost() {
    let (system, rpc) = started();
    let mut attempts = 0;
    let (sink, batches) = gated_probe(move || {
        attempts += 1;
        assert_ne!(attempts, 2, "a bug in the sink");
        if attempts <= 4 { Err(io::Error::other("refused")) } else { Ok(()) }
    });
    let options =
        by_hand().with_queue_capacity(4).with_retry_count(2).with_retry_delay(Duration::from_millis(1));
    system.add_sink("flaky", sink, options).unwrap();
    for _ in 0..3 {
        rpc.calls.incr();
        system.publish_now();
    }
    assert!(!system.flush(PATIENCE));
    assert_eq!(
        (calls(&batches), stat(&system, "Sink_flakyDropped"), stat(&system, "Sink_flakyNumOps")),
        (vec![2, 3], 1, 2)
    );
}

#[test]
fn stop_publishes_a_last_time_even_to_a_full_queue_and_waits_for_no_retry() {
    let (system, rpc) = started();
    let mut first = true;
    let (sink, batches) =
        gated_probe(move || if std::mem::take(&mut first) { Err(io::Error::other("once")) } else { Ok(()) });
    system.add_sink("s", sink, by_hand().with_retry_delay(Duration::MAX)).unwrap();
    system.publish_now();
    rpc.calls.incr();
    assert!(system.stop(PATIENCE) && system.stop(Duration::ZERO));
    assert_eq!(calls(&batches), [0, 1]);
}

/// HADOOP-11932
#[test]
fn stop_keeps_its_deadline_while_a_sink_is_blocked() {
    let (system, _) = started();
    let (_release, _batches) = add_stalled(&system, by_hand());
    let healthy = add_probe(&system, "healthy", by_hand().with_queue_capacity(2));
    system.publish_now();
    assert!(!system.stop(Duration::from_secs(3)));
    assert_eq!((healthy.try_iter().count(), stat(&system, "Sink_stalledDropped")), (2, 1));
}

#[test]
fn stop_keeps_its_deadline_while_a_source_is_blocked() {
    let ((system, _), lock) = (started(), Arc::new(parking_lot::Mutex::new(())));
    let own = Arc::clone(&lock);
    system.register("Blocked", source(move |_| drop(own.lock()))).unwrap();
    let _guard = lock.lock();
    assert!(!system.shutdown(MOMENT));
    assert!(system.source("Rpc").is_none());
}

/// HADOOP-17081
#[test]
fn a_sink_added_in_code_gets_records_again_after_a_restart() {
    let (system, _) = started();
    let batches = add_probe(&system, "Rpc", by_hand());
    system.register("Second", source(|collector| _ = collector.add_record("Second"))).unwrap();
    assert!(system.stop(PATIENCE) && system.start(&MetricsConfig::new()).unwrap().is_empty());
    assert!(matches!(system.add_sink("rpc", probe().0, by_hand()), Err(Error::DuplicateSink(_))));
    assert!(system.stop(PATIENCE));
    let batches: Vec<_> = batches.try_iter().collect();
    assert_eq!(
        batches.iter().map(|batch| record_names(batch)).collect::<Vec<_>>(),
        [["Rpc", "Second", "MetricsSystem"]; 2]
    );
    assert!(system.remove_sink("Rpc") && !system.remove_sink("Rpc"));
    system.add_sink("Rpc", probe().0, by_hand()).unwrap();
}

#[test]
fn a_second_start_is_reported_and_changes_nothing() {
    let (system, _) = started();
    assert!(matches!(system.start(&MetricsConfig::new()), Err(Error::AlreadyRunning)));
    let (folder, mut config) = (Folder::new(), MetricsConfig::new());
    let file = folder.0.path().join("out");
    config.set("test.sink.s.class", ["FileSink"]);
    config.set("test.sink.s.filename", [file.to_str().unwrap()]);
    assert!(matches!(system.start(&config), Err(Error::AlreadyRunning)) && !file.exists());
    assert!(system.stop(PATIENCE));
}

#[test]
fn dropping_a_running_system_ends_its_threads() {
    let (system, _) = started();
    let batches = add_probe(&system, "s", by_hand());
    drop(system);
    assert_eq!(calls(&batches), [0]);
    assert_eq!(batches.recv_timeout(PATIENCE).unwrap_err(), RecvTimeoutError::Disconnected);
}

#[test]
fn code_sets_options_and_the_configuration_fills_in_the_rest() {
    let (system, mut config) = (MetricsSystem::new("Test"), MetricsConfig::new());
    system.register("Rpc", Rpc::default()).unwrap();
    config.set("test.sink.s.context", ["rpc"]);
    config.set("test.sink.s.metric.filter.include", ["Calls"]);
    let batches =
        add_probe(&system, "s", by_hand().with_metric_filter(Filter::glob().exclude("*Time").unwrap()));
    assert!(system.start(&config).unwrap().is_empty() && system.stop(PATIENCE));
    assert_eq!(metric_names(&batches.recv().unwrap()), ["Calls", "WaitNumOps"]);
}

static OFFER_WAS_TAKEN: AtomicBool = AtomicBool::new(false);

fn offered(config: &SinkConfig) -> Result<FileSink, ConfigError> {
    OFFER_WAS_TAKEN.store(true, Relaxed);
    Ok(FileSink::new(config.require::<String>("path", "a path")?))
}

metrics2::offer_sink!("com.example.OfferedSink", offered);

#[test]
fn an_unknown_class_is_reported_with_the_known_ones_and_the_other_sinks_run() {
    let (folder, system, mut config) = (Folder::new(), MetricsSystem::new("Test"), MetricsConfig::new());
    let file = folder.write("out", "");
    config.set("test.sink.kafka.class", ["org.apache.hadoop.metrics2.sink.KafkaSink"]);
    config.set("test.sink.own.class", ["com.example.OfferedSink"]);
    config.set("test.sink.own.path", [file.to_str().unwrap()]);
    let problems = system.start(&config).unwrap();
    let [problem] = &problems[..] else { panic!("{problems:?}") };
    for part in ["test.sink.kafka.class: unknown class", "sink.GraphiteSink", "com.example.OfferedSink"] {
        assert!(problem.to_string().contains(part), "{problem}");
    }
    assert!(!system.stop(PATIENCE) && OFFER_WAS_TAKEN.load(Relaxed));
    assert!(std::fs::read_to_string(file).unwrap().contains("NumActiveSinks=1, NumAllSinks=2"));
}

#[test]
fn a_removed_sink_is_still_waited_for() {
    let (system, _) = started();
    let (release, batches) = add_stalled(&system, by_hand());
    system.publish_now();
    assert!(system.remove_sink("stalled") && !system.flush(MOMENT));
    drop(release);
    assert!(system.stop(PATIENCE));
    assert_eq!(calls(&batches), [0]);
}

#[test]
fn periods_with_no_common_divisor_make_no_needless_collections() {
    let (system, _) = started();
    let [first, second] = [50, 51].map(|millis| {
        add_probe(&system, &millis.to_string(), SinkOptions::new().with_period(Duration::from_millis(millis)))
    });
    first.iter().take(2).for_each(drop);
    assert!(system.stop(PATIENCE));
    let offered =
        2 + first.try_iter().count() + second.try_iter().count() + stat(&system, "DroppedPubAll") as usize;
    assert!(stat(&system, "SnapshotNumOps") as usize <= offered);
}

#[test]
fn a_sink_is_told_of_each_batch_and_source_before_their_records() {
    struct Calls(mpsc::Sender<String>);

    impl metrics2::MetricsSink for Calls {
        fn begin(&mut self, batch: &BatchInfo) -> std::io::Result<()> {
            assert!(batch.system_start() <= batch.time());
            let call = format!("{} {} {}", batch.prefix(), batch.is_baseline(), batch.has_failed_source());
            self.0.send(call).map_err(std::io::Error::other)
        }

        fn begin_source(&mut self, name: &str) {
            _ = self.0.send(format!("source {name}"));
        }

        fn put_metrics(&mut self, record: &metrics2::MetricsRecord) -> std::io::Result<()> {
            self.0.send(format!("record {}", record.name())).map_err(std::io::Error::other)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            self.0.send("flush".to_owned()).map_err(std::io::Error::other)
        }
    }

    let (system, mut config, (sender, calls)) =
        (MetricsSystem::new("Service"), MetricsConfig::new(), mpsc::channel());
    config.set("service.sink.calls.first_batch_is_baseline", ["true"]);
    config.set("service.sink.calls.source.filter.include", ["Disk"]);
    system.add_sink("calls", Calls(sender), by_hand()).unwrap();
    assert!(system.start(&config).unwrap().is_empty());
    let publish = || {
        system.publish_now();
        assert!(system.flush(PATIENCE));
        calls.try_iter().collect::<Vec<_>>()
    };
    system.register("Disk", metrics2::MetricsRegistry::new("Volume")).unwrap();
    assert_eq!(publish(), ["Service true false", "source Disk", "record Volume", "flush"]);
    system.unregister("Disk");
    system.register("Broken", source(|_| panic!("a bug"))).unwrap();
    assert_eq!(publish(), ["Service false true"]);
}

#[test]
fn a_sink_is_told_of_a_retry_and_can_forbid_the_next() {
    struct Whole(mpsc::Sender<bool>);

    impl metrics2::MetricsSink for Whole {
        fn put_metrics(&mut self, _: &metrics2::MetricsRecord) -> std::io::Result<()> {
            Err(std::io::Error::other("no record follows a refusal"))
        }

        fn begin(&mut self, batch: &BatchInfo) -> std::io::Result<()> {
            self.0.send(batch.is_retry()).unwrap();
            Err(if batch.is_retry() { Retry::Never } else { Retry::After(Duration::ZERO) }.because("busy"))
        }
    }

    let (system, (sender, attempts)) = (MetricsSystem::new("Service"), std::sync::mpsc::channel());
    let options =
        SinkOptions::new().with_period(Duration::MAX).with_retry_count(9).with_retry_delay(Duration::ZERO);
    system.add_sink("whole", Whole(sender), options).unwrap();
    assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
    system.publish_now();
    assert!(!system.flush(PATIENCE));
    assert_eq!(attempts.try_iter().collect::<Vec<_>>(), [false, true]);
    metrics2::testing::assert_counter("Sink_wholeDropped", 1, system.snapshot());
}

#[test]
fn a_publish_that_read_first_reaches_the_sink_first() {
    let ((system, rpc), (has_read, first_has_read), (is_done, second_is_done)) =
        (started(), mpsc::channel(), mpsc::channel());
    let batches = add_probe(&system, "probe", by_hand().with_queue_capacity(2));
    let second_is_done = parking_lot::Mutex::new(Some(second_is_done));
    let pause = move |into: &mut metrics2::MetricsCollector| {
        let is_publish = into.add_record("Pause").ends_interval();
        let first_time = second_is_done.lock().take_if(|_| is_publish);
        if let Some(second_is_done) = first_time {
            has_read.send(()).unwrap();
            // It ends only if the second publish waits, as it should.
            _ = second_is_done.recv_timeout(10 * MOMENT);
        }
    };
    system.register("AfterRpc", source(pause)).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| system.publish_now());
        first_has_read.recv().unwrap();
        rpc.calls.incr();
        system.publish_now();
        _ = is_done.send(());
    });
    let calls = [(); 2].map(|()| get_counter("Calls", batches.recv_timeout(PATIENCE).unwrap()));
    assert_eq!(calls, [0_u64, 1]);
}

use metrics2::testing::{assert_counter, assert_gauge, assert_tag, get_metrics};
use metrics2::{Metrics, MetricsCollector, MetricsSource, MetricsSystem};
use metrics2::{MutableCounterLong, MutableGaugeInt, MutableRate};

#[derive(Default, Metrics)]
#[metrics(context = "dfs")]
struct DataNode {
    #[metric(tag)]
    rack: String,
    #[metric("Bytes written to disk")]
    bytes_written: MutableCounterLong,
    /// Cache in use.
    #[metric]
    cache_used_mb: MutableGaugeInt,
    #[metric(name = "Sync")]
    fsync: MutableRate,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let system = MetricsSystem::new("DataNode");
    let node = system.register("Activity", DataNode { rack: "r1".into(), ..Default::default() })?; // an Arc
    node.bytes_written.incr();
    node.bytes_written.incr_by(4095);
    node.cache_used_mb.set(12);
    node.fsync.add(3);
    assert_eq!(node.bytes_written.value(), 4096);

    let mut collector = MetricsCollector::new();
    node.get_metrics(&mut collector, true);
    let record = &collector.records()[0];
    assert_tag("Rack", "r1", record);
    assert_gauge("CacheUsedMB", 12, record);

    let metrics = get_metrics(&system.source("Activity").ok_or("no such source")?);
    assert_counter("BytesWritten", 4096, &metrics);
    assert_gauge("SyncAvgTime", 3.0, &metrics);

    let text: String = metrics2::prometheus::encode(&system.snapshot());
    assert!(text.contains("data_node_bytes_written{"));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}

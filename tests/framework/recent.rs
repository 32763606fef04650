//! Which samples a mean or a percentile covers, for a scrape and for each sink.

use std::sync::Arc;
use std::time::Duration;

use metrics2::config::MetricsConfig;
use metrics2::sink::SinkOptions;
use metrics2::testing::*;
use metrics2::*;
use support::PATIENCE;
use support::sinks::{gated_probe, probe};

use crate::{assert_has_lines, scrape};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Default, Metrics)]
struct Disk {
    #[metric(extended)]
    sync: MutableStat,
    #[metric]
    read: MutableQuantiles,
    #[metric]
    calls: MutableRates,
}

fn registered() -> (ManualClock, MetricsSystem, Arc<Disk>) {
    let clock = ManualClock::new();
    let system = MetricsSystem::with_clock("Test", clock.clone());
    system.set_hostname("h");
    let disk = system.register("Disk", Disk::default()).unwrap();
    (clock, system, disk)
}

fn scraped(system: &MetricsSystem, name: &str) -> Option<f64> {
    let samples = support::prometheus::parse(&scrape(system));
    samples.iter().find(|sample| sample.name == name).map(|sample| sample.value)
}

#[test]
fn a_stat_has_a_sum_and_a_count_that_no_publish_resets() {
    let (_, system, disk) = registered();
    disk.sync.add(900);
    disk.calls.add("open", 2);
    system.publish_now();
    system.publish_now();
    assert_has_lines(
        &scrape(&system),
        &[
            "# TYPE disk_sync summary",
            r#"disk_sync_sum{hostname="h"} 900.0"#,
            r#"disk_sync_count{hostname="h"} 1"#,
            r#"disk_sync_avg_time{hostname="h"} 900.0"#,
            r#"disk_open_sum{hostname="h"} 2.0"#,
        ],
    );
    let hadoops = prometheus::encode(system.snapshot());
    assert!(hadoops.contains(r#"disk_sync_avg_time{hostname="h"} 900.0"#) && !hadoops.contains("_sum"));
}

#[test]
fn a_system_that_is_never_started_shows_the_recent_mean() {
    let (clock, system, disk) = registered();
    let add = |count, sample| {
        for _ in 0..count {
            disk.sync.add(sample);
            disk.calls.add("open", sample);
        }
    };
    add(1000, 1);
    clock.advance(3600 * SECOND);
    add(10, 1000);
    for name in ["disk_sync_avg_time", "disk_sync_i_min_time", "disk_open_avg_time"] {
        assert_eq!(scraped(&system, name), Some(1000.0), "{name}");
    }
    assert_eq!(scraped(&system, "disk_sync_sum"), Some(11_000.0));
    assert_gauge("SyncAvgTime", 1000.0, system.snapshot());
    assert_eq!(disk.sync.mean(), 1000.0);
}

#[test]
fn a_scrape_each_minute_misses_no_sample_and_shows_no_figure_without_one() {
    for offset in [0, 1, 30, 59] {
        let (clock, system, disk) = registered();
        let figures =
            || ["disk_sync_avg_time", "disk_read99th_percentile_time"].map(|it| scraped(&system, it));
        assert_eq!(figures(), [None; 2]);
        clock.advance(offset * SECOND);
        disk.sync.add(900);
        disk.read.add(900);
        for _ in 0..2 {
            clock.advance(30 * SECOND);
            system.publish_now();
            assert_eq!(figures(), [Some(900.0); 2], "{offset}");
        }
        clock.advance(60 * SECOND);
        assert_eq!(figures(), [None; 2]);
        assert_gauge("SyncAvgTime", 0.0, system.snapshot());
        assert_gauge("Read99thPercentileTime", 0, system.snapshot());
    }
}

#[test]
fn a_slow_sinks_mean_covers_the_ticks_that_only_a_fast_one_got() {
    let (_, system, disk) = registered();
    let ((fast_sink, fast), (slow_sink, slow)) = (probe(), probe());
    let often = SinkOptions::new().with_period(Duration::from_millis(5)).with_queue_capacity(100_000);
    system.add_sink("fast", fast_sink, often).unwrap();
    system.add_sink("slow", slow_sink, SinkOptions::new().with_period(Duration::MAX)).unwrap();
    assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
    for (count, sample) in [(1, 40), (2, 20)] {
        disk.sync.add(sample);
        let batch = fast.iter().find(|batch| get_counter("SyncNumOps", batch) == count).unwrap();
        assert_gauge("SyncAvgTime", sample, batch);
    }
    for expected in [[30.0, 20.0, 40.0, 2.0], [0.0; 4]] {
        system.publish_now();
        assert!(system.flush(PATIENCE));
        let batch = slow.try_recv().unwrap();
        let names = ["SyncAvgTime", "SyncIMinTime", "SyncIMaxTime", "SyncINumOps"];
        assert_eq!(names.map(|name| get_value(name, &batch).as_f64().unwrap()), expected);
    }
}

#[test]
fn the_samples_of_a_batch_that_found_no_room_count_in_the_next_mean() {
    let (_, system, disk) = registered();
    let (open, opened) = std::sync::mpsc::channel::<()>();
    let (sink, batches) = gated_probe(move || opened.recv().or(Ok(())));
    system.add_sink("busy", sink, SinkOptions::new()).unwrap();
    for sample in [10, 20, 30, 40] {
        disk.sync.add(sample);
        system.publish_now();
    }
    drop(open);
    assert!(!system.shutdown(PATIENCE));
    let means: Vec<f64> = batches.try_iter().map(|batch| get_double_gauge("SyncAvgTime", batch)).collect();
    assert_eq!(means, [10.0, 30.0]);
}

#[test]
fn the_last_batch_has_the_percentiles_of_the_open_window() {
    let ((_, system, disk), (sink, batches)) = (registered(), probe());
    system.add_sink("s", sink, SinkOptions::new()).unwrap();
    assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
    disk.read.add(900);
    assert!(system.stop(PATIENCE));
    assert_gauge("Read50thPercentileTime", 900, batches.try_iter().last().unwrap());
}

#[test]
fn the_process_has_the_conventional_names_in_a_scrape() {
    let system = MetricsSystem::new("Test");
    system.register("Process", ProcessMetrics::new("Test")).unwrap();
    for name in ["resident_memory_bytes", "virtual_memory_bytes", "open_fds", "max_fds", "start_time_seconds"]
    {
        assert!(scraped(&system, &format!("process_{name}")).unwrap() > 0.0, "{name}");
    }
    let seconds = scraped(&system, "process_cpu_seconds_total").unwrap();
    assert!(seconds * 1000.0 <= get_counter("CpuTimeMillis", system.snapshot()) as f64 + 1.0);
    assert!(!scrape(&system).contains("process_metrics_"));
    assert!(prometheus::encode(system.snapshot()).contains("process_metrics_cpu_time_millis{"));
}

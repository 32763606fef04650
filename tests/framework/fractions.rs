//! Counters and gauges of `f64`.

use metrics2::sink::StatsDSink;
use metrics2::testing::{assert_counter, get_double_counter, get_metrics};
use metrics2::{
    MetricValue, Metrics, MetricsSink, MetricsSystem, MutableCounterDouble, MutableGaugeDouble, prometheus,
};
use support::sinks::UdpListener;

#[derive(Default, Metrics)]
struct Job {
    #[metric]
    seconds: MutableCounterDouble,
    #[metric]
    load: MutableGaugeDouble,
    #[metric(counter)]
    cost: f64,
}

#[test]
fn fractions_keep_64_bits_and_their_kind() {
    let system = MetricsSystem::new("Service");
    system.set_hostname("h");
    let job = system.register("Job", Job { cost: 0.5, ..Job::default() }).unwrap();
    for amount in [0.25, -1.0, f64::NAN, f64::INFINITY, 16_777_217.0] {
        job.seconds.incr_by(amount);
    }
    job.load.set(16_777_217.5);
    job.load.decr();

    let snapshot = system.snapshot();
    assert_eq!(snapshot.records()[0].metric("Seconds"), Some(&MetricValue::CounterDouble(16_777_217.25)));
    assert_eq!(get_double_counter("Seconds", &snapshot), 16_777_217.25);
    assert_eq!(snapshot.records()[0].metric("Load"), Some(&MetricValue::GaugeDouble(16_777_216.5)));
    let text = prometheus::Encoder::new().with_total_suffix().text(&snapshot).to_string();
    assert!(text.contains("# TYPE job_cost_total counter\njob_cost_total{hostname=\"h\"} 0.5\n"), "{text}");
    assert!(serde_json::to_string(&snapshot).unwrap().contains(r#""type":"counter_double","value":0.5"#));
}

#[test]
fn no_thread_loses_a_fraction_even_without_a_slot() {
    let (job, all_alive) = (Job::default(), std::sync::Barrier::new(70));
    std::thread::scope(|scope| {
        for _ in 0..70 {
            scope.spawn(|| {
                for _ in 0..1000 {
                    job.seconds.incr_by(0.5);
                }
                all_alive.wait();
            });
        }
    });
    assert_counter("Seconds", 35_000.0, get_metrics(&job));
}

#[test]
fn statsd_gets_the_rises_of_a_fractional_counter() {
    let (job, server) = (Job::default(), UdpListener::bind());
    let mut sink = StatsDSink::new("127.0.0.1", server.port());
    for (amount, line) in [(0.1, "Seconds:0.1|c"), (0.2, "Seconds:0.2|c"), (3.0, "Seconds:3|c")] {
        job.seconds.incr_by(amount);
        sink.put_metrics(&get_metrics(&job)[0]).unwrap();
        sink.flush().unwrap();
        let lines = server.received_lines();
        assert!(lines[0].ends_with(line), "{lines:?}");
    }
}

//! OpenTelemetry's variables. Each test runs again in a process of its own, which has them.

use std::process::Command;
use std::time::Duration;

use metrics2::config::MetricsConfig;
use metrics2::sink::SinkOptions;
use metrics2::testing::get_counter;
use support::PATIENCE;
use support::collector::Collector;

use crate::{publish, sink_to, start, system_of};

/// False in that process.
fn has_run_with(name: &str, value: &str, test: &str) -> bool {
    if std::env::var(name).is_ok_and(|own| own == value) {
        return false;
    }
    let output = Command::new(std::env::current_exe().unwrap()).arg(test).env(name, value).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
    true
}

#[test]
fn nothing_is_sent_if_the_sdk_is_disabled() {
    if has_run_with("OTEL_SDK_DISABLED", "True", "nothing_is_sent_if_the_sdk") {
        return;
    }
    let (collector, system) =
        (Collector::playing([]), system_of(|into| _ = into.add_record("Disk").gauge("Free", 1)));
    start(&system, sink_to(&collector).build().unwrap());
    assert_eq!(publish(&system, &collector).len(), 0);
}

#[test]
fn the_export_interval_is_the_period_unless_an_option_gives_one() {
    if has_run_with("OTEL_METRIC_EXPORT_INTERVAL", "5", "the_export_interval") {
        return;
    }
    let (system, mut config) = (system_of(|_| ()), MetricsConfig::new());
    let collectors = [(); 3].map(|()| Collector::playing([]));
    let options = [SinkOptions::new(), SinkOptions::new().with_period(Duration::MAX), SinkOptions::new()];
    for ((name, collector), options) in ["unset", "code", "file"].iter().zip(&collectors).zip(options) {
        system.add_sink(name, sink_to(collector).build().unwrap(), options).unwrap();
    }
    config.set("service.sink.file.period", ["3600"]);
    assert!(system.start(&config).unwrap().is_empty());
    // At the usual period these would take longer than anybody's patience.
    support::eventually("many batches", || {
        (get_counter("Sink_unsetNumOps", system.snapshot()) > 20).then_some(())
    });
    collectors[0].requests.recv_timeout(PATIENCE).unwrap();
    assert_eq!((collectors[1].received().len(), collectors[2].received().len()), (0, 0));
}

use std::sync::Arc;

use metrics2::http::{Handler, Request};
use metrics2::{Histogram, MetricValue, MetricsInfo, MetricsSystem, RecordBuilder, Unit};

use crate::source;

const OPEN_METRICS: &str = "application/openmetrics-text";

fn system_with(fill: impl Fn(&mut RecordBuilder<'_>) + Send + Sync + 'static) -> MetricsSystem {
    let system = MetricsSystem::new("Service");
    system.set_hostname("h");
    system.register("Disk", source(move |into| fill(&mut into.add_record("Disk")))).unwrap();
    system
}

/// The text, and whether it is OpenMetrics.
fn ask(system: &MetricsSystem, path: &str, accept: &str) -> (String, bool) {
    let response =
        Handler::new(system).handle(&Request::get(path).header("Accept", accept).body(()).unwrap());
    let is_open =
        response.headers()["content-type"] == "application/openmetrics-text; version=1.0.0; charset=utf-8";
    assert_eq!(response.headers().get_all("vary").iter().any(|it| it == "Accept"), path == "/metrics");
    let text = String::from_utf8(response.into_body()).unwrap();
    assert_eq!(text.ends_with("# EOF\n"), is_open, "{text}");
    (text, is_open)
}

fn histogram(bound: f64, sum: f64) -> MetricValue {
    MetricValue::Histogram(Arc::new(Histogram::from_bucket_counts([bound], [1, 1], sum).unwrap()))
}

#[test]
fn it_has_its_own_headers_and_the_same_samples() {
    let system = system_with(|record| {
        record
            .counter(MetricsInfo::new("ReadBytes", "a \"b\"\n\\").with_unit(Unit::Bytes), 7_u64)
            .gauge(MetricsInfo::new("FreeMB", "").with_unit(Unit::Mebibytes), 1e7)
            .value("Wait", histogram(1.0, 3.0));
    });
    let expected = r#"# TYPE disk_read_bytes counter
# UNIT disk_read_bytes bytes
# HELP disk_read_bytes a \"b\"\n\\
disk_read_bytes_total{hostname="h"} 7
# TYPE disk_free_mb gauge
disk_free_mb{hostname="h"} 1.0E7
# TYPE disk_wait histogram
# HELP disk_wait Wait
disk_wait_bucket{hostname="h",le="1"} 1
disk_wait_bucket{hostname="h",le="+Inf"} 2
disk_wait_sum{hostname="h"} 3.0
disk_wait_count{hostname="h"} 2
# EOF
"#;
    assert_eq!(ask(&system, "/metrics", OPEN_METRICS).0, expected);
    let samples = |text: &str| text.lines().filter(|line| !line.starts_with('#')).collect::<String>();
    assert_eq!(samples(&ask(&system, "/metrics", "").0), samples(expected));
    assert_eq!(ask(&system, "/prom", OPEN_METRICS), ask(&system, "/prom", ""));
}

#[test]
fn versions_0_0_1_and_1_0_0_and_none_are_taken_and_weights_are_honoured() {
    let system = system_with(|record| _ = record.counter("Reads", 1_u64));
    for (accept, is_open) in [
        ("OM; version=0.0.1,text/plain;version=0.0.4;q=0.5,*/*;q=0.1", true),
        ("OM;version=1.0.0,OM;version=0.0.1;q=0.75,text/plain;version=0.0.4;q=0.5,*/*;q=0.1", true),
        ("OM;version=2.0.0,OM;version=\"1.0.0\";escaping=underscores;q=0.6,text/plain;q=0.4", true),
        ("text/plain, OM", true),
        ("OM;version=2.0.0", false),
        ("OM;q=0.4,text/plain;q=0.5", false),
        ("OM;q=0.4,*/*", false),
        ("OM;q=0", false),
        ("application/*", false),
        ("*/*", false),
    ] {
        assert_eq!(ask(&system, "/metrics", &accept.replace("OM", OPEN_METRICS)).1, is_open, "{accept}");
    }
}

#[test]
fn what_it_cannot_hold_is_answered_in_0_0_4_with_every_series() {
    let cases: [fn(&mut RecordBuilder<'_>); 9] = [
        |record| _ = record.counter("ReadsTotal", 1_u64).gauge("Reads", 1),
        |record| _ = record.counter("Reads", 1_u64).gauge("ReadsCreated", 1),
        |record| _ = record.value("Wait", histogram(1.0, 1.0)).counter("WaitCount", 1_u64),
        |record| _ = record.gauge("FreeMB", 1).gauge("FreeMb", 2),
        |record| _ = record.tag("9th", "x").gauge("Free", 1),
        |record| _ = record.value("Wait", histogram(-1.0, 1.0)),
        |record| _ = record.value("Wait", histogram(1.0, -1.0)),
        |record| _ = record.value("Wait", histogram(1.0, f64::NAN)),
        |record| _ = record.counter("Seconds", -0.5),
    ];
    let reserved = MetricsSystem::new("Service");
    reserved.register("9P", source(|into| _ = into.add_record("9P").gauge("Free", 1))).unwrap();
    for system in cases.map(system_with).iter().chain([&reserved]) {
        assert_eq!(ask(system, "/metrics", OPEN_METRICS), (ask(system, "/metrics", "").0, false));
    }
}

#[test]
fn an_answer_that_is_cut_off_has_no_end_mark() {
    let system = MetricsSystem::new("Service");
    let fill = |into: &mut metrics2::MetricsCollector| {
        for number in 0..20_000 {
            into.add_record("Disk").tag("Number", number).gauge("Free", 1);
        }
    };
    system.register("Disks", source(fill)).unwrap();
    let (handler, request) =
        (Handler::new(&system), Request::get("/metrics").header("Accept", OPEN_METRICS).body(()).unwrap());
    // The fourth reader takes the place of the first, which has stalled.
    let [first, .., last] = [(); 4].map(|()| handler.stream(&request).into_body());
    let pieces: Vec<_> = first.collect();
    assert!(pieces.last().unwrap().is_err());
    assert!(!pieces.iter().flatten().any(|piece| piece.ends_with(b"# EOF\n")));
    assert!(last.last().unwrap().unwrap().ends_with(b"} 1\n# EOF\n"));
}

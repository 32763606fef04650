//! What reaches the log, and what never does.

use std::cell::{Cell, RefCell};

use log::LevelFilter;
use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsPartialSuccess, ExportMetricsServiceResponse,
};
use prost::Message;
use support::collector::{Collector, answer};

use crate::{send_one, sink_to};

thread_local! {
    static LEVEL: Cell<LevelFilter> = const { Cell::new(LevelFilter::Off) };
    static LOGGED: RefCell<String> = RefCell::default();
}

/// Keeps each test's lines apart.
struct ByThread;

impl log::Log for ByThread {
    fn enabled(&self, line: &log::Metadata<'_>) -> bool {
        line.level() <= LEVEL.get()
    }

    fn log(&self, line: &log::Record<'_>) {
        if self.enabled(line.metadata()) {
            LOGGED.with_borrow_mut(|logged| logged.push_str(&format!("{}\n", line.args())));
        }
    }

    fn flush(&self) {}
}

fn logged(level: LevelFilter, work: impl FnOnce()) -> String {
    _ = log::set_logger(&ByThread);
    log::set_max_level(LevelFilter::Trace);
    LEVEL.set(level);
    work();
    LOGGED.take()
}

fn partial_success(rejected_data_points: i64, message: &str) -> Vec<u8> {
    let partial_success =
        Some(ExportMetricsPartialSuccess { rejected_data_points, error_message: message.to_owned() });
    answer("200 OK", &ExportMetricsServiceResponse { partial_success }.encode_to_vec())
}

#[test]
fn a_partial_success_is_logged_and_is_no_failure() {
    let collector = Collector::playing([
        partial_success(3, "too\nold"),
        partial_success(0, "slow down"),
        partial_success(0, ""),
    ]);
    let mut sink = sink_to(&collector).build().unwrap();
    let lines = [(); 3].map(|()| logged(LevelFilter::Warn, || send_one(&mut sink).unwrap()));
    let ends = lines.each_ref().map(|line| line.trim_start_matches(&collector.url()));
    assert_eq!(
        ends,
        [
            "/v1/metrics rejected 3 point(s): \"too\\nold\"\n",
            "/v1/metrics took every point, and warns: \"slow down\"\n",
            ""
        ]
    );
}

#[test]
fn a_secret_header_reaches_the_server_and_no_log_even_if_the_server_quotes_it() {
    let status = [b"\x08\x10\x12\x0e", &b"unknown s3cr3t"[..]].concat();
    let collector = Collector::playing([
        answer("401 A", b"no such key: Bearer s3cr3t"),
        answer("403 A", &status),
        partial_success(1, "s3cr3t"),
    ]);
    let builder = sink_to(&collector)
        .endpoint(format!("{}?key=s3cr3t", collector.url()))
        .header("Authorization", "Bearer s3cr3t");
    let text = logged(LevelFilter::Debug, || {
        let mut sink = builder.clone().build().unwrap();
        for _ in 0..3 {
            log::warn!("{:?} {sink:?} {builder:?}", send_one(&mut sink).map_err(|error| error.to_string()));
        }
    });
    assert!(collector.received()[0].head.contains("authorization: Bearer s3cr3t\r\n"));
    assert!(
        text.contains("no such key: ***") && text.contains(r#"\"unknown ***"#) && !text.contains("s3c"),
        "{text}"
    );
}

#[test]
fn headers_are_not_sent_while_the_log_shows_every_byte() {
    let collector = Collector::playing([]);
    let mut sink = sink_to(&collector).header("Key", "s3cr3t".repeat(9)).build().unwrap();
    let text = logged(LevelFilter::Trace, || log::warn!("{:?}", send_one(&mut sink)));
    assert!(!text.contains("s3cr3t") && text.contains("set the target `ureq_proto`"), "{text}");
    assert_eq!(collector.received().len(), 0);

    // Without headers it sends, and the dump that the refusal is about does appear.
    let text = logged(LevelFilter::Trace, || send_one(&mut sink_to(&collector).build().unwrap()).unwrap());
    assert!(text.contains("POST./v1/metrics"), "{text}");
}

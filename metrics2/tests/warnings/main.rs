//! What is logged when a figure is left out or a file is suspect. The logger is global, so this is a program of its own.

mod files;
mod names;
mod sinks;

use std::cell::RefCell;
use std::sync::Mutex;

thread_local! {
    static WARNINGS: RefCell<Vec<String>> = RefCell::default();
}

/// What the threads of sinks have logged, in any test.
static SINK_WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Capture;

impl log::Log for Capture {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        if std::thread::current().name() == Some("metrics2-sink") {
            SINK_WARNINGS.lock().unwrap().push(record.args().to_string());
        }
        WARNINGS.with_borrow_mut(|warnings| warnings.push(record.args().to_string()));
    }

    fn flush(&self) {}
}

/// Runs `work`, and checks that this thread logs one warning for each of `expected`, with that text in it.
#[track_caller]
fn assert_warns<T>(expected: &[&str], work: impl FnOnce() -> T) -> T {
    _ = log::set_logger(&Capture);
    log::set_max_level(log::LevelFilter::Warn);
    WARNINGS.take();
    let result = work();
    let warnings = WARNINGS.take();
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
    for (warning, part) in warnings.iter().zip(expected) {
        assert!(warning.contains(part), "{warning:?} lacks {part:?}");
    }
    result
}

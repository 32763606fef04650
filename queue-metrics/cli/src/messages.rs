//! Standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use queue_metrics::Finding;

/// Past this many, refused lines are only counted.
pub(crate) const MAX_SHOWN_REFUSALS: u64 = 100;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// Until it is set, messages are written at once.
static OUTBOX: OnceLock<Outbox> = OnceLock::new();

/// Takes one whole message at each write.
struct Messages;

impl Write for Messages {
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        match OUTBOX.get() {
            Some(outbox) => outbox.post(message),
            None => io::stderr().write_all(message)?,
        }
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Unlike `eprintln!`, it does not panic if standard error is closed.
pub(crate) fn report(message: impl Display) {
    _ = Messages.write_all(format!("queue-metrics: {message}\n").as_bytes());
}

/// Shows what the libraries log.
pub(crate) fn start_logger() {
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("warn"))
        // It would dump every request, and the OTLP sink sends no header while it does.
        .parse_filters("ureq_proto::util=off")
        .format(|line, record| writeln!(line, "queue-metrics: {}", record.args()))
        .target(env_logger::Target::Pipe(Box::new(Messages)))
        .init();
}

/// From now on no message waits for standard error. Those that it does not take are dropped, and counted.
pub(crate) fn stop_waiting(count_dropped: impl Fn(u64) + Send + Sync + 'static) -> io::Result<()> {
    std::thread::Builder::new()
        .name("messages".to_owned())
        .spawn(|| OUTBOX.wait().deliver_to(io::stderr()))?;
    OUTBOX.get_or_init(|| Outbox::new(count_dropped));
    Ok(())
}

/// Gives the last messages a short time to get out.
pub(crate) fn flush() {
    if let Some(outbox) = OUTBOX.get() {
        outbox.flush(FLUSH_TIMEOUT);
    }
}

/// For a figure below zero that `--check` was not asked to look for.
pub(crate) fn below_zero(finding: &Finding) -> String {
    format!(
        "warning: {finding}, so the log takes away what it has not added; \
         if it starts in the middle, name its earlier files first, and otherwise let --check find the line"
    )
}

/// Enough for a burst of ten thousand messages, so that a reader that keeps up loses none.
const MAX_WAITING_BYTES: usize = 1 << 20;

/// Text on its way to a reader that may never take it.
struct Outbox {
    state: Mutex<State>,
    changed: Condvar,
    count_dropped: Box<dyn Fn(u64) + Send + Sync>,
}

#[derive(Default)]
struct State {
    waiting: Vec<u8>,
    /// Since the writer last took what was waiting.
    dropped: u64,
    is_writing: bool,
}

impl Outbox {
    fn new(count_dropped: impl Fn(u64) + Send + Sync + 'static) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), count_dropped: Box::new(count_dropped) }
    }

    /// Never waits for the reader.
    fn post(&self, message: &[u8]) {
        let mut state = self.state.lock();
        if state.waiting.len() < MAX_WAITING_BYTES {
            state.waiting.extend_from_slice(message);
            self.changed.notify_all();
        } else {
            state.dropped += 1;
            (self.count_dropped)(1);
        }
    }

    fn deliver_to(&self, mut reader: impl Write) -> ! {
        loop {
            let mut state = self.state.lock();
            state.is_writing = false;
            self.changed.notify_all();
            self.changed.wait_while(&mut state, |state| state.waiting.is_empty());
            let State { waiting, dropped, .. } =
                std::mem::replace(&mut *state, State { is_writing: true, ..State::default() });
            drop(state);

            if reader.write_all(&waiting).is_err() {
                (self.count_dropped)(waiting.iter().filter(|&&byte| byte == b'\n').count() as u64);
            } else if dropped > 0 {
                _ = writeln!(
                    reader,
                    "queue-metrics: {dropped} messages were dropped while standard error was full"
                );
            }
        }
    }

    /// Waits until all that was posted has been written, or until `timeout`.
    fn flush(&self, timeout: Duration) {
        let is_busy = |state: &mut State| state.is_writing || !state.waiting.is_empty();
        self.changed.wait_while_for(&mut self.state.lock(), is_busy, timeout);
    }
}

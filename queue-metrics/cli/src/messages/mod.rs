//! Standard error.

mod outbox;

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::Duration;

use queue_metrics::Finding;

use self::outbox::Outbox;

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

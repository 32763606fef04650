//! Text on its way to a reader that may never take it.

use std::io::Write;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Enough for a burst of ten thousand messages, so that a reader that keeps up loses none.
const MAX_WAITING_BYTES: usize = 1 << 20;

pub(super) struct Outbox {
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
    pub(super) fn new(count_dropped: impl Fn(u64) + Send + Sync + 'static) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), count_dropped: Box::new(count_dropped) }
    }

    /// Never waits for the reader.
    pub(super) fn post(&self, message: &[u8]) {
        let mut state = self.state.lock();
        if state.waiting.len() < MAX_WAITING_BYTES {
            state.waiting.extend_from_slice(message);
            self.changed.notify_all();
        } else {
            state.dropped += 1;
            (self.count_dropped)(1);
        }
    }

    pub(super) fn deliver_to(&self, mut reader: impl Write) -> ! {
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
    pub(super) fn flush(&self, timeout: Duration) {
        let is_busy = |state: &mut State| state.is_writing || !state.waiting.is_empty();
        self.changed.wait_while_for(&mut self.state.lock(), is_busy, timeout);
    }
}

//! The signals that have come.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use signal_hook::{consts, flag};

#[derive(Clone, Default)]
pub(super) struct Signals {
    stop: Arc<AtomicBool>,
    hangup: Arc<AtomicBool>,
}

impl Signals {
    pub(super) fn register() -> io::Result<Self> {
        let signals = Self::default();
        for signal in [consts::SIGINT, consts::SIGTERM] {
            flag::register(signal, Arc::clone(&signals.stop))?;
        }
        #[cfg(unix)]
        {
            flag::register(consts::SIGHUP, Arc::clone(&signals.hangup))?;
            // With a handler, a limit on the size of files fails a write as a full disk does, and ends nothing.
            flag::register(consts::SIGXFSZ, Arc::default())?;
        }
        Ok(signals)
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stop.load(SeqCst)
    }

    pub(super) fn stop(&self) {
        self.stop.store(true, SeqCst);
    }

    pub(super) fn take_hangup(&self) -> bool {
        self.hangup.swap(false, SeqCst)
    }
}

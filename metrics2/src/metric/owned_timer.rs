use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A [`Timer`](crate::Timer) that borrows nothing, so that it can be stored, or moved to another task or thread.
///
/// A handle from a [`Family`](crate::Family) starts one with `time_owned`. For a field of a source, use
/// [`new`](Self::new):
///
/// ```
/// use std::sync::Arc;
/// use metrics2::{MutableRate, OwnedTimer};
///
/// #[derive(Default)]
/// struct Rpc {
///     wait: MutableRate,
/// }
///
/// let rpc = Arc::new(Rpc::default());
/// let timer = OwnedTimer::new(Arc::clone(&rpc), |rpc, elapsed| rpc.wait.add(elapsed));
/// std::thread::spawn(move || drop(timer)).join().unwrap();
/// assert_eq!(rpc.wait.count(), 1);
/// ```
#[must_use = "a timer that is dropped at once measures nothing"]
pub struct OwnedTimer<T> {
    handle: Option<Arc<T>>,
    add: fn(&T, Duration),
    started: Instant,
}

impl<T> OwnedTimer<T> {
    /// Starts a timer that calls `add` with the time that has passed when it is dropped. It does not allocate.
    pub fn new(handle: Arc<T>, add: fn(&T, Duration)) -> Self {
        Self { handle: Some(handle), add, started: Instant::now() }
    }

    /// Ends the timer without adding a sample.
    pub fn discard(mut self) {
        self.handle = None;
    }
}

impl<T> Drop for OwnedTimer<T> {
    fn drop(&mut self) {
        if let Some(handle) = &self.handle {
            (self.add)(handle, self.started.elapsed());
        }
    }
}

impl<T> fmt::Debug for OwnedTimer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("OwnedTimer").field("started", &self.started).finish_non_exhaustive()
    }
}

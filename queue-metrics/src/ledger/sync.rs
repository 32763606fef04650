//! The lock under the ledger: parking_lot's, or loom's when the ledger is model-checked.

#[cfg(not(all(test, loom)))]
pub(super) use parking_lot::{Mutex, MutexGuard};

#[cfg(all(test, loom))]
pub(super) use super::loom_tests::{Mutex, MutexGuard};

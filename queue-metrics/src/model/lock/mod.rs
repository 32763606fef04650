//! The lock under the ledger and the tables: parking_lot's, or loom's when they are model-checked.

#[cfg(all(test, loom))]
pub(crate) mod model;

#[cfg(not(all(test, loom)))]
pub(crate) use parking_lot::{Mutex, MutexGuard};

#[cfg(all(test, loom))]
pub(crate) use self::model::{Mutex, MutexGuard};

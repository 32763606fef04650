//! The primitives under the slots: the standard library's, or loom's when they are model-checked.

#[cfg(not(all(test, loom)))]
pub(in crate::metric) use std::sync::{
    OnceLock,
    atomic::{AtomicU32, AtomicU64},
};

#[cfg(all(test, loom))]
pub(in crate::metric) use super::loom_tests::{AtomicU32, AtomicU64, OnceLock};

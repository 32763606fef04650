//! The primitives under the slots: the standard library's, or loom's when they are model-checked.

#[cfg(not(all(test, loom)))]
pub(in crate::metric) use std::sync::{
    OnceLock,
    atomic::{AtomicBool, AtomicU32, AtomicU64, fence},
};
#[cfg(not(all(test, loom)))]
pub(in crate::metric) use std::thread::yield_now;

#[cfg(all(test, loom))]
pub(in crate::metric) use super::loom_tests::{AtomicBool, AtomicU32, AtomicU64, OnceLock};
#[cfg(all(test, loom))]
pub(in crate::metric) use loom::{sync::atomic::fence, thread::yield_now};

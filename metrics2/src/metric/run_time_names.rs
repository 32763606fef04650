//! Names that a metric makes at run time, which neither the derive nor registration can check against others.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use crate::record::{RecordBuilder, RepeatedNames};

/// Held by each metric that makes names.
#[derive(Debug, Default)]
pub(super) struct RunTimeNames {
    is_registered: AtomicBool,
    repeats: OnceLock<Arc<RepeatedNames>>,
}

impl RunTimeNames {
    pub(super) const fn new() -> Self {
        Self { is_registered: AtomicBool::new(false), repeats: OnceLock::new() }
    }

    /// Has the record rid of repeated names when it is complete.
    pub(super) fn guard(&self, record: &mut RecordBuilder<'_>) {
        // A system's first collection is the registration, which must see a repeated name in order to refuse it.
        let is_registration = record.collection().clock.is_some() && !self.is_registered.swap(true, Relaxed);
        if !is_registration && record.repeats.is_none() {
            record.repeats = Some(Arc::clone(self.repeats.get_or_init(Arc::default)));
        }
    }
}

use std::fmt;

use parking_lot::Mutex;

use crate::model::Resource;

/// Every custom resource type that was declared or has been used, each at 0.
pub(crate) struct ResourceTypes {
    known: Mutex<Resource>,
    /// Has the ledger declare the types of the writes that nobody has read yet. Writes are too hot to do that.
    catch_up: Box<dyn Fn() + Send + Sync>,
}

impl ResourceTypes {
    pub(crate) fn new(catch_up: impl Fn() + Send + Sync + 'static) -> Self {
        Self { known: Mutex::default(), catch_up: Box::new(catch_up) }
    }

    #[inline]
    pub(crate) fn declare(&self, resource: &Resource) {
        if !resource.entries().is_empty() {
            self.known.lock().include_types(resource);
        }
    }

    /// As of the ledger's last collection.
    pub(crate) fn get(&self) -> Resource {
        self.known.lock().clone()
    }

    /// With those of every write so far. No lock of the ledger may be held.
    pub(super) fn caught_up(&self) -> Resource {
        (self.catch_up)();
        self.get()
    }
}

impl fmt::Debug for ResourceTypes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.known.fmt(formatter)
    }
}

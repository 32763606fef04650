use parking_lot::Mutex;

use crate::Resource;

/// Every custom resource type that was declared or has been used, each at 0.
#[derive(Debug, Default)]
pub(crate) struct ResourceTypes(Mutex<Resource>);

impl ResourceTypes {
    #[inline]
    pub(crate) fn declare(&self, resource: &Resource) {
        if !resource.entries().is_empty() {
            self.0.lock().include_types(resource);
        }
    }

    pub(crate) fn get(&self) -> Resource {
        self.0.lock().clone()
    }
}

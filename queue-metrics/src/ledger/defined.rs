//! The ledger's queue definitions.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Ledger;
use crate::definitions::{QueueDefinitions, Sizes, TreeDefinitions};
use crate::model::{Error, Resource};

impl Ledger {
    /// Makes the file's queues, and has it replace the last one. After an error the tree has the queues that it had.
    pub(crate) fn define(&self, file: QueueDefinitions) -> Result<(), Error> {
        let outline = file.outline();
        let mut made = Vec::new();
        for path in (0..outline.len()).map(|queue| outline.path(queue)) {
            let queue = match self.find_queue(path) {
                Some(queue) => Ok(queue),
                None => self.open_queue(path).inspect(|_| made.push(path)),
            };
            // One that another thread has begun to use stays.
            let undo = |_: &Error| made.iter().rev().for_each(|path| _ = self.remove_queue(path));
            self.release_queue(&queue.inspect_err(undo)?);
        }
        self.types.declare(&file.types().fold(Resource::default(), |all, name| all.with_exact_name(name, 0)));

        let mut definitions = self.definitions.lock();
        let path = |queue| {
            self.release_queue(&queue);
            Arc::clone(queue.info().path())
        };
        let paths = self.queues().into_iter().map(path).collect();
        *definitions = Some(TreeDefinitions::new(file, paths, definitions.as_ref()));
        self.definitions_given.fetch_add(1, Relaxed);
        Ok(())
    }

    pub(crate) fn has_definitions(&self) -> bool {
        self.definitions_given.load(Relaxed) > 0
    }

    /// As they were last given.
    pub(crate) fn definitions(&self) -> Option<QueueDefinitions> {
        self.definitions.lock().as_ref().map(|definitions| definitions.file().clone())
    }

    /// With the queues that have been made on demand. No lock of the ledger may be held.
    pub(crate) fn whole_definitions(&self, sizes: &Sizes) -> Option<QueueDefinitions> {
        self.definitions.lock().as_mut().map(|definitions| definitions.whole(sizes))
    }
}

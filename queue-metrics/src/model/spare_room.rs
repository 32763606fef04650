use foldhash::{HashMap, HashSet};

/// A table that can give back the memory of what was removed from it.
pub(crate) trait SpareRoom {
    /// Shrinks only when it is mostly empty, so that calling this at each removal costs a constant on average.
    fn free_spare_room(&mut self);
}

fn is_mostly_empty(length: usize, capacity: usize) -> bool {
    capacity > 64 && length < capacity / 8
}

impl<K: Eq + std::hash::Hash, V> SpareRoom for HashMap<K, V> {
    fn free_spare_room(&mut self) {
        if is_mostly_empty(self.len(), self.capacity()) {
            self.shrink_to(2 * self.len());
        }
    }
}

impl<K: Eq + std::hash::Hash> SpareRoom for HashSet<K> {
    fn free_spare_room(&mut self) {
        if is_mostly_empty(self.len(), self.capacity()) {
            self.shrink_to(2 * self.len());
        }
    }
}

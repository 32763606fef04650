//! Finds a series by the facade's own key. Its macros do that at every use, so this neither allocates nor hashes.

use hashbrown::HashTable;
use parking_lot::RwLock;

/// Threads that use different series then seldom touch the same lock.
const SHARDS: usize = 16;

pub(super) struct Index<K, H>(Box<[Shard<K, H>; SHARDS]>);

#[repr(align(128))]
struct Shard<K, H>(RwLock<HashTable<(u64, K, H)>>);

impl<K: Eq, H: Clone> Index<K, H> {
    #[inline]
    pub(super) fn get(&self, hash: u64, key: &K) -> Option<H> {
        self.shard(hash).read().find(hash, |(_, own, _)| own == key).map(|(_, _, handle)| handle.clone())
    }

    pub(super) fn insert(&self, hash: u64, key: K, handle: H) {
        let mut table = self.shard(hash).write();
        table.entry(hash, |(_, own, _)| *own == key, |(hash, ..)| *hash).or_insert((hash, key, handle));
    }

    /// By middle bits, since the table goes by those at both ends.
    #[inline]
    fn shard(&self, hash: u64) -> &RwLock<HashTable<(u64, K, H)>> {
        &self.0[(hash >> 32) as usize % SHARDS].0
    }
}

impl<K, H> Default for Index<K, H> {
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|_| Shard(RwLock::default()))))
    }
}

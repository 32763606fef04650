//! What a file and those that it includes may use up together.

use crate::config::text::Includes;

const MAX_ENTITY_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Budget {
    pub(super) includes: Includes,
    entity_bytes: usize,
}

impl Budget {
    /// Accounts for one use of an entity.
    pub(super) fn spend_on_entity(&mut self, replacement: &str) -> Result<(), String> {
        self.entity_bytes += replacement.len();
        if self.entity_bytes > MAX_ENTITY_BYTES {
            return Err(format!("entities expand to more than {} MiB", MAX_ENTITY_BYTES >> 20));
        }
        Ok(())
    }
}

//! The sizes of containers that a log has given lately. It gives the same few again and again.

use foldhash::HashMap;

use super::amounts;
use super::error::Cause;
use super::numbers::Range;
use super::warning::Warning;
use crate::model::Resource;

const MAX_SIZES: usize = 256;
const MAX_JSON_BYTES: usize = 256;

/// By their JSON.
#[derive(Debug, Default)]
pub(super) struct Sizes(HashMap<Box<str>, Resource>);

impl Sizes {
    /// As [`amounts::resource`] for what is held. `types` must always be the same.
    pub(super) fn read(
        &mut self,
        json: &str,
        types: &Resource,
        warnings: &mut Vec<Warning>,
    ) -> Result<Resource, Cause> {
        if let Some(size) = self.0.get(json) {
            return Ok(size.clone());
        }
        let size = amounts::resource(json, types, Range::Held, warnings)?;
        // A warning is given only with a line that is applied, so it may have to be found again.
        if warnings.is_empty() && json.len() <= MAX_JSON_BYTES {
            if self.0.len() == MAX_SIZES {
                self.0.clear();
            }
            self.0.insert(json.into(), size.clone());
        }
        Ok(size)
    }
}

//! Reads a file with those that it includes, within limits.

use std::path::{Path, PathBuf};

use super::{Place, Property, document};
use crate::config::ConfigError;
use crate::config::text::{Includes, read_text};

const MAX_ENTITY_BYTES: usize = 1 << 20;

/// What a file and its includes yield and use up together.
#[derive(Default)]
pub(super) struct Files {
    pub(super) properties: Vec<Property>,
    includes: Includes,
    entity_bytes: usize,
}

pub(super) enum Included {
    Read,
    Missing(PathBuf),
}

pub(super) fn read_properties(file: &Path) -> Result<Vec<Property>, ConfigError> {
    let mut files = Files::default();
    document::read(file, &read_text(file)?, &mut files)?;
    Ok(files.properties)
}

impl Files {
    /// Reads the file `href`, which the element at `place` names.
    pub(super) fn include(&mut self, href: &str, place: &Place) -> Result<Included, ConfigError> {
        let path = href.strip_prefix("file://").filter(|path| path.starts_with('/')).unwrap_or(href);
        if path.contains("://") {
            return Err(place.error(format!("cannot include {href:?}: only local files are read")));
        }
        match self.includes.open(path, place)? {
            (file, None) => Ok(Included::Missing(file)),
            (file, Some(text)) => {
                document::read(&file, &text, self)?;
                self.includes.close();
                Ok(Included::Read)
            }
        }
    }

    /// Accounts for one use of an entity.
    pub(super) fn spend_on_entity(&mut self, replacement: &str) -> Result<(), String> {
        self.entity_bytes += replacement.len();
        if self.entity_bytes > MAX_ENTITY_BYTES {
            return Err(format!("entities expand to more than {} MiB", MAX_ENTITY_BYTES >> 20));
        }
        Ok(())
    }
}

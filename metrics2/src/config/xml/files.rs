//! Reads a file with those that it includes, within limits.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Place, Property, document};
use crate::config::ConfigError;
use crate::config::error::read_text;

const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_INCLUDES: usize = 256;
const MAX_INCLUDED_BYTES: usize = 16 << 20;
const MAX_ENTITY_BYTES: usize = 1 << 20;

/// What a file and its includes yield and use up together.
#[derive(Default)]
pub(super) struct Files {
    pub(super) properties: Vec<Property>,
    depth: usize,
    includes: usize,
    included_bytes: usize,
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
        let path: &str = href.strip_prefix("file://").filter(|path| path.starts_with('/')).unwrap_or(href);
        if path.contains("://") {
            return Err(place.error(format!("cannot include {href:?}: only local files are read")));
        }
        if self.depth == MAX_INCLUDE_DEPTH {
            let cause: String =
                format!("includes nest more than {MAX_INCLUDE_DEPTH} deep; is there a cycle?");
            return Err(place.error(cause));
        }
        self.includes += 1;
        if self.includes > MAX_INCLUDES {
            return Err(place.error(format!("more than {MAX_INCLUDES} includes")));
        }

        let file: PathBuf = place.file.parent().unwrap_or(Path::new("")).join(path);
        let text: String = match read_text(&file) {
            Ok(text) => text,
            Err(error) if error.io_kind() == Some(ErrorKind::NotFound) => return Ok(Included::Missing(file)),
            Err(error) => return Err(place.error(format!("cannot include {error}"))),
        };
        self.included_bytes += text.len();
        if self.included_bytes > MAX_INCLUDED_BYTES {
            return Err(
                place.error(format!("the includes come to more than {} MiB", MAX_INCLUDED_BYTES >> 20))
            );
        }
        self.depth += 1;
        document::read(&file, &text, self)?;
        self.depth -= 1;
        Ok(Included::Read)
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

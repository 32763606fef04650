//! Reads configuration files and their includes, within limits.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::error::{ConfigError, Place};
use super::uri::included_file;

/// For one file, and again for all that it includes.
const MAX_BYTES: usize = 16 << 20;
const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_INCLUDES: usize = 256;

/// The text of a file in UTF-8 or, with a byte order mark, UTF-16. Other bytes become U+FFFD.
pub(super) fn read_text(file: &Path) -> Result<String, ConfigError> {
    let mut bytes = Vec::new();
    match File::open(file).and_then(|opened| opened.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Ok(..=MAX_BYTES) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
        Ok(_) => Err(io::Error::other(format!("the file is larger than {} MiB", MAX_BYTES >> 20))),
        Err(error) => Err(error),
    }
    .map_err(|error| ConfigError::unreadable(file, &error))
}

/// Bytes of another encoding do no harm in a comment, but would change a setting.
pub(super) fn check_decoded(key: &str, value: &str, place: &Place) -> Result<(), ConfigError> {
    if [key, value].iter().any(|text| text.contains(['\u{fffd}', '\0'])) {
        return Err(place.error("this is not UTF-8; save the file as UTF-8, or as UTF-16 with a BOM"));
    }
    Ok(())
}

/// What the includes of one file have used up.
#[derive(Default)]
pub(super) struct Includes {
    depth: usize,
    count: usize,
    bytes: usize,
}

impl Includes {
    /// The file that `place` names, and its text unless it is missing. After a text, call [`close`](Self::close).
    pub(super) fn open(
        &mut self,
        path: &str,
        place: &Place,
    ) -> Result<(PathBuf, Option<String>), ConfigError> {
        if self.depth == MAX_INCLUDE_DEPTH {
            return Err(
                place.error(format!("includes nest more than {MAX_INCLUDE_DEPTH} deep; is there a cycle?"))
            );
        }
        self.count += 1;
        if self.count > MAX_INCLUDES {
            return Err(place.error(format!("more than {MAX_INCLUDES} includes")));
        }
        let file = included_file(place.file.parent().unwrap_or(Path::new("")), path);
        let text = match read_text(&file) {
            Ok(text) => text,
            Err(error) if error.io_kind() == Some(ErrorKind::NotFound) => return Ok((file, None)),
            Err(error) => return Err(place.error(format!("cannot include {error}"))),
        };
        self.bytes += text.len();
        if self.bytes > MAX_BYTES {
            return Err(place.error(format!("the includes come to more than {} MiB", MAX_BYTES >> 20)));
        }
        self.depth += 1;
        Ok((file, Some(text)))
    }

    pub(super) fn close(&mut self) {
        self.depth -= 1;
    }
}

//! Reads configuration files and their includes, within limits.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::error::{ConfigError, FileLine};
use super::uri::{local_path, path_in_uri};

/// For one file, and again for all that it includes.
const MAX_BYTES: usize = 16 << 20;
const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_INCLUDES: usize = 256;

pub(crate) fn read_bytes(file: &Path) -> Result<Vec<u8>, ConfigError> {
    let mut bytes = Vec::new();
    match File::open(file).and_then(|opened| opened.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Ok(..=MAX_BYTES) => Ok(bytes),
        Ok(_) => Err(io::Error::other(format!("the file is larger than {} MiB", MAX_BYTES >> 20))),
        Err(error) => Err(error),
    }
    .map_err(|error| ConfigError::unreadable(file, &error))
}

/// What the includes of one file have used up.
#[derive(Default)]
pub(super) struct Includes {
    depth: usize,
    count: usize,
    bytes: usize,
}

impl Includes {
    /// The file that `place` names, and its bytes unless it is missing. After reading them, call [`close`](Self::close).
    pub(super) fn open(
        &mut self,
        path: &str,
        place: &FileLine,
    ) -> Result<(PathBuf, Option<Vec<u8>>), ConfigError> {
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
        let bytes = match read_bytes(&file) {
            Ok(bytes) => bytes,
            Err(error) if error.io_kind() == Some(ErrorKind::NotFound) => return Ok((file, None)),
            Err(error) => return Err(place.error(format!("cannot include {error}"))),
        };
        self.bytes += bytes.len();
        if self.bytes > MAX_BYTES {
            return Err(place.error(format!("the includes come to more than {} MiB", MAX_BYTES >> 20)));
        }
        self.depth += 1;
        Ok((file, Some(bytes)))
    }

    pub(super) fn close(&mut self) {
        self.depth -= 1;
    }
}

/// The file that an include in `folder` names. There a URI is a URL, in which `%20` is a space.
fn included_file(folder: &Path, text: &str) -> PathBuf {
    let literal = folder.join(local_path(text));
    match path_in_uri(text).and_then(unescaped) {
        Some(path) if !literal.exists() => folder.join(path),
        _ => literal,
    }
}

pub(super) fn is_remote(text: &str) -> bool {
    local_path(text).contains("://")
}

fn unescaped(path: &str) -> Option<String> {
    let mut parts = path.split('%');
    let mut bytes = Vec::from(parts.next()?);
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}

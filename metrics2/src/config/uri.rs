//! `file:` URIs, which Hadoop takes in place of paths.

use std::path::{Path, PathBuf};

/// The path in `file:/a`, `file:///a` or `file://localhost/a`. Any other text is returned as it is.
pub(crate) fn local_path(text: &str) -> &str {
    path_in_uri(text).unwrap_or(text)
}

/// The file that an include in `folder` names. There a URI is a URL, in which `%20` is a space.
pub(super) fn included_file(folder: &Path, text: &str) -> PathBuf {
    let literal = folder.join(local_path(text));
    match path_in_uri(text).and_then(unescaped) {
        Some(path) if !literal.exists() => folder.join(path),
        _ => literal,
    }
}

pub(super) fn is_remote(text: &str) -> bool {
    local_path(text).contains("://")
}

fn path_in_uri(text: &str) -> Option<&str> {
    let (_, rest) = text.split_once(':').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("file"))?;
    let Some(rest) = rest.strip_prefix("//") else { return Some(rest) };
    let (host, path) = rest.split_at(rest.find('/')?);
    (host.is_empty() || host.eq_ignore_ascii_case("localhost")).then_some(path)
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

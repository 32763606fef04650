//! `file:` URIs, which Hadoop takes in place of paths.

/// The path in `file:/a`, `file:///a` or `file://localhost/a`. Any other text is returned as it is.
pub(crate) fn local_path(text: &str) -> &str {
    path_in_uri(text).unwrap_or(text)
}

pub(super) fn path_in_uri(text: &str) -> Option<&str> {
    let (_, rest) = text.split_once(':').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("file"))?;
    let Some(rest) = rest.strip_prefix("//") else { return Some(rest) };
    let (host, path) = rest.split_at(rest.find('/')?);
    (host.is_empty() || host.eq_ignore_ascii_case("localhost")).then_some(path)
}

//! Dotted queue paths.

use super::error::Error;

/// The top queue that stands for the whole cluster, where there are several.
pub(crate) const ROOT: &str = "root";

/// The label of the default partition.
pub(crate) const DEFAULT_PARTITION: &str = "";

pub(crate) const MAX_DEPTH: usize = 64;
const MAX_PATH_BYTES: usize = 4096;

/// The longest name of a user, app, partition, policy or resource type that comes from a file.
pub(crate) const MAX_NAME_BYTES: usize = 1024;

/// Hadoop trims each name and drops empty ones, and then fails when two paths meet. Such a path is refused here.
pub(crate) fn check(path: &str) -> Result<(), Error> {
    let reason = if path.len() > MAX_PATH_BYTES {
        format!("is longer than {MAX_PATH_BYTES} bytes")
    } else if path.split('.').count() > MAX_DEPTH {
        format!("is more than {MAX_DEPTH} queues deep")
    } else if path.split('.').any(str::is_empty) {
        "has an empty name in it".to_owned()
    } else if path.split('.').any(|name| name.trim() != name) {
        "has a name that starts or ends with a space".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::InvalidPath { path: path.chars().take(80).collect(), reason })
}

/// `root`, `root.a`, `root.a.b` for `root.a.b`.
pub(crate) fn lineage(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('.').map(|(dot, _)| &path[..dot]).chain([path])
}

/// Whether `path` is `top` or a queue below it.
pub(crate) fn is_within(path: &str, top: &str) -> bool {
    path.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_needs_names_that_are_trimmed_and_not_empty() {
        let levels = |count| vec!["a"; count].join(".");
        for bad in ["", ".", "a.", ".a", "a..b", "a. b", "a.b\u{a0}", "a\t.b", &levels(MAX_DEPTH + 1)] {
            assert!(check(bad).is_err(), "{bad:?}");
        }
        for good in ["a", "root.a b.é", &levels(MAX_DEPTH)] {
            assert!(check(good).is_ok(), "{good:?}");
        }
    }
}

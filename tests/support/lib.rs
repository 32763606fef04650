//! What the tests across crates have in common.

use std::path::{Path, PathBuf};

/// A file of the reference material beside the repository. Tests that need it are ignored by default.
pub fn shared(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared").join(path)
}

pub fn shared_json(path: &str) -> serde_json::Value {
    serde_json::from_str(&std::fs::read_to_string(shared(path)).unwrap()).unwrap()
}

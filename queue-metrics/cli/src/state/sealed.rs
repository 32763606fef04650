//! A value as the database holds it. SQLite has no checksums, so each value has one of its own.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Damage(pub(super) &'static str);

/// The checksum covers `key` too, so that a value in the wrong row is damage.
pub(super) fn seal(key: impl Serialize, value: &impl Serialize) -> Result<Vec<u8>> {
    let mut sealed = lz4_flex::compress_prepend_size(&rmp_serde::to_vec(value)?);
    sealed.extend(checksum(key, &sealed)?);
    Ok(sealed)
}

pub(super) fn unseal<T: DeserializeOwned>(key: impl Serialize, sealed: &[u8]) -> Result<T> {
    let wanted = |packed| checksum(key, packed);
    match sealed.split_last_chunk() {
        Some((packed, found)) if wanted(packed)? == *found => {
            Ok(rmp_serde::from_slice(&lz4_flex::decompress_size_prepended(packed)?)?)
        }
        _ => Err(Damage("a checksum is wrong").into()),
    }
}

fn checksum(key: impl Serialize, packed: &[u8]) -> Result<[u8; 4]> {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&rmp_serde::to_vec(&key)?);
    hasher.update(packed);
    Ok(hasher.finalize().to_le_bytes())
}

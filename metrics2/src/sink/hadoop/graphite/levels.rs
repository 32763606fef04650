//! Keeps paths within what carbon can store. It makes a folder of each level, and a `.wsp` file of the last.

const MAX_FOLDER_BYTES: usize = 255;
const MAX_FILE_BYTES: usize = MAX_FOLDER_BYTES - ".wsp".len();
/// Linux allows 4,096, with carbon's own folder.
pub(super) const MAX_PATH_BYTES: usize = 4000;

/// `path` with each level fit for a folder's name. It is ASCII, as all that has been spelled.
pub(super) fn fit_levels(path: &str) -> String {
    path.split('.').map(|level| fitted(level, MAX_FOLDER_BYTES)).collect::<Vec<_>>().join(".")
}

/// Fits the metric's name, which begins at `start` and may have levels of its own.
pub(super) fn fit_metric_name(path: &mut String, start: usize) {
    if path.len() - start > MAX_FILE_BYTES {
        let name = path.split_off(start);
        let (folders, file) = name.split_at(name.rfind('.').map_or(0, |dot| dot + 1));
        path.extend([fit_levels(folders), fitted(file, MAX_FILE_BYTES)]);
    }
}

/// Spelling escapes `~`, so a shortened level never meets one that is whole.
fn fitted(level: &str, max_bytes: usize) -> String {
    if level.len() <= max_bytes {
        return level.to_owned();
    }
    let ending = format!("~{:032x}", stable_hash(level));
    format!("{}{ending}", &level[..max_bytes - ending.len()])
}

/// 128-bit FNV-1a. The standard library's hashers may change between releases, which would rename series.
fn stable_hash(text: &str) -> u128 {
    const OFFSET_BASIS: u128 = 0x6c62_272e_07bb_0142_62b8_2175_6295_c58d;
    const PRIME: u128 = (1 << 88) + 0x13b;
    text.bytes().fold(OFFSET_BASIS, |hash, byte| (hash ^ u128::from(byte)).wrapping_mul(PRIME))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hash_is_the_published_one() {
        assert_eq!(super::stable_hash("a"), 0xd228_cb69_6f1a_8caf_7891_2b70_4e4a_8964);
    }
}

//! What the tests across crates have in common.

pub mod browser;
pub mod collector;
pub mod http;
pub mod process;
pub mod prometheus;
pub mod sinks;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A file of the reference material beside the repository. Tests that need it are ignored by default.
pub fn shared(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(path)
}

/// A file of `tests/hadoop`, which holds what Hadoop gave for our inputs.
pub fn recorded(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../hadoop").join(path)
}

pub fn golden(name: &str) -> serde_json::Value {
    read_json(recorded(&format!("golden/{name}.json")))
}

pub fn read_json(file: impl AsRef<Path>) -> serde_json::Value {
    serde_json::from_str(&std::fs::read_to_string(file).unwrap()).unwrap()
}

/// A limit on waiting that only a fault reaches.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls another thread or process until `check` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The same cases in every run. `PROPTEST_CASES` asks for more.
pub fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |more| more.parse().unwrap());
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Names made mostly of what formats give a meaning to.
pub fn awkward_name() -> impl Strategy<Value = String> {
    prop_oneof![3 => r#"[aA_ .,:=*?"'\\n\n\r\t\x00<>&%{}|;/é😀-]{0,6}"#, 1 => "(?s).{0,6}"]
}

/// A text as people save it, under a name for each way.
pub fn as_people_save(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(bytes).collect()
    };
    vec![
        ("BOM", format!("\u{feff}{text}").into()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("UTF-16 LE", utf16(u16::to_le_bytes)),
        ("UTF-16 BE", utf16(u16::to_be_bytes)),
        ("blank lines", format!("\n{}", text.replace('\n', "\n\n \n")).into()),
        ("no last newline", text.trim_end().into()),
        ("stray spaces", format!("  {}", text.replace('\n', " \t\n  ")).into()),
        ("TRUE", text.replace("true", "TRUE").into()),
    ]
}

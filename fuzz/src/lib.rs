//! What the fuzz targets share.

use std::fmt::Display;
use std::io;
use std::ops::Range;
use std::path::PathBuf;

use metrics2::{ManualClock, MetricsSystem, prometheus};
use queue_metrics::events::Event;
use queue_metrics::{ClusterMetricsInfo, Query, QueueTree, UsageTable, YuniKornEncoder};

const EDGES: [&str; 16] = [
    "0",
    "1",
    "-1",
    "0.5",
    "100",
    "1e-320",
    "1e38",
    "1e308",
    "2147483648",
    "4294967295",
    "253402300799000",
    "8796093022207",
    "9223372036854775",
    "9223372036854775806",
    "9223372036854775807",
    "18446744073709551615",
];

/// Half of the time it changes whole lines, words or numbers, after which more inputs still parse.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let (mut random, mut text) = (fastrand::Rng::with_seed(seed.into()), data[..size].to_vec());
    let (choice, edge) = (random.u8(..8), EDGES[random.usize(..EDGES.len())]);
    let mut line = || run_from(&text, random.usize(..=size), |byte| byte != b'\n');
    let (one, other) = (line(), line());
    let mut run = |is_part| run_from(&text, random.usize(..=size), is_part);
    let is_word: fn(u8) -> bool = |byte| byte.is_ascii_alphanumeric() || byte == b'_';
    let (place, new) = match choice {
        0 => (one.start..one.start, [&text[other], b"\n"].concat()),
        1 => (one, Vec::new()),
        2 => (run(is_word), text[run(is_word)].to_vec()),
        3 => (run(|byte| byte.is_ascii_digit()), edge.into()),
        _ => return libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    };
    text.splice(place, new);
    text.truncate(max_size);
    data[..text.len()].copy_from_slice(&text);
    text.len()
}

/// The first run of such bytes that reaches `start` or comes after it.
fn run_from(text: &[u8], start: usize, is_part: fn(u8) -> bool) -> Range<usize> {
    let within = start + text[start..].iter().take_while(|&&byte| !is_part(byte)).count();
    let before = text[..within].iter().rev().take_while(|&&byte| is_part(byte)).count();
    within - before..within + text[within..].iter().take_while(|&&byte| is_part(byte)).count()
}

pub fn system() -> MetricsSystem {
    MetricsSystem::with_clock("ResourceManager", ManualClock::new())
}

/// Writes `bytes` to a file called `input`, in the temporary folder that `.ci/fuzz` has made.
pub fn file_with(bytes: &[u8]) -> PathBuf {
    let path = PathBuf::from(std::env::var_os("FUZZ_FOLDER").expect("run it with .ci/fuzz")).join("input");
    // Some file systems flush a file that is overwritten.
    _ = std::fs::remove_file(&path);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// An error must be fit to print.
pub fn or_message<T>(outcome: Result<T, impl Display>) -> Option<T> {
    outcome.inspect_err(|error| assert!(!error.to_string().is_empty())).ok()
}

pub fn assert_round_trip(event: &Event<'_>) {
    let line = event.to_string();
    assert_eq!(Event::parse(&line).as_ref().map_err(ToString::to_string), Ok(event), "{line}");
}

pub fn bill(tree: &QueueTree) -> String {
    String::from_utf8(UsageTable::new(&tree.usage()).to_csv(&[]).unwrap()).unwrap()
}

pub fn make_views(tree: &QueueTree, system: &MetricsSystem) {
    let report = tree.report(Query::new().with_users().with_apps().with_nodes());
    _ = (report.queues(), report.findings(), ClusterMetricsInfo::new(tree).to_json(), bill(tree));
    YuniKornEncoder::new().text_of(&report).write_to(io::sink()).unwrap();
    prometheus::Encoder::new().text(&system.snapshot()).write_to(io::sink()).unwrap();
}

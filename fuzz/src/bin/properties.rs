//! Reads a properties file, and each of its values as a pattern. It builds no sink, since a sink writes and connects.
#![no_main]

use fuzz::{file_with, mutate, or_message};
use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};
use metrics2::config::{Filter, MetricsConfig};

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate(data, size, max_size, seed)
});

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if !includes_only_neighbours(bytes) {
        return Corpus::Reject;
    }
    let Some(config) = or_message(MetricsConfig::from_file(file_with(bytes))) else { return Corpus::Keep };
    _ = config.to_string();
    for key in config.keys() {
        for item in config.get(key).unwrap() {
            _ = or_message(Filter::glob().include(item)).map(|filter| filter.accepts(key));
        }
        let prefix = key.split('.').next().unwrap_or_default();
        or_message(config.period(prefix));
        for sink in config.sinks(prefix) {
            for option in sink.keys() {
                _ = (or_message(sink.get_bool(option)), or_message(sink.parse::<u16>(option, "a port")));
            }
        }
    }
    Corpus::Keep
});

/// Whether each line that could spell the key `include` is too plain to name another folder. UTF-16 would hide one.
fn includes_only_neighbours(bytes: &[u8]) -> bool {
    let has_utf_16_mark = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    let text = String::from_utf8_lossy(bytes);
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
    let mut suspects = lines.filter(|line| line.starts_with(['i', 'I', '\\']));
    !has_utf_16_mark && suspects.all(|line| !line.contains(['/', '\\', '$', '%', '.']))
}

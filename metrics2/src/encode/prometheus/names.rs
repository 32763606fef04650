//! Hadoop's spelling of names for Prometheus.

use crate::encode::families::{label_name, verbatim_label_name, with_legal_start};
use crate::record::{MetricsTag, capitalized};

/// Splits before a capital that follows no capital, or that precedes a small letter; joins the words with `_`.
pub(super) fn family_name(record: &str, metric: &str) -> String {
    let letters: Vec<char> = capitalized(record).chars().chain(capitalized(metric).chars()).collect();
    let mut name = String::with_capacity(letters.len() + 8);
    for (index, letter) in letters.iter().enumerate() {
        let starts_word = index > 0
            && letter.is_ascii_uppercase()
            && (!letters[index - 1].is_ascii_uppercase()
                || letters.get(index + 1).is_some_and(char::is_ascii_lowercase));
        if (starts_word || !letter.is_ascii_alphanumeric()) && !name.ends_with('_') {
            name.push('_');
        }
        if letter.is_ascii_alphanumeric() {
            name.push(letter.to_ascii_lowercase());
        }
    }
    with_legal_start(name)
}

/// A name from another library changes only where Prometheus does not allow it.
pub(super) fn verbatim_name(metric: &str) -> String {
    with_legal_start(metric.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != ':', "_"))
}

pub(super) fn label_of(tag: &MetricsTag) -> String {
    if tag.info.options().verbatim { verbatim_label_name(tag.name()) } else { label_name(tag.name()) }
}

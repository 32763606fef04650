//! Hadoop's spelling of names for Prometheus.

use crate::info::capitalized;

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

pub(super) fn label_name(tag: &str) -> String {
    let spell = |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '_' };
    let mut name: String = tag.chars().map(spell).collect();
    // Prometheus reserves names that start with two underscores.
    let underscores = name.len() - name.trim_start_matches('_').len();
    name.drain(..underscores.saturating_sub(1));
    with_legal_start(name)
}

fn with_legal_start(mut name: String) -> String {
    if name.is_empty() || name.starts_with(|first: char| first.is_ascii_digit()) {
        name.insert(0, '_');
    }
    name
}

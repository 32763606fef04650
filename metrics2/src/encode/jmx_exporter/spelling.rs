//! How the exporter spells names.

/// Each run of `_` and of what Prometheus does not allow becomes one `_`, and a leading digit gets one before it.
pub(super) fn safe_name(text: &str, lowercase: bool) -> String {
    let mut name = String::with_capacity(text.len());
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        name.push('_');
    }
    for letter in text.chars() {
        if letter.is_ascii_alphanumeric() || letter == ':' {
            name.push(if lowercase { letter.to_ascii_lowercase() } else { letter });
        } else if !name.ends_with('_') {
            name.push('_');
        }
    }
    name
}

/// The exporter leaves a colon in, which would make Prometheus refuse the whole scrape.
pub(super) fn safe_label_name(text: &str, lowercase: bool) -> String {
    safe_name(&text.replace(':', "_"), lowercase)
}

/// A `_` goes before each capital that follows neither a capital nor a `_`, and all is lowered.
pub(super) fn push_snake_case(text: &mut String, attribute: &str) {
    let mut is_joined = true;
    for letter in attribute.chars() {
        let is_capital = letter.is_uppercase();
        if is_capital && !is_joined {
            text.push('_');
        }
        if is_capital {
            text.extend(letter.to_lowercase());
        } else {
            text.push(letter);
        }
        is_joined = is_capital || letter == '_';
    }
}

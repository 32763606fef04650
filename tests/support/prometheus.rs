//! A strict reader of Prometheus text that shares no code with the encoders.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug)]
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

/// Panics on a malformed line, a repeated header or series, or a sample outside its family.
pub fn parse(text: &str) -> Vec<Sample> {
    let (mut families, mut family, mut seen) = (BTreeSet::new(), "", BTreeSet::new());
    let mut samples = Vec::new();
    assert!(text.is_empty() || text.ends_with('\n'));
    for line in text.split_terminator('\n') {
        if let Some(header) = line.strip_prefix("# TYPE ") {
            family = header.split(' ').next().unwrap();
            assert!(families.insert(family), "a second header: {line}");
        } else if !line.starts_with('#') {
            let sample = sample(line).unwrap_or_else(|| panic!("malformed: {line:?}"));
            let suffix = sample.name.strip_prefix(family);
            assert!(matches!(suffix, Some("" | "_bucket" | "_sum" | "_count")), "outside {family}: {line}");
            let mut labels = sample.labels.clone();
            labels.retain(|_, value| !value.is_empty());
            assert!(seen.insert((sample.name.clone(), labels)), "a second time: {line}");
            samples.push(sample);
        }
    }
    samples
}

fn sample(line: &str) -> Option<Sample> {
    let (name, mut rest) = identifier(line)?;
    let mut labels = BTreeMap::new();
    if rest.starts_with('{') {
        while rest.starts_with(['{', ',']) {
            let (label, after) = identifier(&rest[1..])?;
            let (mut letters, mut value) = (after.strip_prefix("=\"")?.chars(), String::new());
            loop {
                value.push(match letters.next()? {
                    '"' => break,
                    '\\' => [('n', '\n'), ('\\', '\\'), ('"', '"')]
                        .into_iter()
                        .collect::<BTreeMap<_, _>>()
                        .remove(&letters.next()?)?,
                    letter => letter,
                });
            }
            labels.insert(label.to_owned(), value).is_none().then_some(())?;
            rest = letters.as_str();
        }
        rest = rest.strip_prefix('}')?;
    }
    Some(Sample { name: name.to_owned(), labels, value: rest.strip_prefix(' ')?.parse().ok()? })
}

fn identifier(text: &str) -> Option<(&str, &str)> {
    let (name, rest) =
        text.split_at(text.find(|it: char| !it.is_ascii_alphanumeric() && !"_:".contains(it))?);
    name.starts_with(|first: char| !first.is_ascii_digit()).then_some((name, rest))
}

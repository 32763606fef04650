//! Java's replacement texts, such as `queue_$1_$2`.

use super::java_regex::LinePattern;
use super::matcher::Groups;

/// A text is expanded for each series, and each `$0` in it is a whole line.
const MAX_BYTES: usize = 1024;

#[derive(Debug)]
pub(super) struct Template(Vec<TemplatePart>);

#[derive(Debug)]
enum TemplatePart {
    Text(String),
    Group(usize),
}

impl Template {
    pub(super) fn new(text: &str, pattern: Option<&LinePattern>) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("it is longer than {MAX_BYTES} bytes"));
        }
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some(special) = rest.find(['$', '\\']) {
            parts.push(TemplatePart::Text(rest[..special].to_owned()));
            let after = &rest[special + 1..];
            let (part, length) = if rest[special..].starts_with('$') {
                let (number, length) = group_at(after, pattern)
                    .ok_or_else(|| format!("a `$` in `{text}` names no group of the pattern"))?;
                (TemplatePart::Group(number), length)
            } else {
                let letter = after.chars().next().ok_or_else(|| format!("`{text}` ends in a backslash"))?;
                (TemplatePart::Text(letter.to_string()), letter.len_utf8())
            };
            parts.push(part);
            rest = &after[length..];
        }
        parts.push(TemplatePart::Text(rest.to_owned()));
        parts.retain(|part| !matches!(part, TemplatePart::Text(text) if text.is_empty()));
        Ok(Self(parts))
    }

    pub(super) fn push_to(&self, text: &mut String, groups: Groups<'_>) {
        for part in &self.0 {
            text.push_str(match part {
                TemplatePart::Text(text) => text,
                TemplatePart::Group(number) => groups.get(*number),
            });
        }
    }

    pub(super) fn expand(&self, groups: Groups<'_>) -> String {
        let mut text = String::new();
        self.push_to(&mut text, groups);
        text
    }
}

/// The group that the start of `text` names, and the length of that reference.
fn group_at(text: &str, pattern: Option<&LinePattern>) -> Option<(usize, usize)> {
    if let Some(braced) = text.strip_prefix('{') {
        let (name, _) = braced.split_once('}')?;
        return Some((pattern?.whole.capture_names().position(|own| own == Some(name))?, name.len() + 2));
    }
    // Java takes as many digits as still name a group.
    let count = pattern.map_or(1, |pattern| pattern.whole.captures_len());
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    (1..=digits)
        .map_while(|length| Some((text[..length].parse().ok().filter(|&it| it < count)?, length)))
        .last()
}

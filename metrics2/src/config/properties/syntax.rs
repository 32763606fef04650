//! The syntax of a properties file, as Commons Configuration reads it for Hadoop.

use std::iter::Peekable;
use std::str::Chars;

/// A key and its value, both still escaped.
pub(super) struct LogicalLine {
    pub(super) number: usize,
    text: String,
}

/// Joins continued lines, and leaves out comments and blank ones.
pub(super) fn lines(text: &str) -> impl Iterator<Item = LogicalLine> {
    let physical = text.lines().flat_map(|line| line.split('\r')).map(str::trim).zip(1..);
    let mut kept = physical.filter(|(line, _)| !line.is_empty() && !line.starts_with(['#', '!']));
    std::iter::from_fn(move || {
        let (mut part, number) = kept.next()?;
        let mut text = String::new();
        while (part.len() - part.trim_end_matches('\\').len()) % 2 == 1 {
            text.push_str(&part[..part.len() - 1]);
            part = kept.next().map_or("", |(next, _)| next);
        }
        Some(LogicalLine { number, text: text + part })
    })
}

impl LogicalLine {
    pub(super) fn key_and_items(&self) -> Result<(String, Vec<String>), String> {
        let mut letters = self.text.chars().peekable();
        let key =
            unescape_until(&mut letters, |letter| matches!(letter, '=' | ':') || letter.is_whitespace())?;
        while letters.next_if(|letter| letter.is_whitespace()).is_some() {}
        letters.next_if(|letter| matches!(letter, '=' | ':'));

        let mut items = Vec::new();
        loop {
            let item = unescape_until(&mut letters, |letter| letter == ',')?.trim().to_owned();
            if letters.next().is_none() {
                if !item.is_empty() {
                    items.push(item);
                }
                return Ok((key, items));
            }
            if items.len() == super::file::MAX_ITEMS {
                return Err(super::file::too_many_items());
            }
            items.push(item);
        }
    }
}

fn unescape_until(
    letters: &mut Peekable<Chars<'_>>,
    is_end: impl Fn(char) -> bool,
) -> Result<String, String> {
    // A letter beyond 16 bits is written as two escapes.
    let mut units = Vec::new();
    while let Some(letter) = letters.next_if(|&letter| !is_end(letter)) {
        let letter = match (letter, letters.next_if(|&next| letter == '\\' && is_escapable(next))) {
            (_, Some('u')) => {
                let digits: String = letters.take(4).collect();
                let unit = u16::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 4);
                units.push(unit.ok_or("`\\u` needs four hex digits; for a backslash itself write `\\\\`")?);
                continue;
            }
            (_, Some('t')) => '\t',
            (_, Some('n')) => '\n',
            (_, Some('r')) => '\r',
            (_, Some('f')) => '\x0c',
            (_, Some(itself)) | (itself, None) => itself,
        };
        units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).map_err(|_| "a `\\u` escape is half of a pair".to_owned())
}

/// Before any other letter a backslash stays, as in the regular expression `\d`.
fn is_escapable(letter: char) -> bool {
    "utnrf\\,:=#! '\"".contains(letter)
}

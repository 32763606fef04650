//! A rule's pattern, from Java's syntax to that of the `regex` crate.

use std::iter::Peekable;
use std::str::Chars;

use regex::{Regex, RegexBuilder};

/// What stands between the bean and the attribute in `Hadoop<service=S, name=Rpc><>Calls: 5`.
pub(super) const DIVIDER: &str = "<>";

const MAX_PATTERN_BYTES: usize = 4096;
const MAX_COMPILED_BYTES: usize = 1 << 20;
/// A pattern that compiles to more is large. A usual one stays well below.
pub(super) const USUAL_COMPILED_BYTES: usize = 64 << 10;
/// A search keeps every group's place for every state, which the limit on the compiled size leaves out.
const MAX_GROUPS: usize = 128;

#[derive(Debug)]
pub(super) struct LinePattern {
    pub(super) whole: Regex,
    pub(super) halves: Option<SplitPattern>,
    pub(super) is_large: bool,
}

/// A pattern that must match the divider literally, cut there. On a line with one divider, the two find what the
/// whole finds. Each has the divider, so that `\b` and anchors see the same neighbours.
#[derive(Debug)]
pub(super) struct SplitPattern {
    pub(super) bean: Regex,
    pub(super) attribute: Regex,
}

impl LinePattern {
    /// `None` if it matches every line and has no group.
    pub(super) fn new(java: &str) -> Result<Option<Self>, String> {
        if matches!(java, "" | ".*") {
            return Ok(None);
        }
        if java.len() > MAX_PATTERN_BYTES {
            return Err(format!("it is longer than {MAX_PATTERN_BYTES} bytes"));
        }
        let Translation { text, cut, can_cut, .. } = Translation::of(java)?;
        let line = format!("^.*(?:{text}).*$");
        // A regex does not tell its size, other than by failing to fit.
        let usual = RegexBuilder::new(&line).size_limit(USUAL_COMPILED_BYTES).build();
        let is_large = usual.is_err();
        let whole = usual.or_else(|_| compile(&line))?;
        if whole.captures_len() - 1 > MAX_GROUPS {
            return Err(format!("it has more than {MAX_GROUPS} groups"));
        }
        let halves = cut.filter(|_| can_cut).and_then(|cut| {
            let bean = compile(&format!("^.*{}$", &text[..cut + DIVIDER.len()])).ok()?;
            Some(SplitPattern { bean, attribute: compile(&format!("^{}.*$", &text[cut..])).ok()? })
        });
        Ok(Some(Self { whole, halves, is_large }))
    }
}

fn compile(pattern: &str) -> Result<Regex, String> {
    RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build().map_err(|error| {
        // The lines before the last one show the translation, which the user never wrote.
        error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
    })
}

struct Translation<'a> {
    java: Peekable<Chars<'a>>,
    text: String,
    open_groups: usize,
    open_classes: usize,
    /// Where the first divider outside any group starts in `text`.
    cut: Option<usize>,
    can_cut: bool,
}

impl<'a> Translation<'a> {
    fn of(java: &'a str) -> Result<Self, String> {
        let java = java.chars().peekable();
        let mut this =
            Self { java, text: String::new(), open_groups: 0, open_classes: 0, cut: None, can_cut: true };
        while let Some(letter) = this.java.next() {
            match letter {
                '\\' => this.escape()?,
                '[' => this.open_class(),
                _ if this.open_classes > 0 => this.in_class(letter),
                _ => this.outside_class(letter)?,
            }
        }
        Ok(this)
    }

    fn escape(&mut self) -> Result<(), String> {
        match self.java.next().ok_or("it ends in a backslash")? {
            // Java's are ASCII only.
            'w' => self.text.push_str("[[:word:]]"),
            'W' => self.text.push_str("[[:^word:]]"),
            'd' => self.text.push_str("[[:digit:]]"),
            'D' => self.text.push_str("[[:^digit:]]"),
            's' => self.text.push_str("[[:space:]]"),
            'S' => self.text.push_str("[[:^space:]]"),
            letter @ ('b' | 'B') => self.text.push_str(&format!("(?-u:\\{letter})")),
            letter @ ('p' | 'P') if self.java.next_if_eq(&'{').is_some() => self.property(letter),
            'Q' => self.quotation(),
            'v' => return Err("`\\v` is not supported".to_owned()),
            // To the `regex` crate, these two are word boundaries when they are escaped.
            letter @ ('<' | '>') => self.push_plain(letter),
            letter => self.text.extend(['\\', letter]),
        }
        Ok(())
    }

    fn property(&mut self, sign: char) {
        const POSIX: [&str; 13] = [
            "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank",
            "Cntrl", "XDigit", "Space",
        ];
        let name: String = self.java.by_ref().take_while(|&letter| letter != '}').collect();
        self.text.push_str(&if POSIX.contains(&name.as_str()) {
            format!("[[:{}{}:]]", if sign == 'P' { "^" } else { "" }, name.to_ascii_lowercase())
        } else {
            format!("\\{sign}{{{name}}}")
        });
    }

    fn quotation(&mut self) {
        while let Some(letter) = self.java.next() {
            if letter == '\\' && self.java.next_if_eq(&'E').is_some() {
                return;
            }
            self.text.push_str(&regex::escape(letter.encode_utf8(&mut [0; 4])));
        }
    }

    fn open_class(&mut self) {
        self.open_classes += 1;
        self.text.push('[');
        self.text.extend(self.java.next_if_eq(&'^'));
        if self.java.next_if_eq(&']').is_some() {
            self.text.push_str("\\]");
        }
    }

    fn in_class(&mut self, letter: char) {
        self.open_classes -= usize::from(letter == ']');
        // Java has no `[:alpha:]`, `~~` or `--`.
        if matches!(letter, ':' | '~') || letter == '-' && self.text.ends_with('-') {
            self.text.push('\\');
        }
        self.text.push(letter);
    }

    fn outside_class(&mut self, letter: char) -> Result<(), String> {
        match letter {
            '(' => {
                let mut ahead = self.java.clone();
                let is_special = ahead.next() == Some('?');
                let mut flags =
                    std::iter::from_fn(|| ahead.next_if(|&it| it.is_ascii_alphabetic() || it == '-'));
                // To Java it means Unicode's classes, and to the `regex` crate the other kind of greed.
                if is_special && flags.any(|flag| flag == 'U') {
                    return Err("the flag `U` is not supported".to_owned());
                }
                let sets_flags = is_special && ahead.next() == Some(')');
                self.can_cut &= !(sets_flags && self.open_groups == 0);
                self.open_groups += 1;
            }
            ')' => self.open_groups = self.open_groups.checked_sub(1).ok_or("a `)` closes no group")?,
            '|' => self.can_cut &= self.open_groups > 0,
            '*' | '+' | '?' | '}' if self.java.peek() == Some(&'+') => {
                return Err("possessive quantifiers are not supported".to_owned());
            }
            _ => {}
        }
        self.push_plain(letter);
        Ok(())
    }

    fn push_plain(&mut self, letter: char) {
        self.text.push(letter);
        let is_repeated = matches!(self.java.peek(), Some('*' | '+' | '?' | '{'));
        if self.open_groups + self.open_classes == 0 && self.text.ends_with(DIVIDER) && !is_repeated {
            self.cut.get_or_insert(self.text.len() - DIVIDER.len());
        }
    }
}

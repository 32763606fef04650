//! The two syntaxes of a filter's patterns. Globs need no regex engine.

use std::iter::Peekable;
use std::str::Chars;

use crate::config::glob::{Glob, MAX_PATTERN_BYTES, Token};
use crate::error::Error;

/// Braces are spelled out into one glob for each choice.
const MAX_CHOICES: usize = 256;
const MAX_BRACE_DEPTH: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Syntax {
    #[default]
    Glob,
    #[cfg(feature = "regex")]
    Regex,
}

#[derive(Clone, Debug)]
pub(super) enum FilterPattern {
    Globs(Vec<Glob>),
    #[cfg(feature = "regex")]
    Regex(regex::Regex),
}

type Choices = Vec<Vec<Token>>;
type Letters<'a> = Peekable<Chars<'a>>;

impl Syntax {
    pub(super) fn compile(self, pattern: &str) -> Result<FilterPattern, Error> {
        let compiled = match self {
            _ if pattern.len() > MAX_PATTERN_BYTES => {
                Err(format!("is longer than {MAX_PATTERN_BYTES} bytes"))
            }
            Self::Glob => sequence(&mut pattern.chars().peekable(), 0)
                .map(|choices| FilterPattern::Globs(choices.into_iter().map(Glob::new).collect())),
            #[cfg(feature = "regex")]
            Self::Regex => anchored(pattern).map(FilterPattern::Regex).map_err(|error| {
                // The last line of the message is the cause; those before it draw the pattern.
                format!("is no regular expression: {}", error.to_string().lines().last().unwrap_or_default())
            }),
        };
        compiled
            .map_err(|reason| Error::InvalidPattern { pattern: pattern.chars().take(80).collect(), reason })
    }
}

impl FilterPattern {
    /// False if it matches no text that begins with `start`.
    pub(super) fn may_match_start(&self, start: &str) -> bool {
        self.globs().is_none_or(|globs| globs.iter().any(|glob| glob.may_match_start(start)))
    }

    /// True only if it matches every text that begins with `start`.
    pub(super) fn matches_all_that_start(&self, start: &str) -> bool {
        self.globs().is_some_and(|globs| globs.iter().any(|glob| glob.matches_all_that_start(start)))
    }

    fn globs(&self) -> Option<&[Glob]> {
        match self {
            Self::Globs(globs) => Some(globs),
            #[cfg(feature = "regex")]
            Self::Regex(_) => None,
        }
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        match self {
            Self::Globs(globs) => globs.iter().any(|glob| glob.matches(text)),
            #[cfg(feature = "regex")]
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

#[cfg(feature = "regex")]
fn anchored(pattern: &str) -> Result<regex::Regex, regex::Error> {
    let compile = |pattern: &str| regex::RegexBuilder::new(pattern).size_limit(1 << 20).build();
    // Compiled alone first, since `a)|(b` would be well formed inside the group.
    compile(pattern).and_then(|_| compile(&format!("^(?:{pattern})$")))
}

/// Reads to the end of the pattern or, within braces, to the end of one choice.
fn sequence(letters: &mut Letters<'_>, depth: usize) -> Result<Choices, String> {
    let mut choices = vec![Vec::new()];
    while let Some(letter) = letters.next_if(|letter| depth == 0 || !matches!(letter, ',' | '}')) {
        let token = match letter {
            '{' => {
                let endings = braces(letters, depth + 1)?;
                check_count(choices.len() * endings.len())?;
                let joined =
                    choices.iter().flat_map(|start| endings.iter().map(|end| [&start[..], end].concat()));
                choices = joined.collect();
                continue;
            }
            '*' => Token::AnyRun,
            '?' => Token::AnyLetter,
            '[' => class(letters)?,
            _ => Token::Letter(unescaped(letter, letters)?),
        };
        for choice in &mut choices {
            choice.push(token.clone());
        }
    }
    Ok(choices)
}

fn braces(letters: &mut Letters<'_>, depth: usize) -> Result<Choices, String> {
    if depth > MAX_BRACE_DEPTH {
        return Err(format!("nests braces more than {MAX_BRACE_DEPTH} deep"));
    }
    let mut choices = Vec::new();
    loop {
        choices.extend(sequence(letters, depth)?);
        check_count(choices.len())?;
        if letters.next().ok_or("has a `{` that is never closed")? == '}' {
            return Ok(choices);
        }
    }
}

fn check_count(choices: usize) -> Result<(), String> {
    if choices > MAX_CHOICES {
        Err(format!("has more than {MAX_CHOICES} choices in its braces"))
    } else {
        Ok(())
    }
}

fn class(letters: &mut Letters<'_>) -> Result<Token, String> {
    let mut ahead = letters.clone();
    // In `[^]` there is nothing to negate, so `^` stands for itself.
    if ahead.next() == Some('^')
        && let Ok(negated) = members(&mut ahead, true)
    {
        *letters = ahead;
        return Ok(negated);
    }
    let negated = letters.next_if_eq(&'!').is_some();
    members(letters, negated)
}

fn members(letters: &mut Letters<'_>, negated: bool) -> Result<Token, String> {
    let mut ranges = Vec::new();
    loop {
        let first = match letters.next().ok_or("has a `[` that is never closed")? {
            ']' if !ranges.is_empty() => return Ok(Token::Class { negated, ranges: ranges.into() }),
            letter => unescaped(letter, letters)?,
        };
        let mut ahead = letters.clone();
        let last = match (ahead.next(), ahead.next()) {
            (Some('-'), Some(last)) if last != ']' => {
                *letters = ahead;
                unescaped(last, letters)?
            }
            _ => first,
        };
        if last < first {
            return Err(format!("has the backward range {first:?} to {last:?}"));
        }
        ranges.push(first..=last);
    }
}

fn unescaped(letter: char, letters: &mut Letters<'_>) -> Result<char, &'static str> {
    if letter == '\\' { letters.next().ok_or("ends in a backslash") } else { Ok(letter) }
}

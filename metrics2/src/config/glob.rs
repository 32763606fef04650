//! Matches whole texts against wildcards. Filters and `/jmx` queries each have their own syntax for them.

use std::ops::RangeInclusive;
use std::str::Chars;

pub(crate) const MAX_PATTERN_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token {
    Letter(char),
    /// `?`
    AnyLetter,
    /// `*`
    AnyRun,
    /// `[a-c]`, or negated `[!a-c]` or `[^a-c]`
    Class {
        negated: bool,
        ranges: std::sync::Arc<[RangeInclusive<char>]>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Glob(Vec<Token>);

impl Glob {
    pub(crate) fn new(tokens: impl IntoIterator<Item = Token>) -> Self {
        let mut tokens: Vec<Token> = tokens.into_iter().collect();
        tokens.dedup_by(|next, last| *next == Token::AnyRun && *last == Token::AnyRun);
        Self(tokens)
    }

    /// A mismatch goes back to the last `*` only, so the time is at most the product of the two lengths.
    pub(crate) fn matches(&self, text: &str) -> bool {
        let (mut tokens, mut letters): (&[Token], Chars<'_>) = (&self.0, text.chars());
        let mut after_run = None;
        loop {
            if let [Token::AnyRun, rest @ ..] = tokens {
                (tokens, after_run) = (rest, Some((rest, letters.clone())));
            }
            let Some(letter) = letters.next() else {
                return tokens.is_empty();
            };
            match (tokens, &mut after_run) {
                ([first, rest @ ..], _) if first.takes(letter) => tokens = rest,
                (_, Some((retried, run_end))) => {
                    run_end.next();
                    (tokens, letters) = (*retried, run_end.clone());
                }
                (_, None) => return false,
            }
        }
    }

    /// False if it matches no text that begins with `start`.
    pub(crate) fn may_match_start(&self, start: &str) -> bool {
        let mut tokens = self.0.iter();
        for letter in start.chars() {
            match tokens.next() {
                Some(Token::AnyRun) => return true,
                Some(token) if token.takes(letter) => {}
                _ => return false,
            }
        }
        true
    }

    pub(crate) fn matches_all_that_start(&self, start: &str) -> bool {
        self.0.last() == Some(&Token::AnyRun) && self.matches(start)
    }
}

impl Token {
    fn takes(&self, letter: char) -> bool {
        match self {
            Self::Letter(own) => *own == letter,
            Self::AnyLetter | Self::AnyRun => true,
            Self::Class { negated, ranges } => ranges.iter().any(|range| range.contains(&letter)) != *negated,
        }
    }
}

//! Matches beans' names against the pattern of a query.

use super::object_name::{ObjectName, Token, tokens};

const MAX_PATTERN_BYTES: usize = 4096;

pub(super) struct Pattern<'a> {
    domain: Glob,
    properties: Vec<(&'a str, Glob)>,
    allows_other_keys: bool,
}

struct Glob(Vec<Token>);

impl<'a> Pattern<'a> {
    /// `None` if `text` is malformed or too long. An empty one matches everything, as in JMX.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        if text.len() > MAX_PATTERN_BYTES {
            return None;
        }
        let name: ObjectName<'a> = ObjectName::parse(if text.is_empty() { "*:*" } else { text })?;
        Some(Self {
            domain: Glob::new(name.domain),
            properties: name.properties.iter().map(|&(key, value)| (key, Glob::new(value))).collect(),
            allows_other_keys: name.allows_other_keys,
        })
    }

    pub(super) fn matches(&self, bean_name: &str) -> bool {
        ObjectName::parse(bean_name).is_some_and(|name| {
            (self.allows_other_keys || self.properties.len() == name.properties.len())
                && self.domain.matches(name.domain)
                && self
                    .properties
                    .iter()
                    .all(|(key, glob)| name.value(key).is_some_and(|it| glob.matches(it)))
        })
    }
}

impl Glob {
    fn new(text: &str) -> Self {
        let mut tokens: Vec<Token> = tokens(text).collect();
        tokens.dedup_by(|next, last| (*next, *last) == (Token::AnyRun, Token::AnyRun));
        Self(tokens)
    }

    /// A mismatch goes back to the last `*` only, so the time is at most the product of the two lengths.
    fn matches(&self, text: &str) -> bool {
        let (mut tokens, mut letters): (&[Token], std::str::Chars<'_>) = (&self.0, text.chars());
        let mut after_run: Option<(&[Token], std::str::Chars<'_>)> = None;
        loop {
            if let [Token::AnyRun, rest @ ..] = tokens {
                (tokens, after_run) = (rest, Some((rest, letters.clone())));
            }
            let Some(letter) = letters.next() else {
                return tokens.is_empty();
            };
            match (tokens, &mut after_run) {
                ([first, rest @ ..], _) if [Token::AnyLetter, Token::Letter(letter)].contains(first) => {
                    tokens = rest
                }
                (_, Some((retried, run_end))) => {
                    run_end.next();
                    (tokens, letters) = (*retried, run_end.clone());
                }
                (_, None) => return false,
            }
        }
    }
}

//! JMX object names, and the patterns that select them.

use std::sync::Arc;

use crate::config::glob::{Glob, MAX_PATTERN_BYTES, Token};
use crate::record::push_value;
use crate::snapshot::Wanted;

/// The grammar of JMX's object names: `domain:key=value,key="quoted value"`.
///
/// An object name or a pattern for them, taken apart.
pub(super) struct ObjectName<'a> {
    pub(super) domain: &'a str,
    /// Sorted by key. Values are as written, with their quotes.
    pub(super) properties: Vec<(&'a str, &'a str)>,
    /// Whether one item is `*`.
    pub(super) allows_other_keys: bool,
}

impl<'a> ObjectName<'a> {
    /// `None` if `text` is malformed.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let (domain, mut rest) = text.split_once(':').filter(|(domain, _)| !domain.contains('\n'))?;
        let mut name = Self { domain, properties: Vec::new(), allows_other_keys: false };
        loop {
            rest = match rest.strip_prefix('*') {
                Some(_) if name.allows_other_keys => return None,
                Some(after_star) => {
                    name.allows_other_keys = true;
                    after_star
                }
                None => {
                    let (key, after_key) = rest.split_once('=').filter(|(key, _)| is_key(key))?;
                    let (value, after_value) = after_key.split_at(value_length(after_key)?);
                    name.properties.push((key, value));
                    after_value
                }
            };
            if rest.is_empty() {
                name.properties.sort_unstable();
                return name.properties.windows(2).all(|pair| pair[0].0 != pair[1].0).then_some(name);
            }
            rest = rest.strip_prefix(',')?;
        }
    }

    pub(super) fn value(&self, key: &str) -> Option<&'a str> {
        self.properties.iter().find_map(|&(own, value)| (own == key).then_some(value))
    }

    pub(super) fn is_pattern(&self) -> bool {
        let mut tokens = self.properties.iter().flat_map(|(_, value)| tokens(value));
        self.allows_other_keys || tokens.any(|token| !matches!(token, Token::Letter(_)))
    }
}

/// The name of a source's bean. No two sources get the same one.
pub(crate) fn bean_name(prefix: &str, source: &str) -> String {
    let mut name = String::from("Hadoop:service=");
    push_value(&mut name, prefix);
    name.push_str(",name=");
    let start = name.len();
    name.push_str(source);
    // A name that comes in quotes could pass for another one that is quoted here.
    if source.starts_with('"') || ObjectName::parse(&name).is_none_or(|parsed| parsed.is_pattern()) {
        name.truncate(start);
        push_value(&mut name, source);
    }
    name
}

/// The domain of a bean's name, and its keys and values in the order in which they are written.
pub(crate) fn keys_in_order(name: &str) -> Option<(&str, Vec<(&str, &str)>)> {
    let ObjectName { domain, mut properties, .. } = ObjectName::parse(name)?;
    // Each key is a slice of the name.
    properties.sort_unstable_by_key(|(key, _)| key.as_ptr());
    Some((domain, properties))
}

/// The letters of a value as written. Between quotes, a backslash makes the next one an ordinary letter.
pub(super) fn tokens(value: &str) -> impl Iterator<Item = Token> {
    let is_quoted = value.starts_with('"');
    value.chars().scan(false, move |escaping: &mut bool, letter| {
        let is_escaped = std::mem::replace(escaping, is_quoted && letter == '\\' && !*escaping);
        Some(match letter {
            '?' if !is_escaped => Token::AnyLetter,
            '*' if !is_escaped => Token::AnyRun,
            _ => Token::Letter(letter),
        })
    })
}

fn is_key(key: &str) -> bool {
    !key.is_empty() && !key.contains([',', ':', '*', '?', '\n'])
}

/// The length of the value at the start of `text`.
fn value_length(text: &str) -> Option<usize> {
    if !text.starts_with('"') {
        return Some(text.find([',', ':', '=', '"', '\n']).unwrap_or(text.len()));
    }
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (index, b'"') => return Some(index + 1),
            (_, b'\n') => return None,
            (_, b'\\') => _ = bytes.next().filter(|(_, escaped)| br#"\"*?n"#.contains(escaped))?,
            _ => {}
        }
    }
}

/// A pattern for the beans of the system with one prefix.
pub(crate) struct BeanPattern {
    prefix: Arc<str>,
    domain: Glob,
    properties: Vec<KeyPattern>,
    allows_other_keys: bool,
}

struct KeyPattern {
    key: String,
    glob: Glob,
    /// What a source's name must hold to match, if the value has no wildcard.
    clue: Option<String>,
}

impl BeanPattern {
    /// `None` if `text` is malformed or too long. An empty one matches everything, as in JMX.
    pub(crate) fn parse(text: &str, prefix: &str) -> Option<Self> {
        if text.len() > MAX_PATTERN_BYTES {
            return None;
        }
        let name = ObjectName::parse(if text.is_empty() { "*:*" } else { text })?;
        Some(Self {
            prefix: prefix.into(),
            domain: Glob::new(tokens(name.domain)),
            properties: name.properties.iter().map(|&(key, value)| KeyPattern::new(key, value)).collect(),
            allows_other_keys: name.allows_other_keys,
        })
    }

    /// Whether no more than one bean can match.
    #[cfg(feature = "http")]
    pub(super) fn names_one_bean(&self) -> bool {
        !self.allows_other_keys
            && self.properties.iter().all(|property| property.clue.is_some() || property.key == "service")
    }

    pub(crate) fn matches(&self, bean_name: &str) -> bool {
        ObjectName::parse(bean_name).is_some_and(|name| {
            let has = |property: &KeyPattern| {
                name.value(&property.key).is_some_and(|value| property.glob.matches(value))
            };
            (self.allows_other_keys || self.properties.len() == name.properties.len())
                && self.domain.matches(name.domain)
                && self.properties.iter().all(has)
        })
    }
}

impl KeyPattern {
    fn new(key: &str, value: &str) -> Self {
        let clue = tokens(value).all(|token| matches!(token, Token::Letter(_))).then(|| match key {
            // These two are not spelled as the source's name has them.
            "service" => String::new(),
            "name" if value.starts_with('"') => String::new(),
            "name" => value.to_owned(),
            _ => format!(",{key}={value}"),
        });
        Self { key: key.to_owned(), glob: Glob::new(tokens(value)), clue }
    }
}

impl Wanted for BeanPattern {
    fn wants_source(&self, name: &str) -> bool {
        // Making and parsing a bean's name is the costly part, so most are turned away before that.
        self.properties.iter().flat_map(|property| &property.clue).all(|clue| name.contains(clue))
            && self.matches(&bean_name(&self.prefix, name))
    }

    fn wants_key(&self, key: &str, value: Option<&str>) -> bool {
        match (self.properties.iter().find(|property| property.key == key), value) {
            (Some(property), Some(value)) => {
                let mut spelled = String::new();
                push_value(&mut spelled, value);
                property.glob.matches(&spelled)
            }
            (Some(_), None) => false,
            (None, Some(_)) => self.allows_other_keys,
            (None, None) => true,
        }
    }
}

//! Matches beans' names against the pattern of a query.

use std::sync::Arc;

use super::object_name::{ObjectName, bean_name, tokens};
use crate::config::glob::{Glob, MAX_PATTERN_BYTES, Token};
use crate::record::push_value;
use crate::snapshot::Wanted;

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

//! Matches beans' names against the pattern of a query.

use super::object_name::{ObjectName, tokens};
use crate::glob::{Glob, MAX_PATTERN_BYTES};

pub(super) struct Pattern<'a> {
    domain: Glob,
    properties: Vec<(&'a str, Glob)>,
    allows_other_keys: bool,
}

impl<'a> Pattern<'a> {
    /// `None` if `text` is malformed or too long. An empty one matches everything, as in JMX.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        if text.len() > MAX_PATTERN_BYTES {
            return None;
        }
        let name = ObjectName::parse(if text.is_empty() { "*:*" } else { text })?;
        Some(Self {
            domain: Glob::new(tokens(name.domain)),
            properties: name.properties.iter().map(|&(key, value)| (key, Glob::new(tokens(value)))).collect(),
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

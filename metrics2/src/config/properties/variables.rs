//! `${key}`, `${env:NAME}`, `${sys:name}` and `${name:-default}` in values.

use std::borrow::Cow;

use super::MetricsConfig;
use crate::config::system_properties::system_property;

const MAX_DEPTH: usize = 20;
const MAX_EXPANDED_BYTES: usize = 16 << 20;

pub(super) struct Variables<'a> {
    config: &'a MetricsConfig,
    /// What the variables of the whole file have come to.
    expanded_bytes: usize,
}

impl<'a> Variables<'a> {
    pub(super) fn of(config: &'a MetricsConfig) -> Self {
        Self { config, expanded_bytes: 0 }
    }

    /// A variable that is not bound stays as written.
    pub(super) fn expand(&mut self, text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        self.append(text, 0, &mut expanded).map(|()| expanded)
    }

    fn append(&mut self, mut text: &str, depth: usize, expanded: &mut String) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("its variables form a cycle, or nest more than {MAX_DEPTH} deep"));
        }
        while let Some((before, rest)) = text.split_once("${")
            && let Some((variable, after)) = rest.split_once('}')
        {
            expanded.push_str(before);
            match self.value(variable) {
                Some(value) => {
                    self.expanded_bytes += value.len();
                    if self.expanded_bytes > MAX_EXPANDED_BYTES {
                        return Err(format!(
                            "variables expand to more than {} MiB",
                            MAX_EXPANDED_BYTES >> 20
                        ));
                    }
                    self.append(&value, depth + 1, expanded)?;
                }
                None => expanded.extend(["${", variable, "}"]),
            }
            text = after;
        }
        expanded.push_str(text);
        Ok(())
    }

    fn value(&self, variable: &str) -> Option<Cow<'a, str>> {
        let (name, default) =
            variable.split_once(":-").map_or((variable, None), |(name, default)| (name, Some(default)));
        let value = match name.split_once(':') {
            Some(("env", name)) => std::env::var(name).ok().map(Cow::Owned),
            Some(("sys", name)) => system_property(name).map(Cow::Owned),
            _ => self.config.get(name).map(|items| items.first().map_or("", String::as_str).into()),
        };
        value.or_else(|| default.map(|default| default.to_owned().into()))
    }
}

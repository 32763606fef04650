//! The keys under `yarn.scheduler.capacity.`, and their values.

use std::cell::Cell;

use metrics2::config::{ConfigError, Configuration};

use super::DEFAULT_PARTITION;
use crate::definitions::amounts::parse_number;
use crate::definitions::error::unexpected;

pub(super) const PREFIX: &str = "yarn.scheduler.capacity.";
pub(super) const LABELS: &str = "accessible-node-labels";
pub(super) const CAPACITY: &str = "capacity";
pub(super) const MAXIMUM: &str = "maximum-capacity";

/// For all values together, since variables can make a short file long.
const MAX_VALUES_BYTES: usize = 16 << 20;

pub(super) fn global_key(name: &str) -> String {
    [PREFIX, name].concat()
}

pub(super) fn queue_key(path: &str, name: &str) -> String {
    [PREFIX, path, ".", name].concat()
}

pub(super) fn partition_key(path: &str, partition: &str, name: &str) -> String {
    match partition {
        DEFAULT_PARTITION => queue_key(path, name),
        label => queue_key(path, &[LABELS, label, name].join(".")),
    }
}

pub(super) struct Values<'a> {
    pub(super) configuration: &'a Configuration,
    bytes_read: Cell<usize>,
}

impl<'a> Values<'a> {
    pub(super) fn new(configuration: &'a Configuration) -> Self {
        Self { configuration, bytes_read: Cell::new(0) }
    }

    /// Trimmed. It may be empty.
    pub(super) fn text(&self, key: &str) -> Result<Option<String>, ConfigError> {
        let Some(text) = self.configuration.get(key)? else { return Ok(None) };
        self.bytes_read.set(self.bytes_read.get() + text.len());
        if self.bytes_read.get() > MAX_VALUES_BYTES {
            let cause = format!("the queues' values come to more than {} MiB", MAX_VALUES_BYTES >> 20);
            return Err(self.configuration.invalid(key, cause));
        }
        Ok(Some(text.trim().to_owned()))
    }

    /// `None` if the key is unset or blank.
    pub(super) fn parsed<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, ConfigError> {
        let text = self.text(key)?.filter(|text| !text.is_empty());
        text.map(|text| parse(&text).map_err(|cause| self.configuration.invalid(key, cause))).transpose()
    }

    /// Without the empty items.
    pub(super) fn list(&self, key: &str) -> Result<Option<Vec<String>>, ConfigError> {
        self.text(key)?;
        let items = self.configuration.get_list(key)?;
        Ok(items.map(|items| items.into_iter().filter(|item| !item.is_empty()).collect()))
    }

    pub(super) fn number(&self, key: &str) -> Result<Option<f32>, ConfigError> {
        self.parsed(key, |text| {
            parse_number(text).map(|it| it as f32).ok_or_else(|| unexpected("a number", text))
        })
    }

    /// `None` also for a number below zero, which is how YARN says "unset".
    pub(super) fn count(&self, key: &str) -> Result<Option<u32>, ConfigError> {
        let parse =
            |text: &str| text.parse::<i32>().map_err(|_| unexpected("a whole number of 32 bits", text));
        Ok(self.parsed(key, parse)?.and_then(|count| count.try_into().ok()))
    }
}

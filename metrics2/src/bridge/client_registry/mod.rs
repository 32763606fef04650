//! Joins a system and a registry of the prometheus-client crate, either way or both.

mod collector;
mod parse;

use std::cell::Cell;

use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;

use super::foreign::ForeignRecords;
use crate::record::{Described, MetricsCollector, MetricsSource, Options};

static RECORD: Described =
    Described::new("PrometheusClient", "A registry of prometheus-client", Options::DEFAULT);

thread_local! {
    /// While this is set, a system in the registry adds nothing. A collector is given nothing else that could tell it.
    static IS_READING: Cell<bool> = const { Cell::new(false) };
}

/// Puts back what was there, also after a panic.
struct Reading {
    was_reading: bool,
}

impl Drop for Reading {
    fn drop(&mut self) {
        IS_READING.set(self.was_reading);
    }
}

/// Publishes the registry's metrics under their own names. To add more of them later, register it in a `Mutex`.
impl MetricsSource for Registry {
    fn get_metrics(&self, collector: &mut MetricsCollector, _all: bool) {
        collector.has_read_registry = true;
        let _reading = Reading { was_reading: IS_READING.replace(true) };
        // A registry shows its metrics only to its own encoders.
        let mut text = String::new();
        if prometheus_text::encode(&mut text, self).is_err() {
            return log::error!(
                "a prometheus-client registry is left out, since one of its metrics failed to encode"
            );
        }
        let mut records = ForeignRecords::default();
        if let Some(line) = parse::read_into(&text, &mut records) {
            log::warn!(
                "a prometheus-client registry has series that are left out, the first being {line:.200}"
            );
        }
        records.finish(&RECORD.info(), collector);
    }
}

//! Logs each metric that a sink leaves out once, and not with every batch.

use std::collections::HashSet;

const MAX_NAMES: usize = 100;

#[derive(Clone, Copy)]
pub(super) enum Reason {
    NotFinite,
    TooLong,
}

#[derive(Debug)]
pub(super) struct LeftOut {
    protocol: &'static str,
    logged: HashSet<String>,
}

impl LeftOut {
    pub(super) fn new(protocol: &'static str) -> Self {
        Self { protocol, logged: HashSet::new() }
    }

    pub(super) fn note(&mut self, name: &str, reason: Reason) {
        if self.logged.len() > MAX_NAMES || self.logged.contains(name) {
            return;
        }
        self.logged.insert(name.to_owned());
        let protocol = self.protocol;
        match reason {
            _ if self.logged.len() > MAX_NAMES => {
                log::warn!("over {MAX_NAMES} metrics are not sent to {protocol}; no more of them are named")
            }
            Reason::NotFinite => {
                log::warn!("a metric is not sent to {protocol} while it is not finite: {name:.200}")
            }
            Reason::TooLong => {
                log::warn!("a metric is not sent to {protocol}, since its name is too long: {name:.200}")
            }
        }
    }
}

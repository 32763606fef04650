//! Where an own figure has been below zero, since that was last ruled out.

use std::sync::Arc;

use super::book::CellKey;
use super::info::QueueId;
use super::own::OwnFigures;

/// To sum the rows of more, one by one, could cost more than a whole roll-up.
const MAX_LISTED: usize = 16;

/// One more than the maximum stands for any number.
#[derive(Default)]
pub(super) struct Suspects(Vec<Suspect>);

#[derive(PartialEq)]
pub(super) struct Suspect {
    pub(super) queue: QueueId,
    partition: Arc<str>,
    user: Option<Arc<str>>,
}

impl Suspects {
    /// Lists `own` if it is below zero.
    pub(super) fn check(&mut self, queue: QueueId, user: Option<&Arc<str>>, own: &OwnFigures) {
        if self.0.len() <= MAX_LISTED && own.figures.is_below_zero() {
            let suspect = Suspect { queue, partition: Arc::clone(&own.partition), user: user.cloned() };
            if !self.0.contains(&suspect) {
                self.0.push(suspect);
            }
        }
    }

    /// `None` if there were too many to list.
    pub(super) fn listed(&self) -> Option<&[Suspect]> {
        (self.0.len() <= MAX_LISTED).then_some(&self.0)
    }
}

impl Suspect {
    pub(super) fn key(&self) -> CellKey<'_> {
        CellKey { partition: &self.partition, user: self.user.as_deref() }
    }

    pub(super) fn user(&self) -> Option<&Arc<str>> {
        self.user.as_ref()
    }
}

//! How finely accounts tell times apart, when the period of a report is chosen only afterwards.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::Moment;

/// Every zone's midnight is at the start of one.
pub(crate) const QUARTER: Duration = Duration::from_secs(15 * 60);

pub(crate) const DAY: Duration = Duration::from_secs(24 * 3600);

/// The latest times are kept by the quarter of an hour, earlier ones by the day in UTC, and the earliest as one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Grain {
    days_from: Moment,
    quarters_from: Moment,
}

impl Grain {
    /// For accounts that have had one period until `now`.
    pub(crate) fn after(now: Moment) -> Self {
        let next = now.stretch(QUARTER).end;
        Self { days_from: next, quarters_from: next }
    }

    /// The times that are kept together with `date`.
    pub(super) fn stretch(self, date: Moment) -> Range<Moment> {
        if date < self.days_from {
            Moment::default()..self.days_from
        } else if date < self.quarters_from {
            let day = date.stretch(DAY);
            day.start.max(self.days_from)..day.end.min(self.quarters_from)
        } else {
            date.stretch(QUARTER)
        }
    }

    /// Makes it one step coarser, up to the end of the day of `date`.
    pub(super) fn coarsen(&mut self, date: Moment) {
        let end = date.stretch(DAY).end;
        if date < self.quarters_from {
            self.days_from = end.min(self.quarters_from);
        } else {
            self.quarters_from = end;
        }
    }
}

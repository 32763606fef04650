//! The period of a usage report, as an address gives it.

use std::time::SystemTime;

use super::words;
use crate::figures::{QUARTER, UsageQuery};
use crate::model::Moment;

/// `to` is not included. An end that is not given is open.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Period {
    pub(super) from: Option<SystemTime>,
    pub(super) to: Option<SystemTime>,
}

impl Period {
    pub(super) fn parse(from: Option<&str>, to: Option<&str>) -> Result<Self, String> {
        let [from, to] =
            [("from", from), ("to", to)].map(|(name, text)| text.map(|it| time(name, it)).transpose());
        match (from?, to?) {
            (Some(from), Some(to)) if from >= to => Err("The period must begin before it ends.".into()),
            (from, to) => Ok(Self { from, to }),
        }
    }

    /// By queue and user.
    pub(super) fn query(self) -> UsageQuery {
        let query = self.from.into_iter().fold(UsageQuery::default(), UsageQuery::from);
        self.to.into_iter().fold(query, UsageQuery::to)
    }
}

/// As a browser's field writes it, such as `2026-01-31T08:15`.
pub(super) fn field_value(time: SystemTime) -> String {
    words::date(time).unwrap_or_default().replace(' ', "T").chars().take("2026-01-31T08:15".len()).collect()
}

fn time(name: &str, text: &str) -> Result<SystemTime, String> {
    let text = text.trim().to_uppercase();
    let text = text.trim_end_matches("UTC").trim_end_matches(['Z', ' ']);
    let mut completed = ["", ":00", "T00:00:00"].into_iter().map(|rest| format!("{text}{rest}"));
    let time = completed.find_map(|whole| humantime::parse_rfc3339_weak(&whole).ok()).ok_or_else(|| {
        format!("“{name}” must be a date from 1970 on, such as 2026-01-31, or a time in UTC, such as 2026-01-31T08:15.")
    })?;
    if Moment::of(time).stretch(QUARTER).start.date() != time {
        return Err(format!("“{name}” must be on a quarter of an hour, since usage is kept in those."));
    }
    Ok(time)
}

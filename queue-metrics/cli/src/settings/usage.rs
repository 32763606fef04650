//! Which usage report is asked for.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use queue_metrics::{UsageKey, UsageQuery};

use crate::args::{self, By, Format, UsageArgs};

/// The state's accounts are kept by these. Every zone's midnight is at the start of one.
pub(crate) const QUARTER: Duration = Duration::from_secs(15 * 60);

/// Ends the command if the arguments make no sense together. A period also says what to ask Slurm for.
pub(super) fn query(UsageArgs { from, to, by }: &UsageArgs, format: Format, asks_slurm: bool) -> UsageQuery {
    if !format.is_usage() && ((from.or(*to).is_some() && !asks_slurm) || !by.is_empty()) {
        args::refuse("--from, --to and --by are for --format usage and --format usage-csv");
    } else if from.zip(*to).is_some_and(|(from, to)| from >= to) {
        args::refuse("--from must be before --to, which is not included");
    }
    let query = from.map(time).into_iter().fold(UsageQuery::default(), UsageQuery::from);
    let mut query = to.map(time).into_iter().fold(query, UsageQuery::to);
    if !by.is_empty() {
        query = query.by(by.iter().filter_map(|by| match by {
            By::Queue => Some(UsageKey::Queue),
            By::User => Some(UsageKey::User),
            By::Partition => Some(UsageKey::Partition),
            By::App => Some(UsageKey::App),
            By::Day | By::Month => None,
        }));
    }
    let Some(length) = [By::Day, By::Month].into_iter().find(|length| by.contains(length)) else {
        return query;
    };
    let zone = TimeZone::system();
    // What is past the year 9999 has one period.
    let beyond = SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 50);
    query.in_periods(move |time| period(time, length, &zone).unwrap_or(time..beyond))
}

pub(super) fn time(time: Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + time.as_duration().try_into().unwrap_or_default()
}

/// Ends the command if the stored accounts cannot give that report.
pub(super) fn check_against_state(UsageArgs { from, to, by }: &UsageArgs) {
    let quarter = QUARTER.as_nanos().cast_signed();
    if from.iter().chain(to).any(|time| time.as_nanosecond() % quarter != 0) {
        args::refuse("with --state, --from and --to must be on a quarter of an hour, such as 08:00 or 08:15");
    } else if by.contains(&By::App) {
        args::refuse(
            "the state keeps its accounts by queue, user and partition; for --by app, replay the log",
        );
    }
}

/// The day or month of `time`, from one local midnight to another.
fn period(time: SystemTime, length: By, zone: &TimeZone) -> Option<Range<SystemTime>> {
    let date = zone.to_datetime(time.try_into().ok()?).date();
    let (first, span) = if length == By::Day { (date, 1.day()) } else { (date.first_of_month(), 1.month()) };
    let start =
        |date: jiff::civil::Date| date.to_zoned_datetime(zone.clone()).ok()?.timestamp().try_into().ok();
    Some(start(first)?..start(first.checked_add(span).ok()?)?)
}

//! What each queue and user has consumed, for a person or for a spreadsheet.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::Duration;

use jiff::tz::TimeZone;
use queue_metrics::{GB, QueueUsage};

use super::table::{columns, printable, span};
use crate::settings::By;

const MONTHS: &str = "january february march april may june july august september october november december";

/// The columns that name a row, in the table's order.
const KEYS: [(By, &str); 6] = [
    (By::Month, "month"),
    (By::Day, "day"),
    (By::Queue, "queue"),
    (By::User, "user"),
    (By::Partition, "partition"),
    (By::App, "app"),
];

/// With no `keys` it is by queue and user.
pub(crate) fn write_table(lines: &[QueueUsage], keys: &[By], mut out: impl Write) -> io::Result<()> {
    let (types, zone) = (custom_types(lines), TimeZone::system());
    let keys = if keys.is_empty() { &[By::Queue, By::User] } else { keys };
    let keys: Vec<_> = KEYS.into_iter().filter(|(key, _)| keys.contains(key)).collect();
    let header = keys.iter().map(|(_, name)| name.to_uppercase());
    let header = header.chain(["APPS", "GB HOURS", "VCORE HOURS"].map(String::from));
    let header = header.chain(types.iter().map(|name| format!("{} HOURS", printable(name))));
    let header = header.chain(["MEAN APP WAIT", "MEAN CONTAINER WAIT"].map(String::from));
    let row = |line: &QueueUsage| {
        let names = keys.iter().map(|&(key, _)| match (key, name(line, key, &zone).as_deref()) {
            (_, None) => "(all)".to_owned(),
            (By::Partition, Some("")) => "(default)".to_owned(),
            (By::App, Some("")) => "(none)".to_owned(),
            (_, Some(name)) => printable(name),
        });
        let hours = hours(line, &types).map(|hours| format!("{hours:.2}"));
        let waits = waits(line).map(|wait| wait.map_or("-".to_owned(), span));
        names.chain([line.apps_submitted.to_string()]).chain(hours).chain(waits).collect()
    };
    writeln!(out, "{}", columns(header, lines.iter().map(row), |index| index >= keys.len()))
}

/// A row for all users has no user, and a wait that never happened is empty. The columns for `keys` other than the
/// queue and the user come last, so that the rest stay where they are.
pub(crate) fn write_csv(lines: &[QueueUsage], keys: &[By], mut out: impl Write) -> io::Result<()> {
    let (types, zone) = (custom_types(lines), TimeZone::system());
    let is_added = |(key, _): &(By, &str)| keys.contains(key) && !matches!(key, By::Queue | By::User);
    let added: Vec<_> = KEYS.into_iter().filter(is_added).collect();
    let header = ["queue", "user", "apps", "memory_gb_hours", "vcore_hours"].map(String::from).into_iter();
    let header = header.chain(types.iter().map(|name| as_text(&format!("{name}_hours"))));
    let last = ["mean_app_wait_seconds", "mean_container_wait_seconds"]
        .into_iter()
        .chain(added.iter().map(|(_, name)| *name));
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(header.chain(last.map(String::from)))?;
    for line in lines {
        let cell = |key: By| match name(line, key, &zone) {
            Some(name) if key == By::User || !(name.is_empty() || matches!(key, By::Day | By::Month)) => {
                as_text(&name)
            }
            name => name.unwrap_or_default(),
        };
        let names = [cell(By::Queue), cell(By::User), line.apps_submitted.to_string()].into_iter();
        let hours = hours(line, &types).map(|hours| format!("{hours:.6}"));
        let waits =
            waits(line).map(|wait| wait.map(|wait| format!("{:.3}", wait.as_secs_f64())).unwrap_or_default());
        csv.write_record(names.chain(hours).chain(waits).chain(added.iter().map(|&(key, _)| cell(key))))?;
    }
    // Written here, because the crate's errors would hide that a pipe has closed.
    out.write_all(&csv.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

/// `None` if the row is for all.
fn name(line: &QueueUsage, key: By, zone: &TimeZone) -> Option<String> {
    let day = || Some(zone.to_datetime(line.period.as_ref()?.start.try_into().ok()?).date());
    match key {
        By::Queue => Some(line.queue.clone()),
        By::User => line.user.clone(),
        By::Partition => line.partition.clone(),
        By::App => line.app.clone(),
        By::Day => day().map(|day| day.to_string()),
        By::Month => day().map(|day| format!("{}-{:02}", day.year(), day.month())),
    }
}

fn custom_types(lines: &[QueueUsage]) -> BTreeSet<&str> {
    lines.iter().flat_map(|line| line.resource_seconds.custom()).map(|(name, _)| name).collect()
}

fn hours(line: &QueueUsage, types: &BTreeSet<&str>) -> impl Iterator<Item = f64> {
    let used = &line.resource_seconds;
    [used.hours("memory-mb") / GB as f64, used.hours("vcores")]
        .into_iter()
        .chain(types.iter().map(|name| used.hours(name)))
}

fn waits(line: &QueueUsage) -> [Option<Duration>; 2] {
    [line.mean_app_wait, line.mean_container_wait]
}

/// Puts an apostrophe before a name that a spreadsheet would take for a formula, a number, a date or a truth value.
fn as_text(name: &str) -> String {
    let lower = name.to_lowercase();
    let is_plain = name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && !is_date(&lower)
        && !["true", "false"].contains(&&*lower);
    if is_plain { name.to_owned() } else { format!("'{name}") }
}

/// A month's name, perhaps cut short, and then only numbers, as in `sept-2026`.
fn is_date(name: &str) -> bool {
    let word = name.trim_end_matches(|letter: char| !letter.is_alphabetic());
    name.ends_with(|last: char| last.is_ascii_digit())
        && word.len() >= 3
        && MONTHS.split(' ').any(|month| month.starts_with(word))
}

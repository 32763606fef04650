//! What each queue and user has consumed, for a person or for a spreadsheet.

use std::io::{self, Write};
use std::time::SystemTime;

use jiff::tz::TimeZone;
use queue_metrics::{QueueUsage, UsageColumn, UsageTable};

use super::table::{columns, printable, span};
use crate::settings::By;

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
    let (table, zone) = (UsageTable::new(lines), TimeZone::system());
    let keys = if keys.is_empty() { &[By::Queue, By::User] } else { keys };
    let keys: Vec<_> = KEYS.into_iter().filter(|(key, _)| keys.contains(key)).collect();
    let header = keys.iter().map(|(_, name)| name.to_uppercase());
    let header = header.chain(["APPS", "GB HOURS", "VCORE HOURS"].map(String::from));
    let header = header.chain(table.custom_types().map(|name| format!("{} HOURS", printable(name))));
    let header = header.chain(["MEAN APP WAIT", "MEAN CONTAINER WAIT"].map(String::from));
    let row = |line: &QueueUsage| {
        let names = keys.iter().map(|&(key, _)| match (key, name(line, key, &zone).as_deref()) {
            (_, None) => "(all)".to_owned(),
            (By::Partition, Some("")) => "(default)".to_owned(),
            (By::App, Some("")) => "(none)".to_owned(),
            (_, Some(name)) => printable(name),
        });
        let hours = table.hours(line).map(|hours| format!("{hours:.2}"));
        let waits = table.waits(line).map(|wait| wait.map_or("-".to_owned(), span));
        names.chain([line.apps_submitted.to_string()]).chain(hours).chain(waits).collect()
    };
    writeln!(out, "{}", columns(header, lines.iter().map(row), |index| index >= keys.len()))
}

pub(crate) fn write_csv(lines: &[QueueUsage], keys: &[By], mut out: impl Write) -> io::Result<()> {
    let zone = TimeZone::system();
    let (month, day) = (|start| period(start, By::Month, &zone), |start| period(start, By::Day, &zone));
    let added = KEYS.into_iter().filter(|(key, _)| keys.contains(key)).filter_map(|(key, title)| match key {
        By::Month => Some(UsageColumn::Period(title, &month)),
        By::Day => Some(UsageColumn::Period(title, &day)),
        By::Partition => Some(UsageColumn::Partition),
        By::App => Some(UsageColumn::App),
        By::Queue | By::User => None,
    });
    out.write_all(&UsageTable::new(lines).to_csv(&Vec::from_iter(added))?)
}

/// `None` if the row is for all.
fn name(line: &QueueUsage, key: By, zone: &TimeZone) -> Option<String> {
    match key {
        By::Queue => Some(line.queue.clone()),
        By::User => line.user.clone(),
        By::Partition => line.partition.clone(),
        By::App => line.app.clone(),
        By::Day | By::Month => period(line.period.as_ref()?.start, key, zone),
    }
}

/// The name of the day or the month that begins at `start`.
fn period(start: SystemTime, length: By, zone: &TimeZone) -> Option<String> {
    let day = zone.to_datetime(start.try_into().ok()?).date();
    Some(if length == By::Day { day.to_string() } else { format!("{}-{:02}", day.year(), day.month()) })
}

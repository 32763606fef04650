//! What each queue and user has consumed, for a person or for a spreadsheet.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::Duration;

use queue_metrics::{GB, QueueUsage};

use super::table::{columns, printable, span};

const MONTHS: &str = "january february march april may june july august september october november december";

pub(crate) fn write_table(lines: &[QueueUsage], mut out: impl Write) -> io::Result<()> {
    let types = custom_types(lines);
    let header = ["QUEUE", "USER", "APPS", "GB HOURS", "VCORE HOURS"].map(String::from).into_iter();
    let header = header.chain(types.iter().map(|name| format!("{} HOURS", printable(name))));
    let header = header.chain(["MEAN APP WAIT", "MEAN CONTAINER WAIT"].map(String::from));
    let row = |line: &QueueUsage| {
        let user = line.user.as_deref().map_or("(all)".to_owned(), printable);
        let names = [printable(&line.queue), user, line.apps_submitted.to_string()].into_iter();
        let hours = hours(line, &types).map(|hours| format!("{hours:.2}"));
        names.chain(hours).chain(waits(line).map(|wait| wait.map_or("-".to_owned(), span))).collect()
    };
    writeln!(out, "{}", columns(header, lines.iter().map(row), |index| index >= 2))
}

/// A queue's row for all users has no user, and a wait that never happened is empty.
pub(crate) fn write_csv(lines: &[QueueUsage], mut out: impl Write) -> io::Result<()> {
    let types = custom_types(lines);
    let header = ["queue", "user", "apps", "memory_gb_hours", "vcore_hours"].map(String::from).into_iter();
    let header = header.chain(types.iter().map(|name| as_text(&format!("{name}_hours"))));
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(
        header.chain(["mean_app_wait_seconds", "mean_container_wait_seconds"].map(String::from)),
    )?;
    for line in lines {
        let user = line.user.as_deref().map(as_text).unwrap_or_default();
        let names = [as_text(&line.queue), user, line.apps_submitted.to_string()].into_iter();
        let hours = hours(line, &types).map(|hours| format!("{hours:.6}"));
        let waits =
            waits(line).map(|wait| wait.map(|wait| format!("{:.3}", wait.as_secs_f64())).unwrap_or_default());
        csv.write_record(names.chain(hours).chain(waits))?;
    }
    // Written here, because the crate's errors would hide that a pipe has closed.
    out.write_all(&csv.into_inner().map_err(csv::IntoInnerError::into_error)?)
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

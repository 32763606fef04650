//! The usage report for a spreadsheet.

use std::io;
use std::time::SystemTime;

use super::usage::QueueUsage;
use super::usage_table::UsageTable;

const MONTHS: &str = "january february march april may june july august september october november december";

/// A column of [`UsageTable::to_csv`] that names rows, beside the queue and the user.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum UsageColumn<'a> {
    /// Its title, and how the start of a row's period is written.
    Period(&'a str, &'a dyn Fn(SystemTime) -> Option<String>),
    /// The partition's label.
    Partition,
    /// The app's id.
    App,
}

impl UsageColumn<'_> {
    fn title(&self) -> &str {
        match self {
            Self::Period(title, _) => title,
            Self::Partition => "partition",
            Self::App => "app",
        }
    }

    fn cell(&self, row: &QueueUsage) -> Option<String> {
        match self {
            Self::Period(_, write) => write(row.period.as_ref()?.start),
            Self::Partition => row.partition.as_deref().map(unless_empty),
            Self::App => row.app.as_deref().map(unless_empty),
        }
    }
}

impl std::fmt::Debug for UsageColumn<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("UsageColumn").field(&self.title()).finish()
    }
}

impl UsageTable<'_> {
    /// The table as CSV. A row for all users has no user, and a wait that never happened is empty. The `added` columns
    /// come last, so that the rest stay where they are.
    ///
    /// # Errors
    ///
    /// Those of the CSV writer, which writes only to memory.
    pub fn to_csv(&self, added: &[UsageColumn<'_>]) -> io::Result<Vec<u8>> {
        let header =
            ["queue", "user", "apps", "memory_gb_hours", "vcore_hours"].map(String::from).into_iter();
        let header = header.chain(self.custom_types().map(|name| as_text(&format!("{name}_hours"))));
        let last = ["mean_app_wait_seconds", "mean_container_wait_seconds"].into_iter();
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.write_record(header.chain(last.chain(added.iter().map(UsageColumn::title)).map(String::from)))?;
        for row in self.rows() {
            let user = row.user.as_deref().map(as_text).unwrap_or_default();
            let names = [unless_empty(&row.queue), user, row.apps_submitted.to_string()].into_iter();
            let hours = self.hours(row).map(|hours| format!("{hours:.6}"));
            let waits = self.waits(row).map(|wait| Some(format!("{:.3}", wait?.as_secs_f64())));
            let last = waits.into_iter().chain(added.iter().map(|column| column.cell(row)));
            csv.write_record(names.chain(hours).chain(last.map(Option::unwrap_or_default)))?;
        }
        csv.into_inner().map_err(csv::IntoInnerError::into_error)
    }
}

fn unless_empty(name: &str) -> String {
    if name.is_empty() { String::new() } else { as_text(name) }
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

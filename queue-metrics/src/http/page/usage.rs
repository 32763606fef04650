//! The usage report for a chosen period, and its CSV.

use std::time::SystemTime;

use maud::{Markup, html};

use super::address::{Address, Contents, Section};
use super::period::{Period, field_value};
use super::widgets::{Table, TableRow};
use super::words;
use crate::figures::{DAY, NoUsage};
use crate::model::Moment;
use crate::report::Window;
use crate::views::{QueueUsage, UsageTable};

/// The rows that the address asks for, or else the reason why there are none.
pub(super) fn rows(Contents { address, report }: &Contents<'_>) -> Result<Vec<QueueUsage>, String> {
    let date = |moment: Moment| words::date(moment.date()).unwrap_or_default();
    match &report.accounts {
        Some(Err(NoUsage::NotTimed)) => Err("This tree keeps no usage, because its timing is off.".into()),
        Some(Err(NoUsage::NoPeriods)) => {
            Err("This scheduler's usage is kept only as a whole, since it started. \
                                              A period needs figures that come from events."
                .into())
        }
        Some(Err(NoUsage::OtherRows)) => {
            Err("The program has asked for other accounts than those of every queue and user.".into())
        }
        Some(Err(NoUsage::Within(stretch))) => Err(format!(
            "The usage from {} to {} is by now kept only as a whole, so a period cannot begin or end within that.",
            date(stretch.start),
            date(stretch.end),
        )),
        _ => {
            let mut rows = report.usage();
            rows.retain(|row| {
                (address.user.is_none() || address.user == row.user)
                    && address.finds([&*row.queue].into_iter().chain(row.user.as_deref()))
            });
            Ok(rows)
        }
    }
}

pub(super) fn render(Contents { address, report }: &Contents<'_>, rows: &[QueueUsage]) -> Markup {
    let columns = UsageTable::new(rows);
    let custom: Vec<_> = columns.custom_types().map(|kind| format!("{kind} hours")).collect();
    let titles =
        ["User", "Apps", "GB hours", "Core hours"].into_iter().chain(custom.iter().map(String::as_str));
    let table = Table {
        section: Section::Usage,
        titles: ("Queue", &Vec::from_iter(titles.chain(["Mean app wait", "Mean container wait"]))),
        if_empty: html! { "Nothing was used here in this period." },
    };
    let list = table.render(address, &Window::of(address.rows(Section::Usage), rows), |row| {
        let queue = Address { queue: Some(row.queue.clone()), ..address.section(Section::Usage) };
        let user = match &row.user {
            Some(user) => {
                words::link(&Address { user: Some(user.clone()), ..address.section(Section::Usage) }, user)
            }
            None => html! { strong { "all users" } },
        };
        let hours = columns.hours(row).map(|hours| html! { (format!("{hours:.2}")) });
        let waits = columns
            .waits(row)
            .map(|wait| html! { @if let Some(wait) = wait { span.amount { (words::span(wait)) } } });
        TableRow {
            key: format!("{}..{:?}", row.queue, row.user),
            head: words::link(&queue, &row.queue),
            cells: [user, html! { (row.apps_submitted) }].into_iter().chain(hours).chain(waits).collect(),
        }
    });
    html! { (chooser(address, report.time(), report.accounts.is_some())) (list) }
}

fn chooser(address: &Address, now: SystemTime, has_periods: bool) -> Markup {
    let first_page = address.section(Section::Usage);
    let Period { from, to } = address.period;
    html! {
        section #period {
            @if has_periods {
                p.views {
                    @for (title, period) in usual_periods(now) {
                        a href=(Address { period, ..first_page.clone() }.href())
                            aria-current=[(period == address.period).then_some("true")] { (title) } " "
                    }
                }
                form {
                    @for (name, value) in (Address { period: Period::default(), ..first_page.clone() }).parameters() {
                        input type="hidden" name=(name) value=(value);
                    }
                    @for (title, name, time) in [("From (UTC)", "from", from), ("To (UTC)", "to", to)] {
                        label { (title) " " input type="datetime-local" step="900" name=(name) value=[time.map(field_value)]; }
                    }
                    button { "Show" }
                }
            }
            p {
                "From " span.amount { (from.and_then(words::date).as_deref().unwrap_or("the start")) }
                " to " span.amount { (to.and_then(words::date).as_deref().unwrap_or("now")) } ". "
                "A queue's rows include the queues below it. "
                a href=(Address { is_csv: true, ..first_page }.href()) { "Download as CSV" }
            }
        }
    }
}

/// Each begins at a midnight, so that its address means the same tomorrow.
fn usual_periods(now: SystemTime) -> impl Iterator<Item = (&'static str, Period)> {
    let midnight = |days_ago: u32| Moment::of(now).stretch(DAY).end.minus(DAY * days_ago).date();
    let days = [("Today", 1, 0), ("Yesterday", 2, 1), ("7 days", 7, 0), ("30 days", 30, 0)]
        .map(|(title, from, to)| (title, Period { from: Some(midnight(from)), to: Some(midnight(to)) }));
    // A log that counts from its own start may have no yesterday.
    [("All time", Period::default())].into_iter().chain(days.into_iter().filter(|(_, it)| it.from < it.to))
}

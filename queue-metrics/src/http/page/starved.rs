//! The queues that wait for a type of which they hold less than they are due, longest wait first.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::address::Section;
use super::contents::Contents;
use super::table::{Table, TableRow};
use super::words;
use crate::report::{QueueReport, Row, Window};

/// Nothing on an overview, if no queue is starved.
pub(super) fn starved_queues(contents: &Contents<'_>) -> Markup {
    let Contents { address, report, .. } = contents;
    let mut starved: Vec<(&QueueReport, &Row)> = Vec::new();
    for (_, queue) in contents.report.asked_queues().filter(|(_, queue)| address.finds([&*queue.path])) {
        let starves = |row: &&Row| queue.is_starved_in(row) == Some(true);
        starved.extend(queue.rows.iter().filter(starves).map(|row| (queue, row)));
    }
    if starved.is_empty() && address.view.is_none() {
        return html! {};
    }
    // A parent waits as long as its child, which is the one to look at.
    let wait = |row: &Row| row.oldest_pending.map(|since| report.now.since(since));
    starved.sort_by_key(|(queue, row)| Reverse((wait(row), queue.path.matches('.').count())));

    let table = Table {
        section: Section::Starved,
        titles: ("Queue", ["Holds", "Is due", "Waits for", "Longest wait"]),
        if_empty: html! { "No queue is starved." },
    };
    table.render(address, &Window::of(address.rows(Section::Starved), starved), |&(queue, row)| {
        let (label, usage) = (&*row.partition, queue.usage_under_limits(row));
        let share = queue.settings.fair.fair_share.as_ref().filter(|_| label.is_empty());
        let dues = [("guaranteed", queue.settings.guaranteed_in(label)), ("as fair share", share)];
        TableRow {
            key: format!("{}..{label}", queue.path),
            head: html! { (words::queue_link(&queue.path)) @if !label.is_empty() { " " (words::partition(label)) } },
            cells: [
                words::resource(&usage.allocated.resource),
                html! {
                    @for (word, due) in dues {
                        @if let Some(due) = due.filter(|due| !due.is_zero()) { p { (words::resource(due)) " " (word) } }
                    }
                },
                words::resource(&usage.pending.resource),
                html! {
                    @if let Some(wait) = wait(row) { strong { (words::span(wait)) } } @else { span.quiet { "not timed" } }
                },
            ],
        }
    })
}

//! The starved queues, each with the queues that hold what it lacks.

use maud::{Markup, html};

use super::address::{Address, Contents, Section};
use super::widgets::{Table, TableRow};
use super::words;
use crate::report::{Holder, Largest, Starved, Window};

/// Nothing on an overview, if no queue is starved.
pub(super) fn render(Contents { address, report }: &Contents<'_>) -> Markup {
    if report.starved.total == 0 && address.view.is_none() {
        return html! {};
    }
    let table = Table {
        section: Section::Starved,
        titles: ("Queue", &["Holds", "Is due", "Waits for", "Longest wait", "Who holds it"]),
        if_empty: html! { "No queue is starved." },
    };
    table.render(address, &report.starved, |Starved { position, partition: label, holders }| {
        let queue = &report.queues[*position];
        let row = queue.rows.get(label).unwrap_or(queue.rows.plain());
        let usage = queue.usage_under_limits(row);
        let share = queue.settings.fair.fair_share.as_ref().filter(|_| label.is_empty());
        let dues = [("guaranteed", queue.settings.guaranteed_in(label)), ("as fair share", share)];
        TableRow {
            key: format!("{}..{label}", queue.path),
            head: html! { (words::queue_link(&queue.path)) @if !label.is_empty() { " " (words::partition(label)) } },
            cells: vec![
                words::resource(&usage.allocated.resource),
                html! {
                    @for (word, due) in dues {
                        @if let Some(due) = due.filter(|due| !due.is_zero()) { p { (words::resource(due)) " " (word) } }
                    }
                },
                words::resource(&usage.pending.resource),
                html! {
                    @match queue.waits_under_limits_since(row) {
                        Some(since) => strong.amount { (words::span(report.now.since(since))) },
                        None => span.quiet { "not timed" },
                    }
                },
                all_holders(holders),
            ],
        }
    })
}

fn all_holders(holders: &Window<Holder>) -> Markup {
    html! {
        @if holders.total == 0 { span.quiet { "No queue is above its guarantee in this." } }
        @for holder in &holders.rows {
            @let queue = Address::of_queue(&holder.path);
            div.holder data-key=(holder.path) {
                p {
                    strong { (words::link(&queue, &holder.path)) } " holds " (words::resource(&holder.excess))
                    @if holder.is_due_any { " more than it is due" } @else { " with no guarantee" }
                }
                (largest("Users", &holder.users, |user| words::link(&queue.of_user(user), user)))
                (largest("Apps", &holder.apps, words::app_link))
            }
        }
        @if holders.total > holders.rows.len() { p.detail { "and " (holders.total - holders.rows.len()) " more" } }
    }
}

fn largest(title: &str, Largest(names): &Largest, link: impl Fn(&str) -> Markup) -> Markup {
    html! {
        @if !names.is_empty() {
            p.detail {
                (title) ": "
                @for (index, (name, held)) in names.iter().enumerate() {
                    @if index > 0 { "; " }
                    (link(name)) " " (words::resource(held))
                }
            }
        }
    }
}

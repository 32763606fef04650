//! The parts that sections are built from: tables with their pagers, and meters of what is held against a limit.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::address::{Address, PAGE_ROWS, Section};
use super::words;
use crate::figures::Usage;
use crate::model::{Limit, MEMORY_BYTES, MILLICORES, Resource};
use crate::report::Window;

pub(super) struct Table<'a> {
    pub(super) section: Section,
    /// The title of the column that names each row, and those of the others.
    pub(super) titles: (&'a str, &'a [&'a str]),
    /// What is said in place of a table without rows.
    pub(super) if_empty: Markup,
}

pub(super) struct TableRow {
    /// How the script knows the row again after an update.
    pub(super) key: String,
    pub(super) head: Markup,
    pub(super) cells: Vec<Markup>,
}

impl Table<'_> {
    pub(super) fn render<T>(
        &self,
        address: &Address,
        window: &Window<T>,
        row: impl Fn(&T) -> TableRow,
    ) -> Markup {
        let (first_title, titles) = self.titles;
        html! {
            section id=(self.section.key()) {
                h2 { (self.section.title()) }
                @if window.total == 0 {
                    p.quiet {
                        @if address.search.is_some() { "No name matches." }
                        @else if let Some(state) = address.state { "None that is tracked here is " (state) "." }
                        @else { (self.if_empty) }
                    }
                } @else if window.rows.is_empty() {
                    p { "The list ends before this page. " a href=(address.section(self.section).href()) { "First page" } }
                } @else {
                    table {
                        thead { tr { th { (first_title) } @for title in titles { th { (words::name(title)) } } } }
                        // The script holds such rows still under a reader, since their figures decide their order.
                        tbody data-ranked[!matches!(self.section, Section::Queues | Section::Nodes | Section::Usage)] {
                            @for TableRow { key, head, cells } in window.rows.iter().map(row) {
                                tr data-key=(key) {
                                    th scope="row" { (head) }
                                    // On a narrow screen each cell shows its own title.
                                    @for (title, cell) in titles.iter().zip(cells) {
                                        td data-title=(title) { @if !cell.0.is_empty() { div { (cell) } } }
                                    }
                                }
                            }
                        }
                    }
                    @if window.rows.len() < window.total { (self.pager(address, window)) }
                }
            }
        }
    }

    fn pager<T>(&self, address: &Address, window: &Window<T>) -> Markup {
        let to_page = |page: usize, text: &str| {
            html! { " " a href=(Address { page, ..address.section(self.section) }.href()) data-key=(text) { (text) } }
        };
        let (page, last) = (address.page, (window.total - 1) / PAGE_ROWS);
        html! {
            p.pager {
                span.quiet { (window.range.start + 1) " to " (window.range.start + window.rows.len()) " of " (window.total) }
                @if window.range.len() < PAGE_ROWS {
                    (to_page(0, "See all"))
                } @else {
                    @if page > 0 { (to_page(0, "First")) (to_page(page - 1, "Previous")) }
                    @if page < last { (to_page(page + 1, "Next")) (to_page(last, "Last")) }
                }
            }
        }
    }
}

pub(super) struct Meters<'a> {
    pub(super) usage: &'a Usage,
    pub(super) limit: Limit,
    pub(super) guaranteed: Option<&'a Resource>,
    pub(super) fair_share: Option<&'a Resource>,
}

impl Meters<'_> {
    pub(super) fn render(&self) -> Markup {
        html! { div.meters { @for kind in self.types() { (self.meter(kind)) } } }
    }

    /// Memory, CPU, and each custom type that there is anything to say about.
    fn types(&self) -> impl Iterator<Item = &str> {
        let held = self.usage.holdings().map(|(_, holding)| &holding.resource);
        let resources = held.into_iter().chain(self.guaranteed).chain(self.fair_share);
        let amounts = resources.flat_map(Resource::by_type).chain(self.limit.by_type());
        let built_in = [MEMORY_BYTES, MILLICORES];
        let custom: BTreeSet<&str> = amounts
            .filter(|(kind, amount)| *amount != 0 && !built_in.contains(kind))
            .map(|(kind, _)| kind)
            .collect();
        built_in.into_iter().chain(custom)
    }

    fn meter(&self, kind: &str) -> Markup {
        let Usage { allocated, reserved, pending, .. } = self.usage;
        let [allocated, reserved, pending] =
            [allocated, reserved, pending].map(|it| it.resource.get_exact_name(kind));
        let [guaranteed, share] =
            [self.guaranteed, self.fair_share].map(|due| due.map_or(0, |due| due.get_exact_name(kind)));
        let notes = [
            ("reserved", "reserved", reserved),
            ("pending", "pending", pending),
            ("quiet", "guaranteed", guaranteed),
            ("quiet", "fair share", share),
        ];
        let due = [guaranteed, share].into_iter().filter(|&due| due != words::UNBOUNDED).max();
        let limit = self.limit.get_exact_name(kind);
        html! {
            div.meter {
                p.held {
                    span.quiet { (words::name(words::type_title(kind))) } " "
                    span.amount {
                        strong.warning[allocated < 0] { (words::amount(kind, allocated)) }
                        @if let Some(limit) = limit { " of " (words::amount(kind, limit)) }
                    }
                }
                // A reserved container is pending too.
                (bar([allocated, reserved, pending.saturating_sub(reserved.max(0))], limit, due.unwrap_or(0)))
                p.notes {
                    @for (class, word, amount) in notes.into_iter().filter(|&(_, _, amount)| amount != 0) {
                        @let text = words::amount(kind, amount);
                        span class=(class) {
                            @if amount == words::UNBOUNDED { (word) ": " (text) } @else { (text) " " (word) }
                        } " "
                    }
                }
            }
        }
    }
}

pub(super) fn legend() -> Markup {
    let parts = [
        ("allocated", "allocated"),
        ("reserved", "reserved"),
        ("pending", "pending, and not reserved"),
        ("due", "guarantee or fair share"),
        ("limit", "limit, where the bar passes it"),
    ];
    html! {
        p #legend .legend.notes.quiet {
            @for (class, meaning) in parts {
                span { svg aria-hidden="true" { rect class=(class) width="100%" height="100%" {} } (meaning) } " "
            }
        }
    }
}

/// Allocated, reserved and pending side by side, with a tick at what is due and, where they pass it, at the limit.
/// It is SVG because the page's policy allows no `style` attribute.
fn bar(parts: [i64; 3], limit: Option<i64>, due: i64) -> Markup {
    let parts = parts.map(|part| part.max(0) as f64);
    let whole = parts.iter().sum::<f64>().max(limit.unwrap_or(due) as f64).max(1.0);
    let percent = |amount: f64| format!("{:.1}%", amount / whole * 100.0);
    let starts = [0.0, parts[0], parts[0] + parts[1]];
    let ticks = [("due", due as f64), ("limit", limit.unwrap_or(0) as f64)];
    html! {
        svg.bar aria-hidden="true" {
            @for ((class, start), part) in ["allocated", "reserved", "pending"].into_iter().zip(starts).zip(parts) {
                @if part > 0.0 { rect class=(class) x=(percent(start)) width=(percent(part)) height="100%" {} }
            }
            @for (class, at) in ticks.into_iter().filter(|&(_, at)| 0.0 < at && at < whole) {
                rect class=(class) x=(percent(at)) width="2" height="100%" {}
            }
        }
    }
}

//! A section's heading, its table and the links to its other rows.

use maud::{Markup, html};

use super::address::{Address, PAGE_ROWS, Section};
use crate::report::Window;

pub(super) struct Table<'a, const CELLS: usize> {
    pub(super) section: Section,
    /// The title of the column that names each row, and those of the others.
    pub(super) titles: (&'a str, [&'a str; CELLS]),
    /// What is said in place of a table without rows.
    pub(super) if_empty: Markup,
}

pub(super) struct TableRow<const CELLS: usize> {
    /// How the script knows the row again after an update.
    pub(super) key: String,
    pub(super) head: Markup,
    pub(super) cells: [Markup; CELLS],
}

impl<const CELLS: usize> Table<'_, CELLS> {
    pub(super) fn render<T>(
        &self,
        address: &Address,
        window: &Window<T>,
        row: impl Fn(&T) -> TableRow<CELLS>,
    ) -> Markup {
        let (first_title, titles) = self.titles;
        html! {
            section id=(self.section.key()) {
                h2 { (self.section.title()) }
                @if window.total == 0 {
                    p.quiet { @if address.search.is_some() { "No name matches." } @else { (self.if_empty) } }
                } @else if window.rows.is_empty() {
                    p { "The list ends before this page. " a href=(address.section(self.section).href()) { "First page" } }
                } @else {
                    table {
                        thead { tr { th { (first_title) } @for title in titles { th { (title) } } } }
                        tbody {
                            @for TableRow { key, head, cells } in window.rows.iter().map(row) {
                                tr data-key=(key) {
                                    th scope="row" { (head) }
                                    // On a narrow screen each cell shows its own title.
                                    @for (title, cell) in titles.into_iter().zip(cells) {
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

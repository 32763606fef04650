//! The live apps of a queue and all below it, newest first.

use maud::{Markup, html};

use super::address::Section;
use super::contents::Contents;
use super::table::{Table, TableRow};
use super::words;
use crate::model::AppState;

pub(super) fn apps_table(contents: &Contents<'_>) -> Markup {
    let table = Table {
        section: Section::Apps,
        titles: ("App", ["User", "Queue", "State", "Holds", "Waits for"]),
        if_empty: html! { "No live app is tracked here. Apps that are only counted have no rows." },
    };
    table.render(contents.address, &contents.report.apps, |app| TableRow {
        key: app.id().to_owned(),
        head: html! {
            (words::name(app.id()))
            @if let Some(name) = app.app().name() { p.detail { (words::name(name)) } }
        },
        cells: [
            words::link(&contents.address.of_user(app.user()), app.user()),
            words::queue_link(app.queue()),
            html! {
                @match app.state() {
                    AppState::New => span.amount { "new" },
                    AppState::Pending => span.amount.pending { "pending" },
                    AppState::Running => span.amount { "running" },
                    AppState::Ended(_) => span.amount { "ended" },
                }
            },
            html! {
                (words::resource(app.allocated()))
                @if !app.reserved().is_zero() { p.detail.reserved { (words::resource(app.reserved())) " reserved" } }
            },
            html! {
                @if !app.pending().is_zero() { (words::resource(app.pending())) }
                @if let Some(wait) = app.oldest_pending() { p.detail { "longest wait " (words::span(wait)) } }
            },
        ],
    })
}

//! What surrounds the sections. The script updates `main`, and leaves the rest alone.

use maud::{DOCTYPE, Markup, html};

use super::address::{Address, Section};
use super::words;
use crate::model::path;
use crate::report::Report;

const OTHER_ROUTES: [&str; 4] = ["jmx", "prom", "ws/v1/cluster/metrics", "ws/v1/metrics"];

pub(super) fn document(request_path: &str, address: &Address, main: &Markup) -> Markup {
    // A browser takes `/cluster/` for a folder, which a link to another route has to leave.
    let to_routes = "../".repeat(request_path.matches('/').count().saturating_sub(1));
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (address.queue.as_deref().unwrap_or("Cluster")) " · queue metrics" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="?asset=style";
                script src="?asset=script" defer {}
            }
            body {
                header {
                    h1 { a href="?" { "Cluster" } }
                    form role="search" {
                        input type="search" name="q" value=[&address.search] aria-label="Search"
                            placeholder="Queue, user, app or node";
                        button { "Search" }
                    }
                    p #updates hidden { span #age {} " " button #pause type="button" { "Pause" } }
                }
                main { (main) }
                footer { @for route in OTHER_ROUTES { a href={ (to_routes) (route) } { "/" (route) } " " } }
            }
        }
    }
}

pub(super) fn provenance(report: &Report) -> Markup {
    html! {
        p #provenance .quiet {
            "Scheduler: " (report.options.scheduler.name()) "."
            @if let Some(date) = words::date(report.time()) { " " span.amount { "Figures as of " (date) "." } }
        }
    }
}

/// Where the page is in the tree, and its views.
pub(super) fn navigation(address: &Address) -> Markup {
    let overview = Address { view: None, page: 0, ..address.clone() };
    let sections = Section::ALL.into_iter().filter(|&section| address.has(section));
    let views = sections.map(|section| (section.title(), address.section(section)));
    html! {
        nav #navigation {
            p.trail {
                a href="?" { "All queues" }
                @for path in address.queue.iter().flat_map(|path| path::lineage(path)) {
                    " / " (words::link(&Address::of_queue(path), own_name(path)))
                }
                @if let Some(user) = &address.user { " / user " (words::name(user)) }
                @if let Some(search) = &address.search { " / names with “" (words::name(search)) "”" }
            }
            p.views {
                @for (title, view) in std::iter::once(("Overview", overview)).chain(views) {
                    a href=(view.href()) aria-current=[(view.view == address.view).then_some("page")] { (title) } " "
                }
            }
        }
    }
}

pub(super) fn dead_end(reason: Markup) -> Markup {
    html! { p #refusal .notice { (reason) " " a href="?" { "Back to all queues" } } }
}

pub(super) fn own_name(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

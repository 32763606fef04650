//! The lists of live and of ended apps, and the view of one app.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};

use super::address::{Address, Contents, Section};
use super::widgets::{Table, TableRow};
use super::words;
use crate::model::{DEFAULT_PARTITION, Resource};
use crate::report::{AppInfo, REMEMBERED_APPS, Report};

/// A list shows so many letters of an app's diagnostics.
const EXCERPT_LETTERS: usize = 100;

pub(super) fn live_table(Contents { address, report }: &Contents<'_>) -> Markup {
    let table = Table {
        section: Section::Apps,
        titles: ("App", &["User", "Queue", "State", "Holds", "Waits for"]),
        if_empty: html! { "No live app is tracked here. Apps that are only counted have no rows." },
    };
    table.render(address, &report.apps, |app| {
        let holds = html! {
            (words::resource(app.allocated()))
            @if !app.reserved().is_zero() { p.detail.reserved { (words::resource(app.reserved())) " reserved" } }
        };
        let waits_for = html! {
            @if !app.pending().is_zero() { (words::resource(app.pending())) }
            @if let Some(wait) = app.oldest_pending() { p.detail { "longest wait " span.amount { (words::span(wait)) } } }
        };
        row(address, app, html! {}, [holds, waits_for])
    })
}

/// Nothing on an overview, if no app has ended.
pub(super) fn ended_table(Contents { address, report }: &Contents<'_>) -> Markup {
    if report.ended_apps.total == 0 && address.view.is_none() {
        return html! {};
    }
    let table = Table {
        section: Section::Ended,
        titles: ("App", &["User", "Queue", "Outcome", "Ended", "Used"]),
        if_empty: html! { "No tracked app has ended here." },
    };
    let list = table.render(address, &report.ended_apps, |app| {
        let ended = html! {
            (time(app.finished_at()))
            @if let Some(ran) = run_time(app, report) { p.detail { "ran for " span.amount { (words::span(ran)) } } }
        };
        let cause = html! { @if let Some(text) = diagnostics(app) { p.detail { (words::name(&excerpt(text))) } } };
        row(address, app, cause, [ended, words::used(&app.resource_seconds())])
    });
    html! {
        (list)
        @if address.view.is_some() { p #kept .detail { (how_many_are_kept(report)) } }
    }
}

pub(super) fn how_many_are_kept(report: &Report) -> String {
    match report.keeps_apps_for {
        Some(time) => format!("An app is kept for {} after its end.", words::span(time)),
        None => format!("The last {REMEMBERED_APPS} apps that ended are remembered."),
    }
}

fn row(address: &Address, app: &AppInfo, note: Markup, last: [Markup; 2]) -> TableRow {
    let first = [
        words::link(&address.of_user(app.user()), app.user()),
        words::queue_link(app.queue()),
        words::state(words::app_state(app.state())),
    ];
    TableRow {
        key: app.id().to_owned(),
        head: html! {
            (words::app_link(app.id()))
            @if let Some(name) = app.app().name() { p.detail { (words::name(name)) } }
            (note)
        },
        cells: first.into_iter().chain(last).collect(),
    }
}

pub(super) fn one_app(app: &AppInfo, report: &Report) -> Markup {
    let (labels, is_live) = (app.app(), app.finished_at().is_none());
    let tags: Vec<_> = labels.tags().collect();
    let span = |span: Duration| html! { (words::span(span)) };
    let about = [
        ("Name", labels.name().map(words::name)),
        (if is_live { "State" } else { "Outcome" }, Some(words::state(words::app_state(app.state())))),
        ("User", Some(words::link(&Address::default().of_user(app.user()), app.user()))),
        ("Queue", Some(words::queue_link(app.queue()))),
        ("Type", labels.app_type().map(words::name)),
        ("Tags", (!tags.is_empty()).then(|| words::name(&tags.join(", ")))),
        ("Priority", (labels.priority() != 0).then(|| html! { (labels.priority()) })),
        (
            "Progress",
            (app.progress() > 0.0).then(|| html! { (words::rounded(f64::from(app.progress()) * 100.0)) "%" }),
        ),
        ("Its own page", app.url().map(words::name)),
    ];
    let times = [
        ("Submitted", Some(time(Some(app.submitted_at())))),
        ("Held until", app.eligible_at().filter(|&it| it > app.submitted_at()).map(|it| time(Some(it)))),
        ("Started", Some(time(app.started_at()))),
        ("Ended", app.finished_at().map(|it| time(Some(it)))),
        ("Waited to start", Some(span(wait_to_start(app, report)))),
        ("Ran for", run_time(app, report).map(span)),
        ("Oldest request", app.oldest_pending().filter(|_| !app.pending().is_zero()).map(span)),
    ];
    let some =
        |count: i64, all: &Resource| (count != 0).then(|| html! { (count) ", with " (words::resource(all)) });
    let containers = [
        (
            "Running",
            some(app.allocated_containers(), app.allocated()).map(|all| html! { (all) (by_partition(app)) }),
        ),
        ("Reserved", some(app.reserved_containers(), app.reserved())),
        ("Pending", some(app.pending_containers(), app.pending())),
        ("Allocated in all", Some(html! { (app.containers_in_all()) })),
        ("Preempted", app.preempted().map(|lost| html! { (lost.containers) })),
        ("Used", report.options.timing.then(|| words::used(&app.resource_seconds()))),
    ];
    html! {
        section #app {
            h2 { "App " (words::name(app.id())) }
            div.cards { (facts("About", &about)) (facts("Times", &times)) (facts("Containers", &containers)) }
        }
        @if let Some(text) = diagnostics(app) {
            section #diagnostics { h2 { "Diagnostics" } p.text { (words::name(text)) } }
        }
    }
}

fn facts(title: &str, facts: &[(&str, Option<Markup>)]) -> Markup {
    html! {
        div {
            h3 { (title) }
            dl { @for (term, fact) in facts { @if let Some(fact) = fact { dt { (term) } dd { (fact) } } } }
        }
    }
}

/// Nothing if all is in the default partition.
fn by_partition(app: &AppInfo) -> Markup {
    let labels = app.labelled.iter().map(|(label, _)| &**label);
    let held = std::iter::once(DEFAULT_PARTITION).chain(labels).map(|label| (label, app.allocated_in(label)));
    html! {
        @for (label, held) in held.filter(|(_, held)| !app.labelled.is_empty() && !held.is_zero()) {
            p.detail { (words::resource(&held)) " " (words::partition(label)) }
        }
    }
}

fn time(time: Option<SystemTime>) -> Markup {
    html! { @if let Some(date) = time.and_then(words::date) { span.amount { (date) } } @else { span.quiet { "no" } } }
}

/// Until its first run, or else its end, or else now.
fn wait_to_start(app: &AppInfo, report: &Report) -> Duration {
    let from = app.eligible_at().map_or(app.submitted_at(), |eligible| eligible.max(app.submitted_at()));
    app.started_at().or(app.finished_at()).unwrap_or(report.time()).duration_since(from).unwrap_or_default()
}

fn run_time(app: &AppInfo, report: &Report) -> Option<Duration> {
    Some(app.finished_at().unwrap_or(report.time()).duration_since(app.started_at()?).unwrap_or_default())
}

fn diagnostics(app: &AppInfo) -> Option<&str> {
    app.diagnostics().map(str::trim).filter(|text| !text.is_empty())
}

/// The start of the first line.
fn excerpt(text: &str) -> String {
    let start: String = text.lines().next().unwrap_or_default().chars().take(EXCERPT_LETTERS).collect();
    if start.len() < text.len() { start + "…" } else { start }
}

//! The status page. maud escapes every text in it.
//!
//! An `Address` says what is asked for, and `Contents` is the report of that much. The script updates `main`, and
//! leaves the rest alone.

mod address;
mod apps;
mod history;
mod lists;
mod notices;
mod period;
mod queues;
mod starved;
mod usage;
mod widgets;
mod words;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use maud::{DOCTYPE, Markup, Render, html};
use metrics2::http::{Handler, Request, Response, query_parameter, respond};

use self::address::{Address, Contents, Section};
use super::{NO_TREE, Routes, with_header};
use crate::api::QueueTree;
use crate::model::path;
use crate::report::Report;
use crate::views::UsageTable;

const HTML: &str = "text/html; charset=utf-8";

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      form-action 'self'; base-uri 'none'";

/// What the program that serves the page has to say at its top.
#[derive(Clone, Default)]
pub(super) struct OwnNotices(Option<Arc<dyn Fn() -> Vec<String> + Send + Sync>>);

impl fmt::Debug for OwnNotices {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("OwnNotices").finish_non_exhaustive()
    }
}

impl Routes {
    /// Sets the warnings at the top of the status page, such as that the figures' source has gone quiet.
    ///
    /// `notices` is called for each page, with no lock held. Each string is shown as text.
    ///
    /// ```
    /// use metrics2::http::{Handler, Request};
    /// use queue_metrics::{QueueTree, http::Routes};
    ///
    /// let system = metrics2::MetricsSystem::new("ResourceManager");
    /// let tree = QueueTree::builder().register(&system)?;
    /// let routes = Routes::new(&tree).with_notices(|| vec!["Recovery is under way.".to_owned()]);
    ///
    /// let page = routes.add_to(Handler::new(&system)).handle(&Request::get("/cluster").body(())?);
    /// assert!(String::from_utf8(page.into_body())?.contains("Recovery is under way."));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with_notices(self, notices: impl Fn() -> Vec<String> + Send + Sync + 'static) -> Self {
        Self { notices: OwnNotices(Some(Arc::new(notices))), ..self }
    }

    pub(super) fn add_page_to(&self, handler: Handler) -> Handler {
        ["/cluster", "/"].into_iter().fold(handler, |handler, path| {
            let routes = self.clone();
            handler.route(path, move |request| {
                let response = with_header(routes.answer(request), "content-security-policy", POLICY);
                with_header(response, "cache-control", "no-cache")
            })
        })
    }

    /// The style and the script come from the page's own path, so they are found wherever that is mounted.
    fn answer(&self, request: &Request<()>) -> Response<Vec<u8>> {
        let answer = match query_parameter(request, "asset").as_deref() {
            Some("style") => Ok(respond(200, "text/css; charset=utf-8", include_str!("page.css"))),
            Some("script") => Ok(respond(200, "text/javascript; charset=utf-8", include_str!("page.js"))),
            Some(_) => Err(Refusal::new(400, "The asset must be style or script.")),
            None => self.show(request),
        };
        answer.unwrap_or_else(|Refusal { status, main }| {
            // With no address, a search from here is not refused too.
            let page = document(request.uri().path(), "Cannot be shown", &Address::default(), &main);
            respond(status, HTML, page.into_string())
        })
    }

    fn show(&self, request: &Request<()>) -> Result<Response<Vec<u8>>, Refusal> {
        let address = &Address::parse(request).map_err(|reason| Refusal::new(400, reason))?;
        let tree = self.tree.lock().upgrade().ok_or_else(|| Refusal::new(503, NO_TREE))?;
        let contents = &Contents::read(&tree, address);
        let report = &contents.report;
        if let Some(failure) = &report.archive_failure {
            return Err(Refusal::new(503, format!("What is stored cannot be read: {failure}.")));
        }
        let app = address
            .app
            .as_ref()
            .map(|id| report.apps().first().ok_or_else(|| unknown_app(id, report)))
            .transpose()?;
        let usage = address.shows(Section::Usage).then(|| usage::rows(contents)).transpose();
        let usage = usage.map_err(|reason| Refusal::new(400, reason))?;
        // A queue that has been removed may have left these behind.
        let has_remains = address.view.is_some()
            && report.chart.iter().flat_map(|it| &it.points).any(|(_, it)| it.is_some())
            || report.ended_apps.total > 0
            || usage.as_ref().is_some_and(|rows| !rows.is_empty());
        if let Some(path) =
            address.queue.as_ref().filter(|_| contents.heads().next().is_none() && !has_remains)
        {
            return Err(unknown_queue(&tree, path));
        }
        if let Some(rows) = usage.as_ref().filter(|_| address.is_csv) {
            let csv =
                UsageTable::new(rows).to_csv(&[]).map_err(|error| Refusal::new(500, error.to_string()))?;
            let file = respond(200, "text/csv; charset=utf-8", csv);
            return Ok(with_header(file, "content-disposition", "attachment; filename=usage.csv"));
        }
        let own = self.notices.0.as_ref().map(|notices| notices()).unwrap_or_default();
        let is_slow = usage.is_some() || report.keeps_apps_for.is_some() && address.searches_ended_apps();
        let main = html! {
            (provenance(report, is_slow))
            (notices::render(contents, &own))
            (navigation(address))
            @if let Some(app) = app { (apps::one_app(app, report)) }
            @if address.shows(Section::Starved) { (starved::render(contents)) }
            @if address.is_front() { (queues::totals(contents)) }
            @if let Some(chart) = &report.chart { (history::render(contents, chart)) }
            @if address.shows(Section::Queues) { (queues::queue_tree(contents)) (widgets::legend()) }
            @if address.shows(Section::Users) { (lists::users_table(contents)) }
            @if address.shows(Section::Apps) { (apps::live_table(contents)) }
            @if address.shows(Section::Ended) { (apps::ended_table(contents)) }
            @if address.shows(Section::Nodes) { (lists::nodes_table(contents)) }
            @if let Some(rows) = &usage { (usage::render(contents, rows)) }
        };
        Ok(respond(200, HTML, document(request.uri().path(), &title(address), address, &main).into_string()))
    }
}

/// A time as the page writes it, such as `2026-01-31 08:15:00 UTC`, for a [notice](Routes::with_notices).
pub fn format_date(time: SystemTime) -> String {
    words::date(time).unwrap_or_else(|| "a time outside the calendar".to_owned())
}

/// A duration as the page writes it, such as `2 h 5 min`, for a [notice](Routes::with_notices).
pub fn format_duration(duration: Duration) -> String {
    words::span(duration)
}

/// A page that says why something cannot be shown.
struct Refusal {
    status: u16,
    main: Markup,
}

impl Refusal {
    fn new(status: u16, reason: impl Render) -> Self {
        Self {
            status,
            main: html! { p #refusal .notice { (reason) " " a href="?" { "Back to all queues" } } },
        }
    }
}

/// Offers the queues that have `path` as a part of theirs.
fn unknown_queue(tree: &QueueTree, path: &str) -> Refusal {
    let search = Address::searching(path).section(Section::Queues);
    let Refusal { status, main } = Refusal::new(404, html! { "There is no queue " (words::name(path)) "." });
    Refusal { status, main: html! { (main) (queues::queue_tree(&Contents::read(tree, &search))) } }
}

fn unknown_app(id: &str, report: &Report) -> Refusal {
    Refusal::new(
        404,
        html! {
            "There is no app " (words::name(id)) ". " (apps::how_many_are_kept(report)) " "
            a href=(Address::searching(id).href()) { "Search for it" } "."
        },
    )
}

const OTHER_ROUTES: [&str; 4] = ["jmx", "prom", "ws/v1/cluster/metrics", "ws/v1/metrics"];

/// From the narrowest part to the widest, since a tab shows only its start.
fn title(address: &Address) -> String {
    if let Some(id) = &address.app {
        return format!("App {id}");
    }
    let view = address.view.map_or("Overview", Section::title);
    let parts = [
        Some(address.state.map_or_else(|| view.to_owned(), |state| format!("{view}: {state}"))),
        address.span.map(|span| format!("last {}", history::span_key(span))),
        address.period.from.and_then(words::date).map(|from| format!("from {from}")),
        address.period.to.and_then(words::date).map(|to| format!("to {to}")),
        (address.page > 0).then(|| format!("page {}", address.page.saturating_add(1))),
        address.search.as_ref().map(|search| format!("“{search}”")),
        address.user.as_ref().map(|user| format!("user {user}")),
        Some(address.queue.as_deref().unwrap_or("Cluster").to_owned()),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(" · ")
}

fn document(request_path: &str, title: &str, address: &Address, main: &Markup) -> Markup {
    // A browser takes `/cluster/` for a folder, which a link to another route has to leave.
    let to_routes = "../".repeat(request_path.matches('/').count().saturating_sub(1));
    let is_narrowed = address.queue.is_some() || address.user.is_some();
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · queue metrics" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="?asset=style";
                script src="?asset=script" defer {}
            }
            body {
                header {
                    h1 { a href="?" { "Cluster" } }
                    form role="search" {
                        @for (name, kept) in [("queue", &address.queue), ("user", &address.user)] {
                            @if let Some(kept) = kept { input type="hidden" name=(name) value=(kept); }
                        }
                        input type="search" name="q" value=[&address.search] aria-label="Search"
                            placeholder=(if is_narrowed { "A name within this view" } else { "Queue, user, app or node" });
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

/// It also tells the script whether the view is to be fetched less often.
fn provenance(report: &Report, is_slow: bool) -> Markup {
    html! {
        p #provenance .quiet data-slow[is_slow] {
            @if report.options.knows_scheduler { "Scheduler: " (report.options.scheduler.name()) ". " }
            @if let Some(date) = words::date(report.time()) { span.amount { "Figures as of " (date) "." } }
        }
    }
}

/// Where the page is in the tree, and its views.
fn navigation(address: &Address) -> Markup {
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
                @if let Some(id) = &address.app { " / app " (words::name(id)) }
                @if let Some(state) = address.state { " / " (state) }
                @if let Some(search) = &address.search {
                    " / names with “" (words::name(search)) "”"
                    @if address.queue.is_some() || address.user.is_some() {
                        " " a.more href=(Address::searching(search).href()) { "Search everywhere" }
                    }
                }
            }
            p.views {
                @for (title, view) in std::iter::once(("Overview", address.overview())).chain(views) {
                    @let is_shown = view.view == address.view && address.app.is_none();
                    a href=(view.href()) aria-current=[is_shown.then_some("page")] { (title) } " "
                }
            }
        }
    }
}

fn own_name(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

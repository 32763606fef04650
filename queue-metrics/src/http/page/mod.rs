//! The status page. maud escapes every text in it.
//!
//! An `Address` says what is asked for, `Contents` reads that much of the tree, and each section has a file.

mod address;
mod apps;
mod cards;
mod contents;
mod layout;
mod meters;
mod nodes;
mod notices;
mod queues;
mod starved;
mod table;
mod users;
mod words;

use std::fmt;
use std::sync::Arc;

use maud::{Markup, html};
use metrics2::http::{Handler, Request, Response, query_parameter, respond};

use self::address::{Address, Section};
use self::contents::Contents;
use super::{NO_TREE, Routes, with_header};
use crate::api::QueueTree;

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
        let (address, (status, main)) = match query_parameter(request, "asset").as_deref() {
            Some("style") => return respond(200, "text/css; charset=utf-8", include_str!("page.css")),
            Some("script") => return respond(200, "text/javascript; charset=utf-8", include_str!("page.js")),
            Some(_) => (Address::default(), refusal(400, "The asset must be style or script.")),
            None => match Address::parse(request) {
                Err(reason) => (Address::default(), refusal(400, reason)),
                Ok(address) => {
                    let tree = self.tree.lock().upgrade();
                    let main = tree.map_or_else(|| refusal(503, NO_TREE), |tree| self.show(&tree, &address));
                    (address, main)
                }
            },
        };
        let page = layout::document(request.uri().path(), &address, &main);
        respond(status, "text/html; charset=utf-8", page.into_string())
    }

    fn show(&self, tree: &QueueTree, address: &Address) -> (u16, Markup) {
        let Some(contents) = Contents::read(tree, address) else {
            return (404, unknown_queue(tree, address.queue.as_deref().unwrap_or_default()));
        };
        let own = self.notices.0.as_ref().map(|notices| notices()).unwrap_or_default();
        let main = html! {
            (layout::provenance(&contents.report))
            (notices::render(&contents, &own))
            (layout::navigation(address))
            @if address.shows(Section::Starved) { (starved::starved_queues(&contents)) }
            @if address.is_front() { (cards::totals(&contents)) }
            @if address.shows(Section::Queues) { (queues::queue_tree(&contents)) (meters::legend()) }
            @if address.shows(Section::Users) { (users::users_table(&contents)) }
            @if address.shows(Section::Apps) { (apps::apps_table(&contents)) }
            @if address.shows(Section::Nodes) { (nodes::nodes_table(&contents)) }
        };
        (200, main)
    }
}

fn refusal(status: u16, reason: &str) -> (u16, Markup) {
    (status, layout::dead_end(html! { (reason) }))
}

/// Offers the queues that have `path` as a part of theirs.
fn unknown_queue(tree: &QueueTree, path: &str) -> Markup {
    let search = Address::searching(path).section(Section::Queues);
    html! {
        (layout::dead_end(html! { "There is no queue " (words::name(path)) "." }))
        @if let Some(contents) = Contents::read(tree, &search) { (queues::queue_tree(&contents)) }
    }
}

//! The tree's routes, for a [`metrics2::http::Handler`].

mod page;
mod rest;

use std::sync::Arc;

use metrics2::http::{Handler, Request, Response, Unavailable, accept_weight, respond};
use parking_lot::Mutex;

pub use self::page::{format_date, format_duration};
use crate::api::{QueueTree, RMInfo, WeakTree};
use crate::report::Query;
use crate::views::{ClusterMetricsInfo, YuniKornEncoder};

const NO_TREE: &str = "There is no queue tree now.";
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

/// The views of a tree over HTTP. A cheap clone.
///
/// | path | serves |
/// |---|---|
/// | `/ws/v1/cluster/metrics` | [`ClusterMetricsInfo`], as JSON or, if `Accept` prefers that, as XML |
/// | `/ws/v1/cluster`, and below it `/info`, `/scheduler`, `/apps`, `/apps/{id}`, `/appstatistics`, `/nodes` and `/nodes/{id}` | the rest of YARN's read-only REST API, in the same two formats |
/// | `/ws/v1/metrics` | [YuniKorn's series](YuniKornEncoder) |
/// | `/cluster`, `/` | the status page; `?queue=root.a` starts it at that queue, and `?q=etl` searches |
///
/// The routes do not keep the tree alive. Once it is gone they answer 503, until [`set_tree`](Self::set_tree).
///
/// ```
/// use metrics2::http::{Handler, Request};
/// use queue_metrics::{QueueTree, http::Routes};
///
/// let system = metrics2::MetricsSystem::new("ResourceManager");
/// let tree = QueueTree::builder().register(&system)?;
/// let handler = Routes::new(&tree).add_to(Handler::new(&system));
///
/// let response = handler.handle(&Request::get("/ws/v1/cluster/metrics").body(())?);
/// assert!(response.body().starts_with(br#"{"clusterMetrics":"#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Routes {
    tree: Arc<Mutex<WeakTree>>,
    yunikorn: YuniKornEncoder,
    notices: page::OwnNotices,
    rm_info: Option<RMInfo>,
}

impl Routes {
    /// The routes of `tree`. From now on it keeps the history that the page draws, which a thread samples once a minute.
    pub fn new(tree: &QueueTree) -> Self {
        tree.keep_past();
        Self {
            tree: Arc::new(Mutex::new(WeakTree::new(tree))),
            yunikorn: YuniKornEncoder::new(),
            notices: page::OwnNotices::default(),
            rm_info: None,
        }
    }

    /// Sets how YuniKorn's series are written.
    pub fn with_yunikorn(self, encoder: YuniKornEncoder) -> Self {
        Self { yunikorn: encoder, ..self }
    }

    /// Takes the `haState` of `/ws/v1/cluster/info` from `info`. Without this it is always `ACTIVE`.
    pub fn with_rm_info(self, info: RMInfo) -> Self {
        Self { rm_info: Some(info), ..self }
    }

    /// Shows another tree from now on, in every handler that has these routes. This is for a failover.
    pub fn set_tree(&self, tree: &QueueTree) {
        tree.keep_past();
        *self.tree.lock() = WeakTree::new(tree);
    }

    /// Adds the routes to `handler`.
    pub fn add_to(&self, handler: Handler) -> Handler {
        let handler = self.add_page_to(handler);
        let routes = self.clone();
        let handler = rest::add_routes(self, handler).route_families("/ws/v1/metrics", move |families| {
            let tree = routes.tree.lock().upgrade().ok_or_else(|| Unavailable::new(NO_TREE))?;
            routes.yunikorn.add_report(&tree.report(Query::new().with_nodes()), families);
            Ok(())
        });
        let routes = self.clone();
        handler.route("/ws/v1/cluster/metrics", move |request| {
            let tree = routes.tree.lock().upgrade();
            tree.map_or_else(
                || respond(503, PLAIN_TEXT, format!("{NO_TREE}\n")),
                |tree| cluster_metrics(&tree, request),
            )
        })
    }
}

fn cluster_metrics(tree: &QueueTree, request: &Request<()>) -> Response<Vec<u8>> {
    let response = Format::wanted_by(request).map_or_else(not_acceptable, |format| {
        let info = ClusterMetricsInfo::new(tree);
        respond(
            200,
            format.content_type(),
            if format == Format::Xml { info.to_xml() } else { info.to_json() },
        )
    });
    with_header(response, "vary", "Accept")
}

fn with_header(mut response: Response<Vec<u8>>, name: &'static str, value: &str) -> Response<Vec<u8>> {
    if let Ok(value) = value.parse() {
        response.headers_mut().append(name, value);
    }
    response
}

const JSON: &str = "application/json";
const XML: &str = "application/xml";

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Json,
    Xml,
}

impl Format {
    /// JSON, unless `Accept` prefers XML. `None` if it takes neither.
    fn wanted_by(request: &Request<()>) -> Option<Self> {
        let json = accept_weight(request, JSON);
        let xml = accept_weight(request, XML).max(accept_weight(request, "text/xml"));
        if xml > json { Some(Self::Xml) } else { (json > 0.0).then_some(Self::Json) }
    }

    fn content_type(self) -> &'static str {
        match self {
            Self::Json => "application/json; charset=utf-8",
            Self::Xml => "application/xml; charset=utf-8",
        }
    }
}

fn not_acceptable() -> Response<Vec<u8>> {
    respond(406, PLAIN_TEXT, format!("This document comes as {JSON} or {XML}.\n"))
}

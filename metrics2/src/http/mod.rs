//! `/jmx`, `/prom` and `/metrics`.
//!
//! A [`Handler`] is synchronous, and can be mounted in any server that speaks the types of the `http` crate. With the
//! feature `server`, `Server` serves one on a thread of its own.

mod body;
mod request;
#[cfg(feature = "server")]
mod server;
mod shared_answers;
mod streamed;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use http::Method;
use http::header::{self, HeaderValue};
pub use http::{Request, Response};

pub use self::body::Body;
use self::request::PLAIN_TEXT;
pub use self::request::{accept_weight, query_parameter, respond};
#[cfg(feature = "server")]
pub use self::server::{Server, ServerBuilder};
use self::streamed::Formats;
pub use self::streamed::{Parts, Unavailable};
use crate::encode::families::Families;
#[cfg(feature = "jmx-exporter")]
pub use crate::encode::jmx_exporter::JmxExporter;
use crate::encode::prometheus::Encoder;
use crate::system::MetricsSystem;

/// Ends the key of a route for all paths below one. No request's path can hold it.
const BELOW: &str = "<id>";

type Responder<B> = Arc<dyn Fn(&Request<()>) -> Response<B> + Send + Sync>;

#[derive(Clone)]
enum Route {
    Whole(Responder<Vec<u8>>),
    /// It bounds its own memory, and may wait for room.
    Streamed(Responder<Body>),
}

/// Answers requests for a system's figures. A cheap clone. No request ends an interval or reaches a sink.
///
/// | path | serves |
/// |---|---|
/// | `/jmx` | [JSON](crate::jmx), with Hadoop's parameters `qry` and `get` |
/// | `/prom` | [Prometheus text](crate::prometheus) under Hadoop's names |
/// | `/metrics` | the same [by the usual conventions](Encoder::with_total_suffix); in OpenMetrics if `Accept` prefers that, and it can hold every series |
///
/// On the last two, `?name[]=a&name[]=b` picks families by name.
///
/// ```
/// use metrics2::http::{Handler, Request};
///
/// let handler = Handler::new(&metrics2::MetricsSystem::new("NameNode"));
/// let response = handler.handle(&Request::get("/jmx?qry=Hadoop:*").body(())?);
/// assert_eq!(response.status(), 200);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Handler {
    system: MetricsSystem,
    routes: Arc<BTreeMap<String, Route>>,
}

impl Handler {
    /// A handler with the three routes above.
    pub fn new(system: &MetricsSystem) -> Self {
        let naming = |encoder: Encoder| {
            let system = system.clone();
            move |families: &mut Families| {
                encoder.add_snapshot(&system.snapshot(), families);
                Ok(())
            }
        };
        let metrics =
            streamed::families(system, Formats::ByAccept, naming(Encoder::new().with_total_suffix()));
        Self { system: system.clone(), routes: Arc::default() }
            .with("/jmx", Route::Streamed(Arc::new(streamed::jmx(system))))
            .route_families("/prom", naming(Encoder::new()))
            .with("/metrics", Route::Streamed(Arc::new(metrics)))
    }

    /// Adds or replaces the answer to `GET path`. A slash at the end of a request's path is ignored.
    pub fn route(
        self,
        path: &str,
        answer: impl Fn(&Request<()>) -> Response<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        self.with(path, Route::Whole(Arc::new(answer)))
    }

    /// As [`route`](Self::route), for every path below `path` that has no route of its own, such as `/apps/{id}`.
    pub fn route_below(
        self,
        path: &str,
        answer: impl Fn(&Request<()>) -> Response<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        self.route(&format!("{}/{BELOW}", path.trim_end_matches('/')), answer)
    }

    /// Adds or replaces a route that serves what `fill` gives as Prometheus text. Like `/prom` it is streamed,
    /// takes `?name[]=`, and calls `fill` once for all the requests that are waiting.
    pub fn route_families(
        self,
        path: &str,
        fill: impl Fn(&mut Families) -> Result<(), Unavailable> + Send + Sync + 'static,
    ) -> Self {
        let route = streamed::families(&self.system, Formats::Prometheus, fill);
        self.with(path, Route::Streamed(Arc::new(route)))
    }

    /// Adds or replaces `/jmx/metrics`: the beans as Prometheus text, under the names that `exporter` gives.
    #[cfg(feature = "jmx-exporter")]
    pub fn with_jmx_exporter(self, exporter: JmxExporter) -> Self {
        let system = self.system.clone();
        self.route_families("/jmx/metrics", move |families| {
            exporter.add_beans(
                system.prefix(),
                |wanted| system.snapshot_of(wanted),
                system.plain_beans(),
                families,
            );
            Ok(())
        })
    }

    fn with(mut self, path: &str, route: Route) -> Self {
        Arc::make_mut(&mut self.routes).insert(path.trim_end_matches('/').to_owned(), route);
        self
    }

    /// The answer to a request, compressed if that accepts gzip. Only `GET` and `HEAD` are allowed.
    ///
    /// It collects the system, so async code should call it from a blocking task. The whole body is in memory, so
    /// for a large system use [`stream`](Self::stream).
    pub fn handle<B>(&self, request: &Request<B>) -> Response<Vec<u8>> {
        let (head, mut body) = self.stream(request).into_parts();
        let first = body.next().unwrap_or(Ok(Vec::new()));
        let whole = first.and_then(|first| {
            body.try_fold(first, |mut whole, piece| {
                whole.extend(piece?);
                Ok(whole)
            })
        });
        match whole {
            Ok(whole) => Response::from_parts(head, whole),
            Err(error) => respond(500, PLAIN_TEXT, format!("The answer could not be completed: {error}.\n")),
        }
    }

    /// As [`handle`](Self::handle), with a body that is made as it is read. Dropping that stops its work.
    ///
    /// At most three collections for a route are alive at once. Past that this call waits, and a reader who has
    /// taken nothing for two seconds is cut off to make room. After twenty seconds the oldest one is.
    pub fn stream<B>(&self, request: &Request<B>) -> Response<Body> {
        let Some(route) = self.route_of(request) else {
            let paths: Vec<&str> =
                self.routes.keys().map(String::as_str).filter(|path| !path.is_empty()).collect();
            return respond(404, PLAIN_TEXT, format!("Not found. The routes are: {}\n", paths.join(" ")))
                .map(Body::from);
        };
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            let mut refusal = respond(405, PLAIN_TEXT, "Only GET and HEAD are allowed.\n");
            refusal.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return refusal.map(Body::from);
        }
        let mut head = Request::new(());
        (*head.method_mut(), *head.uri_mut()) = (request.method().clone(), request.uri().clone());
        head.headers_mut().clone_from(request.headers());

        let mut response = match route {
            Route::Whole(answer) => answer(&head).map(Body::from),
            Route::Streamed(answer) => answer(&head),
        };
        if request.method() == Method::HEAD {
            response.body_mut().excuse();
        }
        response.headers_mut().append(header::VARY, HeaderValue::from_static("Accept-Encoding"));
        if request::accepts_gzip(request)
            && !response.headers().contains_key(header::CONTENT_ENCODING)
            && response.body_mut().compress()
        {
            response.headers_mut().remove(header::CONTENT_LENGTH);
            response.headers_mut().insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        response
    }

    fn route_of<B>(&self, request: &Request<B>) -> Option<&Route> {
        let path = request.uri().path().trim_end_matches('/');
        self.routes.get(path).or_else(|| {
            let tops = self.routes.iter().filter_map(|(key, route)| Some((key.strip_suffix(BELOW)?, route)));
            let above = tops.filter(|(top, _)| path.starts_with(top));
            above.max_by_key(|(top, _)| top.len()).map(|(_, route)| route)
        })
    }
}

impl fmt::Debug for Handler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Handler").field(&self.routes.keys()).finish()
    }
}

//! `/jmx`, `/prom` and `/metrics`.
//!
//! A [`Handler`] is synchronous, and can be mounted in any server that speaks the types of the `http` crate. With the
//! feature `server`, `Server` serves one on a thread of its own.

mod negotiate;
#[cfg(feature = "server")]
mod server;

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use http::header::{self, HeaderValue};
use http::{Method, StatusCode};
pub use http::{Request, Response};

pub use self::negotiate::accept_weight;
#[cfg(feature = "server")]
pub use self::server::{Server, ServerBuilder};
use crate::prometheus::Encoder;
use crate::{MetricsSystem, jmx, prometheus};

const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

/// A shorter body is not worth compressing.
const MIN_GZIP_BYTES: usize = 256;

type Route = Arc<dyn Fn(&Request<()>) -> Response<Vec<u8>> + Send + Sync>;

/// Answers requests for a system's figures. A cheap clone. No request ends an interval or reaches a sink.
///
/// | path | serves |
/// |---|---|
/// | `/jmx` | [JSON](crate::jmx), with Hadoop's parameters `qry` and `get` |
/// | `/prom` | [Prometheus text](crate::prometheus) under Hadoop's names |
/// | `/metrics` | the same, with counters that end in `_total` |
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
    routes: Arc<BTreeMap<String, Route>>,
}

impl Handler {
    /// A handler with the three routes above.
    pub fn new(system: &MetricsSystem) -> Self {
        let text = |encoder: Encoder| {
            let system = system.clone();
            move |_: &Request<()>| {
                let mut text = String::new();
                encoder.encode(system.snapshot(), &mut text);
                respond(200, prometheus::CONTENT_TYPE, text)
            }
        };
        let own = system.clone();
        Self { routes: Arc::default() }
            .route("/jmx", move |request| answer_jmx(&own, request))
            .route("/prom", text(Encoder::new()))
            .route("/metrics", text(Encoder::new().with_total_suffix()))
    }

    /// Adds or replaces the answer to `GET path`. A slash at the end of a request's path is ignored.
    pub fn route(
        mut self,
        path: &str,
        answer: impl Fn(&Request<()>) -> Response<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.routes).insert(path.trim_end_matches('/').to_owned(), Arc::new(answer));
        self
    }

    /// The answer to a request, compressed if that accepts gzip. Only `GET` and `HEAD` are allowed.
    ///
    /// It collects the system, so async code should call it from a blocking task.
    pub fn handle<B>(&self, request: &Request<B>) -> Response<Vec<u8>> {
        let Some(route) = self.routes.get(request.uri().path().trim_end_matches('/')) else {
            let paths: Vec<&str> =
                self.routes.keys().map(String::as_str).filter(|path| !path.is_empty()).collect();
            return respond(404, PLAIN_TEXT, format!("Not found. The routes are: {}\n", paths.join(" ")));
        };
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            let mut refusal = respond(405, PLAIN_TEXT, "Only GET and HEAD are allowed.\n");
            refusal.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return refusal;
        }
        let mut head = Request::new(());
        (*head.method_mut(), *head.uri_mut()) = (request.method().clone(), request.uri().clone());
        head.headers_mut().clone_from(request.headers());

        let mut response = route(&head);
        response.headers_mut().append(header::VARY, HeaderValue::from_static("Accept-Encoding"));
        if negotiate::accepts_gzip(request) {
            compress(&mut response);
        }
        response
    }
}

impl fmt::Debug for Handler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Handler").field(&self.routes.keys()).finish()
    }
}

/// A response for a [route](Handler::route) of your own. A status that HTTP does not have becomes 500.
pub fn respond(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Response<Vec<u8>> {
    let mut response = Response::new(body.into());
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    if let Ok(value) = HeaderValue::from_str(content_type) {
        response.headers_mut().insert(header::CONTENT_TYPE, value);
    }
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// The first value of `name` in a request's query string, decoded.
pub fn query_parameter<B>(request: &Request<B>, name: &str) -> Option<String> {
    let mut parameters = form_urlencoded::parse(request.uri().query()?.as_bytes());
    parameters.find_map(|(own, value)| (own == name).then(|| value.into_owned()))
}

fn answer_jmx(system: &MetricsSystem, request: &Request<()>) -> Response<Vec<u8>> {
    let answer = match query_parameter(request, "get") {
        Some(attribute) => jmx::get(&system.snapshot(), &attribute),
        None => jmx::query(&system.snapshot(), &query_parameter(request, "qry").unwrap_or_default()),
    };
    let mut response = respond(answer.status(), jmx::CONTENT_TYPE, answer.into_body());
    response.headers_mut().extend([
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*")),
        (header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET")),
    ]);
    response
}

fn compress(response: &mut Response<Vec<u8>>) {
    if response.body().len() < MIN_GZIP_BYTES || response.headers().contains_key(header::CONTENT_ENCODING) {
        return;
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    if let Ok(compressed) = encoder.write_all(response.body()).and_then(|()| encoder.finish()) {
        *response.body_mut() = compressed;
        response.headers_mut().remove(header::CONTENT_LENGTH);
        response.headers_mut().insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
}

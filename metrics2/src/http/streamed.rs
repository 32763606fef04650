//! The routes whose documents can be large.

use std::fmt;
use std::sync::Arc;

use http::header::{self, HeaderValue};
use http::{Request, Response};

use super::body::Body;
use super::request::{PLAIN_TEXT, preferred_format, query_parameter, query_parameters, respond};
use super::shared_answers::{SharedAnswers, SharingLimits};
use super::{Handler, Route};
use crate::encode::document::{Document, PIECE_BYTES, Piece};
use crate::encode::families::Families;
use crate::encode::jmx::{self, Beans, Malformed, Query};
use crate::encode::prometheus::{self, Format, Text};
use crate::system::MetricsSystem;

/// What a route of families may answer in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Formats {
    Prometheus,
    ByAccept,
}

/// Prometheus text of what `fill` gives.
pub(super) fn families(
    system: &MetricsSystem,
    formats: Formats,
    fill: impl Fn(&mut Families) -> Result<(), Unavailable> + Send + Sync + 'static,
) -> impl Fn(&Request<()>) -> Response<Body> + Send + Sync + 'static {
    // Apart, so that a query never waits for the readers of the whole document.
    let (system, whole, queries) =
        (system.clone(), SharedAnswers::new(SharingLimits::USUAL), SharedAnswers::new(SharingLimits::USUAL));
    move |request| {
        let names: Vec<String> = query_parameters(request, "name[]").collect();
        let format =
            if formats == Formats::ByAccept { preferred_format(request) } else { Format::Prometheus };
        let suffix = if format == Format::OpenMetrics { " in OpenMetrics" } else { "" };
        let answers = if names.is_empty() { &whole } else { &queries };
        let reader = answers.share(&format!("{}{suffix}", request.uri()), || {
            let mut families = if names.is_empty() { Families::new() } else { Families::only(names) };
            fill(&mut families).map(|()| Text::preferring(format, families))
        });
        let content_type = match reader.read().as_deref() {
            Some(Err(Unavailable(reason))) => {
                return respond(503, PLAIN_TEXT, format!("{reason}\n")).map(Body::from);
            }
            Some(Ok(text)) => text.content_type(),
            None => prometheus::CONTENT_TYPE,
        };
        let mut cursor = Default::default();
        let pieces = move || Some(reader.read()?.as_ref().as_ref().ok()?.piece(&mut cursor));
        let mut response = answer(200, content_type, Body::begin(Box::new(pieces), &system));
        if formats == Formats::ByAccept {
            response.headers_mut().append(header::VARY, HeaderValue::from_static("Accept"));
        }
        response
    }
}

/// Why a route of [families](super::Handler::route_families) has nothing to show now. It answers 503 with this text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unavailable(String);

impl fmt::Display for Unavailable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}

impl Unavailable {
    /// `reason` is a sentence for whoever asked.
    pub fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

pub(super) fn jmx(system: &MetricsSystem) -> impl Fn(&Request<()>) -> Response<Body> + Send + Sync + 'static {
    // Apart, so that a query never waits for the readers of the whole document.
    let (system, whole, queries) =
        (system.clone(), SharedAnswers::new(SharingLimits::USUAL), SharedAnswers::new(SharingLimits::USUAL));
    move |request| {
        let (query, answers) = match (query_parameter(request, "get"), query_parameter(request, "qry")) {
            (Some(attribute), _) => (Query::of_attribute(&attribute, system.prefix()), &queries),
            (None, Some(pattern)) => (Query::of_pattern(&pattern, system.prefix()), &queries),
            (None, None) => (Query::of_pattern("", system.prefix()), &whole),
        };
        let mut response = match query {
            // Not counted with the others, since one bean is too small to be worth a wait.
            Ok(query) if query.names_one_bean() => {
                beans(&system, query, &SharedAnswers::new(SharingLimits::USUAL), request)
            }
            Ok(query) => beans(&system, query, answers, request),
            Err(Malformed(body)) => respond(400, jmx::CONTENT_TYPE, body).map(Body::from),
        };
        response.headers_mut().extend([
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*")),
            (header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET")),
        ]);
        response
    }
}

fn beans(
    system: &MetricsSystem,
    query: Query,
    answers: &Arc<SharedAnswers<(u16, Beans)>>,
    request: &Request<()>,
) -> Response<Body> {
    let reader = answers.share(&request.uri().to_string(), || {
        let beans = Beans::new(system.snapshot_of(query.wanted()), query).with_plain(system.plain_beans());
        (beans.status(), beans)
    });
    let (status, mut cursor) = (reader.read().map_or(500, |made| made.0), Default::default());
    let pieces = move || Some(reader.read()?.1.piece(&mut cursor));
    answer(status, jmx::CONTENT_TYPE, Body::begin(Box::new(pieces), system))
}

fn answer(status: u16, content_type: &str, body: Option<Body>) -> Response<Body> {
    match body {
        Some(body) => respond(status, content_type, []).map(|_| body),
        None => respond(500, PLAIN_TEXT, "The answer could not be made.\n").map(Body::from),
    }
}

type WritePart = Box<dyn Fn(usize, &mut Vec<u8>) + Send + Sync>;

/// A document that is written a part at a time, for [`Handler::route_parts`].
pub struct Parts {
    count: usize,
    write: WritePart,
}

impl Parts {
    /// `write` appends the part with an index below `count`. It should be quick, and must not block. Readers who
    /// share the document each ask for every part.
    pub fn new(count: usize, write: impl Fn(usize, &mut Vec<u8>) + Send + Sync + 'static) -> Self {
        Self { count, write: Box::new(write) }
    }
}

impl From<Vec<u8>> for Parts {
    fn from(whole: Vec<u8>) -> Self {
        Self::new(1, move |_, bytes| bytes.extend(&whole))
    }
}

impl Document for Parts {
    type Cursor = usize;

    fn piece(&self, next: &mut usize) -> Piece {
        let mut bytes = Vec::new();
        while *next < self.count && bytes.len() < PIECE_BYTES {
            (self.write)(*next, &mut bytes);
            *next += 1;
        }
        Piece { bytes, is_last: *next == self.count }
    }
}

impl fmt::Debug for Parts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Parts").field("count", &self.count).finish_non_exhaustive()
    }
}

impl Handler {
    /// Adds or replaces a route whose answer can be long. Like `/prom` it is [streamed](Self::stream), and calls
    /// `answer` once for all the waiting requests that have the same address and `Accept`.
    ///
    /// ```
    /// use metrics2::http::{Handler, Parts, Request, respond};
    ///
    /// let handler = Handler::new(&metrics2::MetricsSystem::new("NameNode")).route_parts("/blocks", |_| {
    ///     let blocks = [7, 9];
    ///     let parts = Parts::new(blocks.len(), move |index, text| text.extend(format!("{}\n", blocks[index]).bytes()));
    ///     respond(200, "text/plain", []).map(|_| parts)
    /// });
    /// assert_eq!(handler.handle(&Request::get("/blocks").body(())?).body(), b"7\n9\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn route_parts(
        self,
        path: &str,
        answer: impl Fn(&Request<()>) -> Response<Parts> + Send + Sync + 'static,
    ) -> Self {
        // Apart, so that a query never waits for the readers of the whole document.
        let (system, whole, queries) = (
            self.system.clone(),
            SharedAnswers::new(SharingLimits::USUAL),
            SharedAnswers::new(SharingLimits::USUAL),
        );
        let route = move |request: &Request<()>| {
            let answers = if request.uri().query().is_some() { &queries } else { &whole };
            let accepted: Vec<_> = request.headers().get_all(header::ACCEPT).iter().collect();
            let reader =
                answers.share(&format!("{} {accepted:?}", request.uri()), || answer(request).into_parts());
            let (head, mut next) = (reader.read().map(|made| made.0.clone()), 0);
            let pieces = move || Some(reader.read()?.1.piece(&mut next));
            match head.zip(Body::begin(Box::new(pieces), &system)) {
                Some((head, body)) => Response::from_parts(head, body),
                None => respond(500, PLAIN_TEXT, "The answer could not be made.\n").map(Body::from),
            }
        };
        self.with(path, Route::Streamed(Arc::new(route)))
    }
}

//! The routes whose documents can be large.

use std::sync::Arc;

use http::header::{self, HeaderValue};
use http::{Request, Response};

use super::body::Body;
use super::negotiate::preferred_format;
use super::plain::{PLAIN_TEXT, query_parameter, query_parameters, respond};
use super::shared_answers::{SharedAnswers, SharingLimits};
use crate::encode::document::Document;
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
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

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

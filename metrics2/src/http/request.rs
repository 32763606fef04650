//! Reads a request's parameters and `Accept` headers, and makes plain answers.

use http::header::{self, HeaderName, HeaderValue};
use http::{Request, Response, StatusCode};

use crate::encode::prometheus::Format;

pub(super) const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

/// A response for a [route](super::Handler::route) of your own. A status that HTTP does not have becomes 500.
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
    query_parameters(request, name).next()
}

pub(super) fn query_parameters<B>(request: &Request<B>, name: &str) -> impl Iterator<Item = String> {
    let parameters = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    parameters.filter(move |(own, _)| own == name).map(|(_, value)| value.into_owned())
}

/// How much a request wants a media type such as `application/json`, from 0 (not at all) to 1.
pub fn accept_weight<B>(request: &Request<B>, media_type: &str) -> f32 {
    // An empty header states no preference, like none at all.
    if request.headers().get_all(header::ACCEPT).iter().all(|value| value.as_bytes().trim_ascii().is_empty())
    {
        return 1.0;
    }
    let any_subtype = format!("{}/*", media_type.split('/').next().unwrap_or_default());
    weight(request, header::ACCEPT, &[media_type, &any_subtype, "*/*"])
}

pub(super) fn accepts_gzip<B>(request: &Request<B>) -> bool {
    weight(request, header::ACCEPT_ENCODING, &["gzip", "*"]) > 0.0
}

/// OpenMetrics for a request that names it, in a version that we write, and likes plain text no better.
pub(super) fn preferred_format<B>(request: &Request<B>) -> Format {
    let is_ours = |item: &&str| parameters(item, "version").all(|it| ["0.0.1", "1.0.0"].contains(&it));
    let offers = items(request, header::ACCEPT).filter(is_ours);
    let weight =
        offers.filter_map(|item| weight_in(item, "application/openmetrics-text")).fold(0.0, f32::max);
    if weight > 0.0 && weight >= accept_weight(request, "text/plain") {
        Format::OpenMetrics
    } else {
        Format::Prometheus
    }
}

/// The weight of the first of `names` that the header lists.
fn weight<B>(request: &Request<B>, header: HeaderName, names: &[&str]) -> f32 {
    let items: Vec<&str> = items(request, header).collect();
    names.iter().find_map(|name| items.iter().find_map(|item| weight_in(item, name))).unwrap_or(0.0)
}

fn items<B>(request: &Request<B>, header: HeaderName) -> impl Iterator<Item = &str> {
    let values = request.headers().get_all(header).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(','))
}

/// `None` if the item is about something else.
fn weight_in(item: &str, name: &str) -> Option<f32> {
    item.split(';').next().filter(|own| own.trim().eq_ignore_ascii_case(name))?;
    let given = parameters(item, "q").find_map(|weight| weight.parse().ok());
    Some(given.filter(|weight| (0.0..=1.0).contains(weight)).unwrap_or(1.0))
}

fn parameters<'a>(item: &'a str, name: &str) -> impl Iterator<Item = &'a str> {
    let pairs = item.split(';').skip(1).filter_map(|part| part.trim().split_once('='));
    pairs.filter(move |(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim_matches('"'))
}

//! Helpers for routes.

use http::header::{self, HeaderValue};
use http::{Request, Response, StatusCode};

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

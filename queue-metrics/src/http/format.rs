//! The two formats of YARN's REST documents.

use metrics2::http::{Request, Response, accept_weight, respond};

use super::PLAIN_TEXT;

const JSON: &str = "application/json";
const XML: &str = "application/xml";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Json,
    Xml,
}

impl Format {
    /// JSON, unless `Accept` prefers XML. `None` if it takes neither.
    pub(super) fn wanted_by(request: &Request<()>) -> Option<Self> {
        let json = accept_weight(request, JSON);
        let xml = accept_weight(request, XML).max(accept_weight(request, "text/xml"));
        if xml > json { Some(Self::Xml) } else { (json > 0.0).then_some(Self::Json) }
    }

    pub(super) fn content_type(self) -> &'static str {
        match self {
            Self::Json => "application/json; charset=utf-8",
            Self::Xml => "application/xml; charset=utf-8",
        }
    }
}

pub(super) fn not_acceptable() -> Response<Vec<u8>> {
    respond(406, PLAIN_TEXT, format!("This document comes as {JSON} or {XML}.\n"))
}

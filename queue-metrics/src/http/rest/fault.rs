//! Hadoop's `RemoteException`.

use metrics2::http::{Response, respond};

use super::writer::Writer;
use crate::http::format::Format;

/// Why a request has no document, by the class that Hadoop throws. Each has its message.
pub(super) enum Fault {
    NotFound(String),
    BadRequest(String),
    IllegalArgument(String),
}

impl Fault {
    pub(super) fn no_such_path() -> Self {
        Self::NotFound("there is no such document".to_owned())
    }

    pub(super) fn response(&self, format: Format) -> Response<Vec<u8>> {
        const WEB_APP: &str = "org.apache.hadoop.yarn.webapp";
        const CAUSE: &str = "java.lang.Exception: ";
        let (status, package, class, cause, message) = match self {
            Self::NotFound(message) => (404, WEB_APP, "NotFoundException", CAUSE, message),
            Self::BadRequest(message) => (400, WEB_APP, "BadRequestException", CAUSE, message),
            Self::IllegalArgument(message) => (400, "java.lang", "IllegalArgumentException", "", message),
        };
        let body = Writer::whole(format, "RemoteException", |out| {
            out.text("exception", class).text("message", &format!("{cause}{message}"));
            out.text("javaClassName", &format!("{package}.{class}"));
        });
        respond(status, format.content_type(), body)
    }
}

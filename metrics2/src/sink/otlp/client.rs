//! Sends one request, and says what the answer means for a retry.

use std::io::{self, Read, Write};
use std::time::{Duration, Instant, SystemTime};

use flate2::write::GzEncoder;
use prost::Message;
use ureq::config::Config;
use ureq::http::header::{self, HeaderMap};
use ureq::http::{Response, Uri};
use ureq::{Agent, Body};

use super::messages::{ExportRequest, ExportResponse, Status};
use crate::sink::Retry;

const PROTOBUF: &str = "application/x-protobuf";
const MAX_ANSWER_BYTES: u64 = 64 << 10;
const MAX_SHOWN_CHARS: usize = 300;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);

/// At the level `trace`, ureq logs every byte of a request under this target, and cannot be told not to.
const WIRE_LOG: &str = "ureq_proto::util";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Compression {
    Gzip,
    None,
}

pub(super) struct Client {
    agent: Agent,
    endpoint: Uri,
    headers: HeaderMap,
    compression: Compression,
    /// `Retry-After` holds for later batches too.
    quiet_until: Instant,
}

impl Client {
    pub(super) fn new(config: Config, endpoint: Uri, headers: HeaderMap, compression: Compression) -> Self {
        Self { agent: config.new_agent(), endpoint, headers, compression, quiet_until: Instant::now() }
    }

    pub(super) fn post(&mut self, request: &ExportRequest) -> io::Result<()> {
        let endpoint = self.shown_endpoint();
        if !self.headers.is_empty() && log::log_enabled!(target: WIRE_LOG, log::Level::Trace) {
            return Err(Retry::Never.because(
                "nothing is sent while the log would show its headers; set the target `ureq_proto` to `debug` or less",
            ));
        }
        let wait = self.quiet_until.saturating_duration_since(Instant::now());
        if !wait.is_zero() {
            return Err(Retry::After(wait).because(format!("{endpoint} has asked for a pause")));
        }
        let mut answer =
            self.exchange(request).map_err(|error| io::Error::other(format!("{endpoint}: {error}")))?;
        // The status decides, even if the rest is cut short.
        let mut body = Vec::new();
        _ = answer.body_mut().as_reader().take(MAX_ANSWER_BYTES).read_to_end(&mut body);

        let status = answer.status();
        if status.is_success() {
            self.log_partial_success(&body);
            return Ok(());
        }
        let reason =
            Status::decode(&*body).map_or_else(|_| String::from_utf8_lossy(&body).into(), |it| it.message);
        let cause = format!("{endpoint} answered {status}: {:?}", self.without_secrets(&reason));
        if !matches!(status.as_u16(), 429 | 502..=504) {
            return Err(Retry::Never.because(cause));
        }
        let wait = retry_after(answer.headers(), SystemTime::now());
        self.quiet_until = Instant::now() + wait;
        Err(Retry::After(wait).because(cause))
    }

    pub(super) fn disconnect(&mut self) {
        self.agent = self.agent.config().new_agent();
    }

    /// Without its query, which may hold a key.
    pub(super) fn shown_endpoint(&self) -> String {
        let mut url = self.endpoint.to_string();
        url.truncate(url.find('?').unwrap_or(url.len()));
        url
    }

    fn exchange(&self, request: &ExportRequest) -> Result<Response<Body>, ureq::Error> {
        let (mut post, mut body) =
            (self.agent.post(&self.endpoint).content_type(PROTOBUF), request.encode_to_vec());
        for (name, value) in &self.headers {
            post = post.header(name, value);
        }
        if self.compression == Compression::Gzip {
            let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(&body)?;
            (post, body) = (post.header(header::CONTENT_ENCODING, "gzip"), gzip.finish()?);
        }
        post.send(&body)
    }

    fn log_partial_success(&self, body: &[u8]) {
        let Ok(ExportResponse { partial_success: Some(partial) }) = ExportResponse::decode(body) else {
            return;
        };
        let (endpoint, reason) = (self.shown_endpoint(), self.without_secrets(&partial.error_message));
        match partial.rejected_data_points {
            0 if reason.is_empty() => {}
            0 => log::warn!("{endpoint} took every point, and warns: {reason:?}"),
            rejected => log::warn!("{endpoint} rejected {rejected} point(s): {reason:?}"),
        }
    }

    /// A server may quote a header that it refuses, or only the token in it.
    fn without_secrets(&self, text: &str) -> String {
        let mut text = text.trim().to_owned();
        for value in self.headers.values() {
            for word in String::from_utf8_lossy(value.as_bytes()).split_whitespace() {
                text = text.replace(word, "***");
            }
        }
        text.chars().take(MAX_SHOWN_CHARS).collect()
    }
}

/// The header has seconds or a date. Zero if there is none that makes sense.
fn retry_after(headers: &HeaderMap, now: SystemTime) -> Duration {
    let read = || {
        let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
        let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(now).ok();
        text.parse().ok().map(Duration::from_secs).or_else(until_date)
    };
    read().unwrap_or_default().min(MAX_RETRY_AFTER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_at_most_five_minutes() {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(60);
        for (text, seconds) in [
            ("7", 7),
            ("Thu, 01 Jan 1970 00:01:30 GMT", 30),
            ("Thu, 01 Jan 1970 00:00:30 GMT", 0),
            ("18446744073709551615", 300),
            ("soon", 0),
        ] {
            let headers = HeaderMap::from_iter([(header::RETRY_AFTER, text.parse().unwrap())]);
            assert_eq!(retry_after(&headers, now).as_secs(), seconds, "{text}");
        }
    }
}

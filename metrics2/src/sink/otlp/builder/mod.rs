//! The sink's options, and their checks.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use ureq::Agent;
use ureq::http::Uri;
use ureq::http::header::{self, HeaderMap, HeaderName, HeaderValue};

use super::client::{Client, Compression};
use super::given::{OptionOrigin, OptionSources, OptionValue, Pairs, first_readable};
use super::messages::KeyValue;
use super::{OtlpSink, SERVICE_NAME, SinkSettings, Temporality};
use crate::config::ConfigError;

const DEFAULT_ENDPOINT: &str = "http://localhost:4318/v1/metrics";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);
/// Receivers often take no more than 4 MB.
const DEFAULT_REQUEST_BYTES: usize = 1 << 20;
const REQUEST_BYTES: RangeInclusive<usize> = 1 << 10..=16 << 20;

/// Sets the options of an [`OtlpSink`]. The standard `OTEL_*` variables supply those that are not set.
#[derive(Clone, Default)]
#[must_use]
#[cfg_attr(not(feature = "otlp-tls"), allow(dead_code, reason = "only https reads the certificates"))]
pub struct OtlpSinkBuilder {
    endpoint: Option<String>,
    headers: Pairs,
    timeout: Option<Duration>,
    compression: Option<Compression>,
    temporality: Option<Temporality>,
    attributes: Pairs,
    max_request_bytes: Option<usize>,
    certificate: Option<PathBuf>,
    client_certificate: Option<PathBuf>,
    client_key: Option<PathBuf>,
}

impl OtlpSinkBuilder {
    /// Sets the URL. One without a path gets `/v1/metrics`. The default is `http://localhost:4318`.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }
    }

    /// Adds a header to each request. Its value is treated as a secret.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the longest time for one request: 10 seconds by default. Zero, or more than an hour, is an hour.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sets whether requests are compressed, as they are by default.
    pub fn gzip(self, is_on: bool) -> Self {
        Self { compression: Some(if is_on { Compression::Gzip } else { Compression::None }), ..self }
    }

    /// Sets whether counters and histograms are sent as totals, as they are by default, or as rises.
    pub fn temporality(self, temporality: Temporality) -> Self {
        Self { temporality: Some(temporality), ..self }
    }

    /// Says something about the sender. By default `service.name` is the system's prefix, and `service.instance.id`
    /// is random.
    pub fn resource_attribute(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.attributes.push((name.into(), value.into()));
        self
    }

    /// Sets the size at which a batch is split, before compression: from 1 KiB to 16 MiB, and 1 MiB by default.
    pub fn max_request_bytes(self, bytes: usize) -> Self {
        Self { max_request_bytes: Some(bytes), ..self }
    }

    /// For https, trusts the certificates in this PEM file instead of the public authorities.
    pub fn certificate(self, file: impl Into<PathBuf>) -> Self {
        Self { certificate: Some(file.into()), ..self }
    }

    /// For https, shows the server the certificates of one PEM file, whose private key is in the other.
    pub fn client_certificate(self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { client_certificate: Some(certificate.into()), client_key: Some(key.into()), ..self }
    }

    /// Reads the environment and any certificates. It does not connect.
    ///
    /// # Errors
    ///
    /// If an option cannot be used, or a variable that says where to send or whom to trust. An https endpoint cannot
    /// without the feature `otlp-tls`. Any other variable that cannot be read is logged, and counts as not set.
    pub fn build(self) -> Result<OtlpSink, ConfigError> {
        self.build_from(&OptionSources::with_environment(None))
    }

    pub(super) fn build_from(self, sources: &OptionSources<'_>) -> Result<OtlpSink, ConfigError> {
        let read_switch = |given: OptionValue<'_, String>| given.one_of(&[("true", true), ("false", false)]);
        if first_readable(sources.variable("OTEL_SDK_DISABLED"), read_switch) == Some(true) {
            log::info!("the OTLP sink sends nothing, since OTEL_SDK_DISABLED is true");
            return Ok(OtlpSink(None));
        }
        let endpoint = endpoint(sources, self.endpoint)?;
        let agent = Agent::config_builder()
            .timeout_global(Some(timeout(sources, self.timeout)?))
            .http_status_as_error(false)
            // A redirect or a proxy would take the headers to a host that nobody has named here.
            .max_redirects(0)
            .proxy(None)
            .user_agent(concat!("metrics2/", env!("CARGO_PKG_VERSION")));
        #[cfg(feature = "otlp-tls")]
        let agent = if endpoint.scheme_str() == Some("https") {
            agent.tls_config(super::tls::config(
                sources.find("certificate", self.certificate),
                sources.find("client.certificate", self.client_certificate),
                sources.find("client.key", self.client_key),
            )?)
        } else {
            agent
        };
        let compression = self.compression.map_or_else(|| compression(sources), Ok)?;
        let client = Client::new(agent.build(), endpoint, headers(sources, self.headers)?, compression);
        let settings = SinkSettings {
            attributes: attributes(sources, self.attributes)?,
            max_request_bytes: request_bytes(sources, self.max_request_bytes)?,
            temporality: self.temporality.map_or_else(|| temporality(sources), Ok)?,
            period: period(sources),
        };
        Ok(OtlpSink::new(client, settings))
    }
}

impl fmt::Debug for OtlpSinkBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("OtlpSinkBuilder").finish_non_exhaustive()
    }
}

/// A URL may hold a password or a key, so no error shows it.
fn endpoint(sources: &OptionSources<'_>, own: Option<String>) -> Result<Uri, ConfigError> {
    let given = sources.find("endpoint", own);
    // That variable describes the environment's endpoint, and no other.
    if given.as_ref().is_none_or(|given| matches!(given.origin, OptionOrigin::Variable(_))) {
        check_protocol(sources)?;
    }
    let Some(OptionValue { value, origin }) = given else { return Ok(Uri::from_static(DEFAULT_ENDPOINT)) };
    let malformed = || origin.invalid("expected a URL such as http://collector:4318");
    let url: Uri = value.parse().map_err(|_| malformed())?;
    let (scheme, authority) = url.scheme_str().zip(url.authority()).ok_or_else(malformed)?;
    match scheme {
        _ if authority.as_str().contains('@') => {
            return Err(origin.invalid("a URL cannot hold a user or password; send an Authorization header"));
        }
        _ if authority.host().is_empty()
            || authority.port().is_none() && authority.host() != authority.as_str() =>
        {
            return Err(malformed());
        }
        "https" if !cfg!(feature = "otlp-tls") => {
            return Err(origin.invalid("https needs the feature `otlp-tls`"));
        }
        "http" | "https" => {}
        _ => return Err(malformed()),
    }
    let is_base = match &origin {
        OptionOrigin::Variable(name) => !name.contains("_METRICS_"),
        OptionOrigin::Code(_) | OptionOrigin::Config(..) => url.path() == "/",
    };
    if !is_base {
        return Ok(url);
    }
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    format!("{scheme}://{authority}{}/v1/metrics{query}", url.path().trim_end_matches('/'))
        .parse()
        .map_err(|_| malformed())
}

fn check_protocol(sources: &OptionSources<'_>) -> Result<(), ConfigError> {
    let refusal = |given: OptionValue<'_, String>| {
        let refusal = given.origin.invalid(format!("only http/protobuf is spoken, not {:?}", given.value));
        let is_spoken = given.one_of(&[("http/protobuf", true), ("http/json", false), ("grpc", false)])?;
        Ok((!is_spoken).then_some(refusal))
    };
    first_readable(sources.exporter_variables("protocol"), refusal).flatten().map_or(Ok(()), Err)
}

fn headers(sources: &OptionSources<'_>, own: Pairs) -> Result<HeaderMap, ConfigError> {
    let from_variable =
        || first_readable(sources.exporter_variables("headers"), |list| header_map(list.into_pairs()?));
    sources.pairs("headers", own)?.map_or_else(|| Ok(from_variable().unwrap_or_default()), header_map)
}

fn header_map(given: OptionValue<'_, Pairs>) -> Result<HeaderMap, ConfigError> {
    let mut headers = HeaderMap::new();
    let describe_the_body =
        [header::CONTENT_ENCODING, header::CONTENT_LENGTH, header::CONTENT_TYPE, header::TRANSFER_ENCODING];
    for (number, (name, value)) in (1..).zip(&given.value) {
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return Err(given
                .origin
                .invalid(format!("header {number} has a character that HTTP does not allow")));
        };
        if describe_the_body.contains(&name) {
            return Err(given.origin.invalid(format!("the sink sets {name} itself")));
        }
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

/// The configuration counts in seconds, like its other options, and the variable in milliseconds.
fn timeout(sources: &OptionSources<'_>, own: Option<Duration>) -> Result<Duration, ConfigError> {
    let read = |OptionValue { value, origin }: OptionValue<'_, String>| {
        let (unit, word): (fn(u64) -> Duration, _) = match origin {
            OptionOrigin::Variable(_) => (Duration::from_millis, "milliseconds"),
            OptionOrigin::Code(_) | OptionOrigin::Config(..) => (Duration::from_secs, "seconds"),
        };
        value.parse().map(unit).map_err(|_| origin.invalid(format!("expected whole {word}, found {value:?}")))
    };
    let timeout = match own {
        Some(timeout) => timeout,
        None => {
            sources.read("timeout", sources.exporter_variables("timeout"), read)?.unwrap_or(DEFAULT_TIMEOUT)
        }
    };
    Ok(if timeout.is_zero() { MAX_TIMEOUT } else { timeout.min(MAX_TIMEOUT) })
}

fn compression(sources: &OptionSources<'_>) -> Result<Compression, ConfigError> {
    let read = |given: OptionValue<'_, String>| {
        given.one_of(&[("gzip", Compression::Gzip), ("none", Compression::None)])
    };
    Ok(sources
        .read("compression", sources.exporter_variables("compression"), read)?
        .unwrap_or(Compression::Gzip))
}

/// `lowmemory` differs from `delta` only for kinds of instrument that we lack.
fn temporality(sources: &OptionSources<'_>) -> Result<Temporality, ConfigError> {
    use Temporality::{Cumulative, Delta};
    let variable = sources.variable("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE");
    let read = |given: OptionValue<'_, String>| {
        given.one_of(&[("cumulative", Cumulative), ("delta", Delta), ("lowmemory", Delta)])
    };
    Ok(sources.read("temporality", variable, read)?.unwrap_or(Cumulative))
}

fn period(sources: &OptionSources<'_>) -> Option<Duration> {
    first_readable(sources.variable("OTEL_METRIC_EXPORT_INTERVAL"), |OptionValue { value, origin }| {
        let refusal = |_| origin.invalid(format!("expected whole milliseconds above 0, found {value:?}"));
        value.parse().map(|millis: NonZeroU64| Duration::from_millis(millis.get())).map_err(refusal)
    })
}

/// Each source overrides those before it, name by name.
fn attributes(sources: &OptionSources<'_>, own: Pairs) -> Result<Vec<KeyValue>, ConfigError> {
    // Without it, the totals of replicas would look like one series that jumps about.
    let mut all = BTreeMap::from([("service.instance.id".to_owned(), uuid::Uuid::new_v4().to_string())]);
    let service = |name: OptionValue<'_, String>| (SERVICE_NAME.to_owned(), name.value);
    if let Some(list) = first_readable(sources.variable("OTEL_RESOURCE_ATTRIBUTES"), OptionValue::into_pairs)
    {
        all.extend(list.value);
    }
    all.extend(sources.variable("OTEL_SERVICE_NAME").map(service));
    if let Some(list) = sources.pairs("resource.attributes", own)? {
        all.extend(list.value);
    }
    all.extend(sources.configured(SERVICE_NAME).map(service));
    Ok(all.iter().map(|(name, value)| KeyValue::new(name, value)).collect())
}

fn request_bytes(sources: &OptionSources<'_>, own: Option<usize>) -> Result<usize, ConfigError> {
    const OPTION: &str = "max_request_bytes";
    let (bytes, origin) = match sources.configured(OPTION) {
        Some(given) => (given.value.parse().ok(), given.origin),
        None => (own.or(Some(DEFAULT_REQUEST_BYTES)), OptionOrigin::Code(OPTION)),
    };
    let expected = || format!("expected a number from {} to {}", REQUEST_BYTES.start(), REQUEST_BYTES.end());
    bytes.filter(|bytes| REQUEST_BYTES.contains(bytes)).ok_or_else(|| origin.invalid(expected()))
}

#[cfg(test)]
mod tests;

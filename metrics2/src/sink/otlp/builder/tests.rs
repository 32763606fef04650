//! Options and variables. The environment is a list here, and nothing connects.

use super::*;
use crate::config::MetricsConfig;

/// Each setting is `option=value` or `OTEL_...=value`, and `~` stands for `OTEL_EXPORTER_OTLP_`.
fn with<R>(
    settings: &[&str],
    read: impl FnOnce(&OptionSources<'_>) -> Result<R, ConfigError>,
) -> Result<R, String> {
    let (mut config, mut variables) = (MetricsConfig::new(), BTreeMap::new());
    config.set("p.sink.s.class", ["OtlpSink"]);
    for (name, value) in settings.iter().map(|setting| setting.split_once('=').unwrap()) {
        match name.replace('~', "OTEL_EXPORTER_OTLP_") {
            name if name.starts_with("OTEL_") => _ = variables.insert(name, value.to_owned()),
            name => config.set(&format!("p.sink.s.{name}"), value.split(',')),
        }
    }
    let config = config.sinks("p").next().unwrap();
    let sources = OptionSources { config: Some(&config), environment: &|name| variables.get(name).cloned() };
    read(&sources).map_err(|error| error.to_string())
}

#[test]
fn only_a_base_url_gets_the_path_for_metrics() {
    for (settings, url) in [
        (&[][..], "http://localhost:4318/v1/metrics"),
        (&["~ENDPOINT=", "~PROTOCOL=http/protobuf"], "http://localhost:4318/v1/metrics"),
        (&["~ENDPOINT=http://a/otlp/"], "http://a/otlp/v1/metrics"),
        (&["~ENDPOINT=http://a", "~METRICS_ENDPOINT=http://b:1"], "http://b:1/"),
        (
            &["~METRICS_ENDPOINT=http://b", "~PROTOCOL=grpc", "endpoint=http://[::1]:2?k=v"],
            "http://[::1]:2/v1/metrics?k=v",
        ),
        (&["endpoint=http://c/api/v1/otlp/v1/metrics"], "http://c/api/v1/otlp/v1/metrics"),
    ] {
        assert_eq!(with(settings, |sources| endpoint(sources, None)).unwrap().to_string(), url);
    }
}

#[test]
fn variables_supply_only_what_is_not_set() {
    let read = |sources: &OptionSources<'_>| {
        let headers = headers(sources, Vec::new())?;
        let headers: Vec<_> =
            headers.iter().map(|(name, value)| format!("{name}:{}", value.to_str().unwrap())).collect();
        Ok((timeout(sources, None)?.as_millis(), compression(sources)?, headers.join("|")))
    };
    let variables =
        ["~TIMEOUT=1", "~METRICS_TIMEOUT=250", "~COMPRESSION=none", "~HEADERS=a=b%20c%2C, Key = x=="];
    assert_eq!(with(&[], read), Ok((10_000, Compression::Gzip, String::new())));
    assert_eq!(with(&variables, read), Ok((250, Compression::None, "a:b c,|key:x==".to_owned())));
    let both = [&variables[..], &["timeout=3", "compression=GZIP", "headers=own=1"]].concat();
    assert_eq!(with(&both, read), Ok((3000, Compression::Gzip, "own:1".to_owned())));
    assert_eq!(with(&variables, |sources| timeout(sources, Some(Duration::MAX))), Ok(MAX_TIMEOUT));
}

#[test]
fn attributes_are_merged_name_by_name() {
    let settings = [
        "OTEL_RESOURCE_ATTRIBUTES=service.name=low,service.instance.id=i,zone=a,rack=r%201",
        "OTEL_SERVICE_NAME=high",
        "resource.attributes=zone=b",
    ];
    let expected = [("rack", "r 1"), ("service.instance.id", "i"), ("service.name", "high"), ("zone", "b")];
    let found = with(&settings, |sources| attributes(sources, Vec::new())).unwrap();
    assert_eq!(found, expected.map(|(name, value)| KeyValue::new(name, value)));
}

#[test]
fn an_error_names_the_option_or_variable_and_shows_no_secret() {
    let long = format!("headers=a={}", "SECRET".repeat(3000));
    for (setting, message) in [
        ("endpoint=collector:4318", "p.sink.s.endpoint: expected a URL"),
        ("endpoint=http://a:99999/SECRET", "expected a URL"),
        ("~ENDPOINT=ftp://a", "OTEL_EXPORTER_OTLP_ENDPOINT: expected a URL"),
        ("endpoint=http://me:SECRET@a", "cannot hold a user or password"),
        ("~PROTOCOL=grpc", "OTEL_EXPORTER_OTLP_PROTOCOL: only http/protobuf"),
        ("headers=a=b,Bearer SECRET", "headers: item 2 is not name=value"),
        ("headers=Key: SECRET==", "header 1 has a character"),
        ("headers=key=SECRET%0d%0aHost: b", "header 1 has a character"),
        ("headers=Content-Type=SECRET", "sets content-type itself"),
        (&long, "more than 16 KiB"),
        ("timeout=5s", "expected whole seconds"),
        ("temporality=rises", "expected cumulative or delta"),
        ("compression=zstd", "expected gzip or none"),
        ("max_request_bytes=10", "from 1024 to 16777216"),
        #[cfg(not(feature = "otlp-tls"))]
        ("endpoint=https://a", "needs the feature `otlp-tls`"),
    ] {
        let error = with(&[setting], |sources| OtlpSink::builder().build_from(sources)).unwrap_err();
        assert!(error.contains(message) && !error.contains("SECRET"), "{error}");
    }
}

#[test]
fn a_variable_that_cannot_be_read_counts_as_not_set() {
    let settings = [
        "~METRICS_TIMEOUT=10s",
        "~TIMEOUT=250",
        "~COMPRESSION=zstd",
        "~HEADERS=a=b,Bearer SECRET",
        "~PROTOCOL=pigeon",
        "~METRICS_TEMPORALITY_PREFERENCE=rises",
        "OTEL_RESOURCE_ATTRIBUTES=zone=a,team",
        "OTEL_METRIC_EXPORT_INTERVAL=0",
        "OTEL_SDK_DISABLED=1",
    ];
    let read = |sources: &OptionSources<'_>| {
        Ok((timeout(sources, None)?.as_millis(), compression(sources)?, headers(sources, Vec::new())?.len()))
    };
    assert_eq!(with(&settings, read), Ok((250, Compression::Gzip, 0)));
    let built =
        with(&settings, |sources| OtlpSink::builder().build_from(sources)).unwrap().0.unwrap().settings;
    assert_eq!((built.attributes.len(), built.temporality, built.period), (1, Temporality::Cumulative, None));
}

#[test]
fn the_temporality_has_a_variable_and_an_option_that_wins() {
    for (settings, expected) in [
        (&["~METRICS_TEMPORALITY_PREFERENCE=Delta"][..], Temporality::Delta),
        (&["~METRICS_TEMPORALITY_PREFERENCE=LOWMEMORY"], Temporality::Delta),
        (&["~METRICS_TEMPORALITY_PREFERENCE=delta", "temporality=cumulative"], Temporality::Cumulative),
    ] {
        assert_eq!(with(settings, temporality), Ok(expected));
    }
}

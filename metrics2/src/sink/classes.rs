//! Makes a sink from its class name.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::MetricsSink;
#[cfg(feature = "sinks")]
use super::{FileSink, GangliaSink, GraphiteSink, RollingFileSink, StatsDSink};
use crate::config::{ConfigError, SinkConfig};

macro_rules! built_in {
    ($($(#[$condition:meta])* $class:literal => $sink:ty, $options:literal;)*) => {
        /// A plain table, since `inventory` finds nothing on some platforms. Each has its own options.
        static BUILT_IN: &[(SinkClass, &str)] = &[$($(#[$condition])* (
            SinkClass { name: $class, build: |it| boxed(<$sink>::from_config(it)) },
            $options,
        )),*];
    };
}

built_in! {
    #[cfg(feature = "sinks")]
    "org.apache.hadoop.metrics2.sink.FileSink" => FileSink, "filename";
    #[cfg(feature = "sinks")]
    "org.apache.hadoop.metrics2.sink.RollingFileSystemSink" => RollingFileSink,
        "basepath source roll-interval roll-offset-interval-millis allow-append ignore-error";
    #[cfg(feature = "sinks")]
    "org.apache.hadoop.metrics2.sink.GraphiteSink" => GraphiteSink, "server_host server_port metrics_prefix dots_as_levels";
    #[cfg(feature = "sinks")]
    "org.apache.hadoop.metrics2.sink.StatsDSink" => StatsDSink,
        "server.host server.port service.name host.name skip.hostname datagrams_per_second";
    #[cfg(feature = "sinks")]
    "org.apache.hadoop.metrics2.sink.ganglia.GangliaSink31" => GangliaSink,
        "servers slave.host.name supportsparse multicast multicast.ttl tagsForPrefix.* units slope tmax dmax \
        datagrams_per_second";
    #[cfg(feature = "otlp")]
    "metrics2.sink.OtlpSink" => super::otlp::OtlpSink,
        "endpoint headers timeout compression temporality service.name resource.attributes max_request_bytes certificate \
        client.certificate client.key";
}

/// Any sink may be told that its first batch is a baseline. Only one that sends rises has anything to do about it.
const COMMON_OPTIONS: &str = "class description period periodMillis context queue.capacity retry.delay retry.backoff \
    retry.count source.filter.* record.filter.* metric.filter.* first_batch_is_baseline";

/// `class` is a whole name or its last part, in any case.
pub(crate) fn build(class: &str, config: &SinkConfig) -> Result<Box<dyn MetricsSink>, ConfigError> {
    let mut offered: Vec<&SinkClass> = inventory::iter::<SinkClass>.into_iter().collect();
    offered.sort_by_key(|known| known.name);
    let known = || BUILT_IN.iter().map(|(class, _)| class).chain(offered.iter().copied());
    let is_it = |known: &&SinkClass| {
        [Some(known.name), known.name.rsplit('.').next()]
            .iter()
            .flatten()
            .any(|name| name.eq_ignore_ascii_case(class))
    };
    let Some(found) = known().find(is_it) else {
        let names: Vec<&str> = known().map(|known| known.name).collect();
        let mut cause = format!(
            "unknown class {class:?}; the known ones are {}",
            if names.is_empty() { "none".to_owned() } else { names.join(", ") }
        );
        if !cfg!(feature = "sinks") {
            cause.push_str("; Hadoop's sinks need the `sinks` feature of metrics2");
        }
        return Err(config.invalid("class", cause));
    };
    if let Some((_, options)) = BUILT_IN.iter().find(|(class, _)| class.name == found.name) {
        warn_of_unknown_options(config, options);
    }
    catch_unwind(AssertUnwindSafe(|| (found.build)(config)))
        .unwrap_or_else(|_| Err(config.invalid("class", "making the sink panicked")))
}

fn warn_of_unknown_options(config: &SinkConfig, options: &str) {
    let is_known = |option: &str| {
        let mut known = options.split(' ').chain(COMMON_OPTIONS.split(' ')).map(str::to_ascii_lowercase);
        known.any(|known| known.strip_suffix('*').map_or(known == option, |start| option.starts_with(start)))
    };
    for option in config.own_keys().filter(|option| !is_known(option)) {
        log::warn!("{}", config.invalid(option, format!("ignored; this sink's own options are: {options}")));
    }
}

/// A class name that a properties file may give, and how to make its sink.
#[derive(Debug)]
#[doc(hidden)]
pub struct SinkClass {
    pub name: &'static str,
    pub build: fn(&SinkConfig) -> Result<Box<dyn MetricsSink>, ConfigError>,
}

inventory::collect!(SinkClass);

#[doc(hidden)]
pub fn boxed<S: MetricsSink + 'static>(
    sink: Result<S, ConfigError>,
) -> Result<Box<dyn MetricsSink>, ConfigError> {
    Ok(Box::new(sink?))
}

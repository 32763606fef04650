//! Configuration files that are suspect, and open all the same.

use metrics2::MetricsSystem;
use metrics2::config::MetricsConfig;

use crate::assert_warns;

fn properties(contents: impl AsRef<[u8]>) -> MetricsConfig {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    MetricsConfig::from_file(&file).unwrap()
}

#[test]
fn a_uri_that_is_not_of_a_local_file_is_named() {
    assert_warns(&["only local files"], || properties("includeoptional=hdfs://cluster/conf"));
    for base in ["hdfs:/logs", "file://host/logs"] {
        // No record has this context, so nothing is written.
        let config =
            properties(format!("p.sink.s.class=RollingFileSystemSink\n*.context=none\n*.basepath={base}"));
        let problems = assert_warns(&["working directory"], || MetricsSystem::new("p").start(&config));
        assert!(problems.unwrap().is_empty());
    }
}

#[test]
fn a_sink_that_its_filters_leave_empty_is_named_once_with_their_lines() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (system, mut config) =
        (MetricsSystem::new("p"), properties("*.period=3600\np.sink.starved.context=yran"));
    for sink in ["starved", "fed"] {
        config.set(&format!("p.sink.{sink}.class"), ["FileSink"]);
        config.set(&format!("p.sink.{sink}.filename"), file.path().to_str());
    }
    assert!(assert_warns(&[], || system.start(&config)).unwrap().is_empty());
    system.publish_now();
    assert!(system.stop(std::time::Duration::from_secs(60)));
    let mut warnings = crate::SINK_WARNINGS.lock().unwrap().clone();
    warnings.retain(|warning| warning.contains("`starved`") || warning.contains("`fed`"));
    assert!(matches!(&warnings[..], [only] if only.ends_with(":2: p.sink.starved.context")), "{warnings:?}");
}

#[test]
fn a_hash_in_a_value_is_named_and_stays() {
    let config = assert_warns(&[":2: p.sink.s.context: the `#`"], || {
        properties("# Sinks\np.sink.s.context=yarn # ours\nname=a\\#b")
    });
    assert_eq!(config.get("p.sink.s.context").unwrap(), ["yarn # ours"]);
}

#[cfg(feature = "jmx-exporter")]
#[test]
fn only_an_unknown_key_of_jmx_exporters_file_is_named() {
    let yaml =
        "httpServer: {}\nlowercaseOutputName: true\nlowercase: true\nrules: [{patern: a, cache: true}]";
    assert_warns(&["\"lowercase\"", "\"patern\""], || metrics2::http::JmxExporter::from_yaml(yaml)).unwrap();
}

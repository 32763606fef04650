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
fn latin_1_properties_open_and_only_a_setting_with_such_a_letter_is_named() {
    let config = assert_warns(&[":2: p.sink.s.description: this is not UTF-8"], || {
        properties(b"# caf\xe9\np.sink.s.description=caf\xe9\n*.period=30\nname=caf\\u00e9")
    });
    assert_eq!(config.period("p").unwrap().as_secs(), 30);
    assert_eq!(config.get("name").unwrap(), ["café"]);
}

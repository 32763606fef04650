//! Our formats beside what Hadoop 3.5.0 wrote and read. Each deliberate difference is spelled out where it applies.

mod filters;
mod jmx;
mod numbers;
mod prometheus;
mod properties;
mod records;
mod sinks;
mod values;
mod xml;

use serde_json::Value;

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The items of a list that must not be empty, so that a loop over it checks something.
fn items(value: &Value) -> &[Value] {
    value.as_array().filter(|items| !items.is_empty()).unwrap()
}

/// Runs `test` in a new process if this one lacks the variables, since safe Rust cannot set them here.
fn ran_in_environment(variables: &Value, test: &str) -> bool {
    let variables = variables.as_object().unwrap();
    if variables.keys().all(|name| std::env::var_os(name).is_some()) {
        return false;
    }
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", test])
        .envs(variables.iter().map(|(name, value)| (name, text(value))))
        .env("USER", "example")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&child.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
    true
}

/// The settings in a properties file with this text.
fn properties(text: &str) -> metrics2::config::MetricsConfig {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    metrics2::config::MetricsConfig::from_file(&file).unwrap()
}

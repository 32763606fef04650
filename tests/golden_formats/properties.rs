use std::fs;

use metrics2::config::MetricsConfig;
use serde_json::{Map, Value, json};
use support::{golden, read_json, shared};

use crate::{items, ran_in_environment, text};

fn all_keys(config: &MetricsConfig) -> Value {
    Value::Object(config.keys().map(|key| (key.to_owned(), json!(config.get(key)))).collect())
}

/// These files name outside hosts, so they are only parsed.
#[test]
#[ignore = "needs ../shared"]
fn real_files_give_hadoops_settings() {
    let names = fs::read_dir(shared("hadoop/configs"))
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap());
    let names: Vec<String> = names.filter(|name| name.ends_with(".properties")).collect();
    assert_eq!(names.len(), 12);
    for name in names {
        let config = MetricsConfig::from_file(shared(&format!("hadoop/configs/{name}"))).unwrap();
        let expected = read_json(shared(&format!("hadoop/configs/{name}.expected.json")));
        assert_eq!(all_keys(&config), expected["keys"], "{name}");

        for (prefix, expected) in expected["prefixes"].as_object().unwrap() {
            let sinks = expected["sinks"].as_object().unwrap();
            assert_eq!(
                config.sinks(prefix).map(|it| it.name().to_owned()).collect::<Vec<_>>(),
                sinks.keys().cloned().collect::<Vec<_>>()
            );
            if sinks.is_empty() {
                assert_eq!(json!(config.period(prefix).unwrap().as_millis()), expected["timer_ms"], "{name}");
            }
            for sink in config.sinks(prefix) {
                let expected = &sinks[sink.name()];
                let lower = expected["options"]
                    .as_object()
                    .unwrap()
                    .iter()
                    .map(|(key, it)| (key.to_lowercase(), it.clone()));
                let ours: Map<_, _> =
                    sink.keys().map(|key| (key.to_owned(), json!(sink.get_list(key)))).collect();
                assert_eq!(ours, lower.collect(), "{name}: {prefix}");
                assert_eq!(json!(sink.get("class")), expected["class"]);
                assert_eq!(sink.parse::<u64>("period", "seconds").unwrap().unwrap_or(10), expected["period"]);
            }
        }
    }
}

#[test]
fn the_syntax_is_hadoops() {
    let golden = golden("properties-rules");
    if ran_in_environment(&golden["given"]["env"], "properties::the_syntax_is_hadoops") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("inc.properties"), text(&golden["files_beside_it"]["inc.properties"]))
        .unwrap();
    for case in items(&golden["cases"]) {
        let file = folder.path().join("case.properties");
        fs::write(&file, text(&case["text"])).unwrap();
        // A byte order mark is no part of the first key.
        let expected: Value = serde_json::from_str(&case["out"].to_string().replace('\u{feff}', "")).unwrap();
        let ours = MetricsConfig::from_file(&file).map(|config| all_keys(&config)).ok();
        assert_eq!(ours, expected.get("error").is_none().then_some(expected), "{case}");
    }
}

#[test]
fn options_fall_back_in_hadoops_order() {
    let golden = golden("config-rules");
    let mut config = MetricsConfig::new();
    items(&golden["never_consulted"]).iter().for_each(|key| config.set(text(key), ["never"]));
    assert_eq!(config.sink("t", "s").get("k"), None);
    for key in items(&golden["option_k_lookup_order"]).iter().rev().map(text) {
        config.set(key, [key]);
        assert_eq!(config.sink("t", "s").get("k"), Some(key));
    }
}

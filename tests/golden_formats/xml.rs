use std::fs;
use std::path::Path;

use metrics2::config::{ConfigError, Configuration};
use serde_json::{Map, Value, json};
use support::{golden, read_json, shared};

use crate::{items, ran_in_environment, text};

fn read(file: &Path) -> Result<Configuration, ConfigError> {
    let mut configuration = Configuration::new();
    configuration.add_file(file).map(|()| configuration)
}

fn assert_gives(configuration: &Configuration, expected: &Value, case: &str) {
    let value = |key| configuration.get(key).map_or(json!({"error": "IllegalStateException"}), Value::from);
    let values: Map<String, Value> = configuration.keys().map(|key| (key.to_owned(), value(key))).collect();
    assert_eq!(Value::Object(values), expected["values"], "{case}");

    let finals: Vec<&str> = expected["final"].as_array().unwrap().iter().map(text).collect();
    for key in configuration.keys().chain(finals.iter().copied()) {
        assert_eq!(configuration.is_final(key), finals.contains(&key), "{case}: {key}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn real_files_give_hadoops_values() {
    let names = fs::read_dir(shared("hadoop/configs")).unwrap().map(|entry| entry.unwrap().file_name());
    let names: Vec<String> =
        names.map(|name| name.into_string().unwrap()).filter(|it| it.ends_with(".xml")).collect();
    assert_eq!(names.len(), 11);
    for name in names {
        let configuration = read(&shared(&format!("hadoop/configs/{name}"))).unwrap();
        let expected = read_json(shared(&format!("hadoop/configs/{name}.expected.json")));
        assert_gives(&configuration, &expected, &name);
        if let Some(types) = expected.get("resource_types") {
            let ours = configuration.get_list("yarn.resource-types").unwrap();
            assert_eq!(json!(ours), types["getTrimmedStrings"], "{name}");
        }
    }
}

/// What we give for a case: Hadoop's result, with the differences of `docs/from-hadoop.md`. An error is given by
/// a part of its message.
fn our_outcome(case: &Value) -> Result<Value, &'static str> {
    let mut expected = case["out"].clone();
    match text(&case["case"]) {
        "missing include" => return Err("no fallback"),
        "unclosed element" => return Err("never closed"),
        "empty file" => return Err("no XML element"),
        "external entity" => return Err("external entity"),
        "file does not exist" => return Err("case.xml"),
        name if name.starts_with("include by URL") => return Err("only local files"),
        "blank line before the declaration" => expected = json!({"values": {}, "final": []}),
        "deprecated key" => expected["values"] = json!({"fs.default.name": "x"}),
        // `TRUE` is true.
        "later wins, final locks" => {
            expected["values"]["c"] = json!("1");
            expected["final"] = json!(["b", "c", "d"]);
        }
        _ => {}
    }
    Ok(expected)
}

#[test]
fn rules_hold() {
    let golden = golden("xml-rules");
    if ran_in_environment(&golden["given"]["env"], "xml::rules_hold") {
        return;
    }
    for case in items(&golden["cases"]) {
        let (name, folder) = (text(&case["case"]), tempfile::tempdir().unwrap());
        for (beside, contents) in golden["files_beside_it"].as_object().unwrap() {
            fs::write(folder.path().join(beside), text(contents)).unwrap();
        }
        let file = folder.path().join("case.xml");
        if let Some(xml) = case["xml"].as_str() {
            fs::write(&file, xml).unwrap();
        }
        match (read(&file), our_outcome(case)) {
            (Ok(configuration), Ok(expected)) => assert_gives(&configuration, &expected, name),
            (Err(error), Err(part)) => assert!(error.to_string().contains(part), "{name}: {error}"),
            (actual, expected) => panic!("{name}: got {actual:?}, expected {expected:?}"),
        }
    }
}

#[test]
fn typed_reads_agree() {
    for case in items(&golden("xml-rules")["typed_reads"]) {
        let mut configuration = Configuration::new();
        configuration.set("key", text(&case["value"]));
        assert_eq!(configuration.get_int("key").ok(), case["getInt"].as_i64().map(Some), "{case}");
        assert_eq!(json!(configuration.get_list("key").unwrap()), case["getTrimmedStrings"], "{case}");

        // Where Hadoop falls back on the caller's default, we give an error.
        let (flag, other) = (&case["getBoolean_default_false"], &case["getBoolean_default_true"]);
        assert_eq!(configuration.get_bool("key").ok(), (flag == other).then_some(flag.as_bool()), "{case}");
    }
}

use metrics2::sink::SinkOptions;
use metrics2::{
    MetricsRecord, MetricsRegistry, MetricsSystem, MutableCounterLong, MutableGaugeLong, MutableRate,
};
use serde_json::{Value, json};
use support::sinks::probe;
use support::{PATIENCE, golden};

use crate::{items, properties, text};

/// One batch of the sink `s`, or `None` if the configuration has a fault.
fn published(system: &MetricsSystem, lines: &str) -> Option<Vec<MetricsRecord>> {
    let (sink, batches) = probe();
    system.add_sink("s", sink, SinkOptions::new().with_period(PATIENCE)).unwrap();
    system.start(&properties(lines)).unwrap().is_empty().then(|| {
        system.publish_now();
        assert!(system.flush(PATIENCE));
        batches.try_iter().flatten().collect()
    })
}

/// Whether the filter passes each record.
fn verdicts(case: &Value, records: &[(&str, &Value)], verbs: &[&str]) -> Option<Value> {
    let system = MetricsSystem::new("t");
    for (number, (name, tags)) in records.iter().enumerate() {
        let record = MetricsRegistry::new(*name);
        record.set_tag("Number", number.to_string());
        tags.as_array().unwrap().iter().for_each(|tag| record.set_tag(text(&tag[0]), tag[1].as_str()));
        system.register(number.to_string(), record).unwrap();
    }
    let options =
        case["options"].as_object().unwrap().iter().filter(|(key, _)| verbs.contains(&key.as_str()));
    let mut lines: String =
        options.map(|(key, value)| format!("t.sink.s.record.filter.{key}={}\n", text(value))).collect();
    lines += &format!("*.record.filter.class={}Filter", text(&case["filter"]));
    let batch = published(&system, &lines)?;
    Some(
        (0..records.len())
            .map(|number| batch.iter().any(|it| it.tag("Number") == Some(&number.to_string())))
            .collect(),
    )
}

#[test]
fn filters_give_hadoops_verdicts() {
    let (golden, no_tags) = (golden("filters"), json!([]));
    for case in items(&golden["cases"]) {
        let mut expected = case.clone();
        // Every pattern of a list counts, and a comma within braces splits nothing.
        let pattern = case["options"]["include"].as_str().or(case["options"]["include.tags"].as_str());
        let [yes, no] = [true, false];
        match pattern {
            Some("{foo,bar}" | "foo,bar") => {
                expected = json!({"names": [yes, no, yes, no, no, no, no], "record_foo": ([yes; 7]), "record_bar": ([yes; 7])});
            }
            Some("fo{1,2}") => {
                (expected["names"][0], expected["record_foo"]) = (json!(yes), json!([yes; 7].to_vec()))
            }
            Some("Queue:root,Queue:other") => {
                (expected["record_foo"][1], expected["record_bar"][1]) = (json!(yes), json!(yes))
            }
            _ => {}
        }
        let all = ["include", "exclude", "include.tags", "exclude.tags"];
        if expected.get("init").is_some() {
            assert_eq!(verdicts(case, &[], &all), None, "{case}");
            continue;
        }
        let named: Vec<_> = items(&golden["names"]).iter().map(|name| (text(name), &no_tags)).collect();
        assert_eq!(verdicts(case, &named, &all[..2]).unwrap(), expected["names"], "{case}");
        for name in ["foo", "bar"] {
            let tagged: Vec<_> = items(&golden["tag_sets"]).iter().map(|tags| (name, tags)).collect();
            let expected = &mut expected[format!("record_{name}")];
            // Hadoop throws on an unset tag. It matches nothing, so the verdict is that for no tags.
            expected[6] = expected[0].clone();
            assert_eq!(&verdicts(case, &tagged, &all).unwrap(), expected, "{case}");
        }
    }
}

#[test]
fn filters_apply_where_hadoop_applies_them() {
    for case in items(&golden("config-rules")["filter_placement"]) {
        let system = MetricsSystem::new("t");
        let [a, b] = [("SrcA", "A", "c1"), ("SrcB", "B", "c2")].map(|(source, record, context)| {
            system
                .register(source, MetricsRegistry::new(record))
                .inspect(|it| it.set_context(context))
                .unwrap()
        });
        a.insert("N", MutableCounterLong::new()).unwrap();
        a.insert("R", MutableRate::new()).unwrap();
        b.insert("G", MutableGaugeLong::new()).unwrap();

        let lines = case["lines"].as_array().unwrap().iter().map(text).collect::<Vec<_>>().join("\n");
        let describe = |record: &MetricsRecord| match record.name() {
            "MetricsSystem" => "MetricsSystem".to_owned(),
            name => format!(
                "{name}[{}]",
                record.metrics().iter().map(|it| it.name()).collect::<Vec<_>>().join(", ")
            ),
        };
        let seen: Value = published(&system, &lines).unwrap().iter().map(describe).collect();
        let in_jmx = metrics2::jmx::encode(&system.snapshot()).contains("RNumOps");

        // Hadoop ignores these, for their wildcard or for the case of the source's name.
        let (no_rate, no_a) = (json!(["A[N]", "B[G]", "MetricsSystem"]), json!(["B[G]", "MetricsSystem"]));
        let expected = match lines.split('=').next().unwrap() {
            "*.sink.s.metric.filter.exclude" | "t.sink.*.metric.filter.exclude" => (no_rate, true),
            "*.source.filter.exclude" => (no_a, true),
            "t.source.SrcA.metric.filter.exclude" | "t.source.srca.metric.filter.exclude" => (no_rate, false),
            "t.source.*.metric.filter.exclude" => (no_rate, false),
            "t.source.srca.record.filter.exclude" => (no_a, false),
            _ => (case["sink_sees"].clone(), case["jmx_has_SrcA_RNumOps"] == true),
        };
        assert_eq!((seen, in_jmx), expected, "{lines}");
    }
}

#[test]
fn the_systems_own_source_is_hadoops() {
    let (golden, system) = (golden("system-source"), MetricsSystem::new("T"));
    system.register("A", MetricsRegistry::new("A")).unwrap();
    let record = published(&system, "").unwrap().pop().unwrap();
    assert!(system.snapshot().source(text(&golden["source"])).is_some());
    assert_eq!((record.name(), record.context()), (text(&golden["record"]), text(&golden["context"])));
    let ours = serde_json::to_value(record.metrics()).unwrap();
    assert_eq!(items(&ours).len(), items(&golden["metrics"]).len() + 1, "we add SourcePanics");
    for (ours, expected) in items(&ours).iter().zip(items(&golden["metrics"])) {
        assert_eq!(
            (&ours["name"], text(&ours["type"])),
            (&expected["name"], &*text(&expected["type"]).replace(':', "_"))
        );
        assert!(
            expected["value"].as_str().is_none_or(|value| value.parse::<i64>().unwrap() == ours["value"]),
            "{ours}"
        );
    }
}

use metrics2::testing::get_metrics;
use metrics2::{MetricsInfo, MetricsRegistry, MetricsSystem, MutableQuantiles, MutableRates, MutableStat};
use serde_json::Value;
use support::golden;

use crate::{items, text};

#[test]
fn metrics_emit_hadoops_names_and_types() {
    let golden = golden("naming");
    for case in items(&golden["direct"]).iter().filter(|case| case["in"].get("ops").is_none()) {
        let (given, registry) = (&case["in"], MetricsRegistry::new("Record"));
        let word = |key: &str, default| &*String::from(given[key].as_str().unwrap_or(default)).leak();
        let info = MetricsInfo::from(word("name", "Rates"))
            .with_sample_name(word("sampleName", "Ops"))
            .with_value_name(word("valueName", "Time"));
        match text(&given["kind"]) {
            "stat" | "rate" => drop(registry.insert(info, MutableStat::new())),
            "stat_extended" | "rate_extended" => drop(registry.insert(info.extended(), MutableStat::new())),
            "quantiles" => drop(registry.insert(info, MutableQuantiles::new())),
            "inverse_quantiles" => drop(registry.insert(info.inverse(), MutableQuantiles::new())),
            _ => {
                let rates =
                    registry.insert(info, MutableRates::new().with_prefix(text(&given["prefix"]))).unwrap();
                items(&given["init_methods"]).iter().for_each(|name| drop(rates.get_or_create(text(name))));
            }
        }
        let describe = |metrics: &Value| -> Vec<String> {
            items(metrics)
                .iter()
                .map(|it| format!("{} {}", it["name"], text(&it["type"]).replace(':', "_")))
                .collect()
        };
        assert_eq!(
            describe(&serde_json::to_value(get_metrics(&registry)[0].metrics()).unwrap()),
            describe(&case["out"])
        );
    }
}

/// Each of Hadoop's snapshots ends the interval, as our publish does.
#[test]
fn extended_stats_give_hadoops_values() {
    let golden = golden("values");
    let sequences: Vec<&Value> =
        items(&golden["sequences"]).iter().filter(|it| it["kind"] == "stat_extended").collect();
    assert_eq!(sequences.len(), 5);
    for sequence in sequences {
        let system = MetricsSystem::new("Test");
        let registry = system.register("Source", MetricsRegistry::new("Record")).unwrap();
        let stat = registry.insert(MetricsInfo::from("S").extended(), MutableStat::new()).unwrap();
        let mut greatest = 0.0;
        for step in items(&sequence["steps"]) {
            let words: Vec<&str> = text(&step["op"]).split(' ').collect();
            let numbers: Vec<f64> = words[1..].iter().map(|word| word.parse().unwrap()).collect();
            match words[0] {
                "add" => {
                    greatest = numbers.iter().copied().fold(f64::MIN, f64::max).min(0.0);
                    numbers.iter().for_each(|&sample| stat.add(sample));
                }
                "add_many" => stat.add_many(numbers[0] as u64, numbers[1]),
                "reset_min_max" => stat.reset_min_max(),
                _ => {
                    let snapshot = system.publish_now();
                    for (name, hadoops) in step["out"].as_object().unwrap() {
                        // Hadoop starts its minimum and maximum from these two.
                        let expected = match text(hadoops) {
                            "3.4028234663852886E38" => 0.0,
                            "1.401298464324817E-45" => greatest,
                            number => number.parse().unwrap(),
                        };
                        let ours = snapshot.records()[0].metric(name).unwrap().as_f64().unwrap();
                        assert!(
                            (ours - expected).abs() <= 1e-14 * expected.abs(),
                            "{name} is {ours} in {step}"
                        );
                    }
                }
            }
        }
    }
}

//! The records that Hadoop was given.

use std::time::Duration;

use metrics2::{ManualClock, MetricValue, MetricsCollector, MetricsRecord, MetricsSource, MetricsSystem};
use serde_json::Value;
use support::golden;

use crate::text;

pub struct Records(Vec<Value>);

impl Records {
    pub fn numbered(numbers: impl IntoIterator<Item = usize>) -> Self {
        let all = golden("records");
        Self(numbers.into_iter().map(|number| all["records"][number].clone()).collect())
    }
}

/// One record, with its own time. The system adds `Hostname` to a record that lacks it.
pub fn timed(number: usize) -> MetricsRecord {
    let (source, clock) = (Records::numbered([number]), ManualClock::new());
    clock.advance(Duration::from_millis(source.0[0]["timestamp_ms"].as_u64().unwrap()));
    let system = MetricsSystem::with_clock("Test", clock);
    system.set_hostname("node1.example.com");
    system.register("Source", source).unwrap();
    system.snapshot().records()[0].clone()
}

impl MetricsSource for Records {
    fn get_metrics(&self, collector: &mut MetricsCollector, _all: bool) {
        for given in &self.0 {
            let mut record = collector.add_record(text(&given["name"]));
            for tag in given["tags"].as_array().unwrap() {
                record.tag(text(&tag[0]), tag[1].as_str());
            }
            for metric in given["metrics"].as_array().unwrap() {
                let number = text(&metric["value"]);
                let value = match text(&metric["type"]) {
                    "counter:int" => MetricValue::CounterInt(number.parse().unwrap()),
                    "counter:long" => MetricValue::CounterLong(number.parse().unwrap()),
                    "gauge:int" => MetricValue::GaugeInt(number.parse().unwrap()),
                    "gauge:long" => MetricValue::GaugeLong(number.parse().unwrap()),
                    "gauge:float" => MetricValue::GaugeFloat(number.parse().unwrap()),
                    "gauge:double" => MetricValue::GaugeDouble(number.parse().unwrap()),
                    other => panic!("unknown type {other}"),
                };
                record.value((text(&metric["name"]), text(&metric["description"])), value);
            }
        }
    }
}

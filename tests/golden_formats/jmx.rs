use metrics2::{MetricsSystem, jmx};
use support::golden;

use crate::records::Records;
use crate::{items, text};

#[test]
fn every_request_is_answered_byte_for_byte() {
    let golden = golden("jmx");
    let system = MetricsSystem::new("Demo");
    system.set_hostname("node1.example.com");
    // Hadoop lists beans in hash order, and we in the order of registration.
    for source in [1, 0, 2].map(|index| &golden["sources"][index]) {
        let numbers = items(&source["records"]).iter().map(|number| number.as_u64().unwrap() as usize);
        system.register(text(&source["source"]), Records::numbered(numbers)).unwrap();
    }
    let snapshot = system.snapshot();

    for request in items(&golden["requests"]) {
        let params = &request["params"];
        let answer = match params["get"].as_str() {
            Some(get) => jmx::get(&snapshot, get),
            None => jmx::query(&snapshot, text(&params["qry"])),
        };
        // Ours is valid JSON, and a system gives `Odd` the `Hostname` that Hadoop's test rig left off.
        let expected = text(&request["body"])
            .replace("\"Nan\" : NaN", "\"tag.Hostname\" : \"node1.example.com\",\n    \"Nan\" : \"NaN\"")
            .replace(": Infinity", ": \"Infinity\"");
        assert_eq!(answer.body(), expected, "{params}");
        assert_eq!(answer.status(), request["status"], "{params}");
        assert_eq!(jmx::CONTENT_TYPE, request["headers"]["Content-Type"]);
    }
}

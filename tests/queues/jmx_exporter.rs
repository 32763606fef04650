//! A tree under jmx_exporter's names, and the bean `RMInfo`.

use allocation_counter::measure;
use metrics2::http::JmxExporter;
use metrics2::http::{Handler, Request};
use queue_metrics::{HaState, RMInfo};
use serde_json::{Value, json};

use crate::{Rig, small};

#[test]
fn a_scrape_takes_a_few_bytes_a_series_and_finds_no_groups_for_each() {
    let rig = Rig::new();
    for user in 0..1000 {
        rig.queue(&format!("root.d{}.q{}", user % 4, user % 40))
            .allocate_resources(&format!("u{user}"), &small(1));
    }
    let rule = r"rules: [{pattern: 'name=(\w+), (.*)><>(\w+)', name: $1_$3, labels: {keys: $2}, attrNameSnakeCase: true}]";
    let [(by_default, lines), (by_rule, _)] = ["", rule].map(|yaml| {
        let handler = Handler::new(&rig.system).with_jmx_exporter(JmxExporter::from_yaml(yaml).unwrap());
        let mut lines = 0;
        let used = measure(|| {
            for piece in handler.stream(&Request::get("/jmx/metrics").body(()).unwrap()).into_body() {
                lines += piece.unwrap().iter().filter(|&&byte| byte == b'\n').count() as u64;
            }
        });
        assert!(lines > 200_000 && used.bytes_max <= 32 * lines, "{used:?} for {lines} lines");
        (used.count_total, lines)
    });
    // Each search for groups allocates.
    assert!(by_rule < by_default + lines / 4, "{by_rule} and {by_default} allocations for {lines} lines");
}

#[test]
fn rm_info_follows_a_failover() {
    let rig = Rig::new();
    let bean = || {
        let request = Request::get("/jmx?qry=Hadoop:service=ResourceManager,name=RMInfo").body(()).unwrap();
        serde_json::from_slice::<Value>(Handler::new(&rig.system).handle(&request).body()).unwrap()["beans"]
            .take()
    };
    let info = RMInfo::register(&rig.system, "rm1:8032");
    assert_eq!(
        bean(),
        json!([{
            "name": "Hadoop:service=ResourceManager,name=RMInfo",
            "modelerType": "RMInfo",
            "State": "active",
            "HostAndPort": "rm1:8032",
            "SecurityEnabled": false,
        }])
    );
    info.set_state(HaState::Standby);
    assert_eq!(bean()[0]["State"], "standby");
}

//! Beans that are not sources.

use metrics2::http::{Handler, JmxExporter, Request};
use metrics2::{Error, MetricsSystem};
use serde_json::{Value, json};
use support::eventually;

use crate::Rpc;

fn get(system: &MetricsSystem, path: &str) -> (u16, String) {
    let handler = Handler::new(system).with_jmx_exporter(JmxExporter::new());
    let response = handler.handle(&Request::get(path).body(()).unwrap());
    (response.status().as_u16(), String::from_utf8(response.into_body()).unwrap())
}

fn beans(system: &MetricsSystem, query: &str) -> Value {
    serde_json::from_str::<Value>(&get(system, &format!("/jmx?{query}")).1).unwrap()["beans"].take()
}

#[test]
fn a_bean_follows_the_sources_in_jmx_and_leaves_prom_as_it_was() {
    let system = MetricsSystem::new("S");
    system.register("Rpc", Rpc::default()).unwrap();
    let before = get(&system, "/prom");
    system.set_bean("d:type=Cache", |bean| _ = bean.number("Replaced", 1)).unwrap();
    system.set_bean("d:type=Broken", |_| panic!("a bug")).unwrap();
    system
        .set_bean("d:type=Cache", |bean| {
            bean.number("Size", 1).text("Owner", "a\"b").flag("Warm", true).number("Size", 2.5);
        })
        .unwrap();

    let cache =
        json!({"name": "d:type=Cache", "modelerType": "Cache", "Owner": "a\"b", "Warm": true, "Size": 2.5});
    let all = beans(&system, "");
    assert_eq!((&all[0]["modelerType"], &all[1], &all[2]), (&json!("Rpc"), &cache, &Value::Null));
    assert_eq!(beans(&system, "qry=d:*"), json!([cache]));
    assert_eq!(beans(&system, "qry=Hadoop:*").as_array().unwrap().len(), 1);
    assert_eq!(beans(&system, "get=d:type=Cache::Warm")[0]["Warm"], true);
    assert_eq!(get(&system, "/jmx?get=d:type=Cache::Replaced").0, 404);
    let text = get(&system, "/jmx/metrics").1;
    assert!(text.contains("\nd_Cache_Warm 1\n") && text.ends_with("\nd_Cache_Size 2.5\n"), "{text}");
    assert_eq!(get(&system, "/prom"), before);
}

#[test]
fn a_bean_needs_a_name_that_is_no_pattern() {
    for name in ["Cache", "d:type=*", "*:type=Cache", "d:type=a,*", "d:"] {
        let refusal = MetricsSystem::new("S").set_bean(name, |_| {});
        assert!(matches!(refusal, Err(Error::InvalidBeanName(_))), "{name}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_platforms_beans_have_the_machines_figures_and_none_of_a_jvm() {
    let system = MetricsSystem::new("S");
    system.register_platform_beans();
    system.set_hostname("rm1");
    let machine = eventually("a second of load", || {
        let bean = beans(&system, "qry=java.lang:type=OperatingSystem")[0].take();
        bean.get("ProcessCpuLoad").is_some().then_some(bean)
    });
    for load in ["ProcessCpuLoad", "SystemCpuLoad"] {
        assert!((0.0..=1.0).contains(&machine[load].as_f64().unwrap()), "{machine}");
    }
    assert!(machine["SystemLoadAverage"].is_f64());
    assert_eq!(machine["AvailableProcessors"], std::thread::available_parallelism().unwrap().get());
    let memory = std::fs::read_to_string("/proc/meminfo").unwrap();
    for (attribute, key) in [("TotalPhysicalMemorySize", "MemTotal:"), ("TotalSwapSpaceSize", "SwapTotal:")] {
        let kibibytes = memory.split_whitespace().skip_while(|&word| word != key).nth(1).unwrap();
        assert_eq!(machine[attribute], kibibytes.parse::<u64>().unwrap() * 1024);
    }
    assert!(beans(&system, "get=java.lang:type=Runtime::Uptime")[0]["Uptime"].as_u64().unwrap() >= 1000);
    assert_eq!(
        beans(&system, "qry=Hadoop:*"),
        json!([{"name": "Hadoop:service=S,name=JvmMetrics", "modelerType": "JvmMetrics", "tag.Hostname": "rm1"}])
    );
}

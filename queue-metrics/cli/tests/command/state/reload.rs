//! SIGHUP

use super::*;

fn queues(shares: &[(&str, u32)]) -> String {
    let property = |key: &str, value: &str| {
        format!(r#"<property name="yarn.scheduler.capacity.root.{key}" value="{value}"/>"#)
    };
    let names: Vec<&str> = shares.iter().map(|(name, _)| *name).collect();
    let shares: String =
        shares.iter().map(|(name, it)| property(&format!("{name}.capacity"), &it.to_string())).collect();
    format!("<configuration>{}{shares}</configuration>", property("queues", &names.join(",")))
}

fn file_sink(name: &str) -> String {
    format!("*.period=3600\nresourcemanager.sink.f.class=FileSink\nresourcemanager.sink.f.filename={name}\n")
}

fn start() -> (Host, Serving) {
    let host = Host::new();
    host.write("queues.xml", &queues(&[("a", 100)]));
    host.write("sinks", &file_sink("first"));
    host.write("exporter", "lowercaseOutputName: false");
    let node = json!({"op": "set_node", "node": "n", "resource": {"memory-mb": 8192, "vcores": 10}});
    let app = json!({"op": "set_app", "app": "x", "queue": "root.a", "user": "ann", "state": "running"});
    host.append("log", &format!("{node}\n{app}\n{}", dated(3)));
    let serving = host.serve("--follow log --conf queues.xml --metrics-config sinks --jmx-exporter exporter");
    (host, serving)
}

fn change_all(host: &Host) {
    host.write("queues.xml", &queues(&[("a", 25), ("b", 75)]));
    host.write("sinks", &file_sink("second"));
    host.write("exporter", "lowercaseOutputName: true");
}

/// The last message is returned.
fn reload(serving: &mut Serving) -> String {
    serving.raise("HUP");
    let mut messages = std::iter::repeat_with(|| serving.next_message());
    messages
        .find(|message| message.contains("configuration has been") || message.contains("configuration stays"))
        .unwrap()
}

/// What each of the three files decides, and whether the last reload has failed.
fn settings(host: &Host, serving: &Serving) -> (Option<i64>, bool, bool, Option<i64>) {
    let batches = || fs::read_to_string(host.path("first")).unwrap().matches("yarn.EventLog").count();
    let (before, events) = (batches(), serving.figure("EventLog", "Events").unwrap());
    let size = || host.path("second").metadata().map_or(0, |file| file.len());
    let second = size();
    let feeds_first = support::eventually("a batch", || {
        host.append("log", "{\"op\":\"snapshot\"}\n");
        (serving.figure("EventLog", "Events") > Some(events)).then_some(())?;
        if batches() > before + 1 { Some(true) } else { (size() > second).then_some(false) }
    });
    (
        serving.figure("QueueMetrics,q0=root,q1=a", "GuaranteedMB"),
        feeds_first,
        serving.get("/jmx/metrics").contains("\nHadoop_"),
        serving.figure("EventLog", "ReloadFailed"),
    )
}

#[test]
fn all_three_files_are_read_again_and_apps_and_counters_stay() {
    let (host, mut serving) = start();
    assert_eq!(settings(&host, &serving), (Some(8192), true, true, Some(0)));
    change_all(&host);
    assert!(reload(&mut serving).ends_with("has been read again"));
    assert_eq!(settings(&host, &serving), (Some(2048), false, false, Some(0)));
    assert_eq!((counted(&serving), serving.figure(ROOT, "AppsRunning")), ((3, 0), Some(1)));
}

#[test]
fn one_file_that_cannot_be_used_leaves_all_the_old_settings_until_it_is_mended() {
    let fair = r#"<configuration><property name="yarn.resourcemanager.scheduler.class" value="FairScheduler"/></configuration>"#;
    for (name, text) in [
        ("queues.xml", "<configuration>"),
        ("queues.xml", &queues(&[("a", 25), ("b", 25)])),
        ("queues.xml", fair),
        ("sinks", "resourcemanager.sink.f.class=None"),
        ("exporter", "rules: 7"),
    ] {
        let (host, mut serving) = start();
        change_all(&host);
        host.write(name, text);
        assert!(reload(&mut serving).contains("the old configuration stays: "), "{text}");
        assert_eq!(settings(&host, &serving), (Some(8192), true, true, Some(1)), "{text}");
        assert!(serving.get("/cluster").contains("The old configuration is still in use"));

        change_all(&host);
        reload(&mut serving);
        assert_eq!(settings(&host, &serving), (Some(2048), false, false, Some(0)), "{text}");
    }
}

#[test]
fn a_change_that_needs_a_restart_is_pointed_out() {
    let (host, mut serving) = start();
    let types = r#"<property name="yarn.resource-types" value="gpu"/></configuration>"#;
    host.write("queues.xml", &queues(&[("a", 100)]).replace("</configuration>", types));
    serving.raise("HUP");
    assert!(
        serving
            .next_message()
            .contains("yarn.resource-types has changed, which takes effect at the next start")
    );
}

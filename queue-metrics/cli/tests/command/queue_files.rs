//! The queue files of `--conf`.

use support::as_people_save;

use crate::replay::run;

const NODE: &str = r#"{"op":"set_node","node":"n1","resource":{"memory-mb":8192,"vcores":8}}"#;
const FAIR: &str =
    "<allocations>\n<queue name='f'><minResources>1024 mb, 3 vcores</minResources></queue></allocations>";
const CLASS: &str = "yarn.resourcemanager.scheduler.class";
const FAIR_GUARANTEE: &str = r#"{queue="root.f",resource="vcore",state="guaranteed"} 3000"#;

fn site(settings: &[(&str, &str)]) -> String {
    let properties = settings.iter().map(|(key, value)| format!("<property name='{key}' value='{value}'/>"));
    format!("<configuration>{}</configuration>", properties.collect::<String>())
}

fn capacity(percent: &str) -> String {
    site(&[
        ("yarn.scheduler.capacity.root.queues", "c"),
        ("yarn.scheduler.capacity.root.c.capacity", percent),
    ])
}

/// The output and the messages of a run that succeeds.
fn replay(conf: &str, files: &[(&str, &[u8])]) -> (String, String) {
    let files = [&[("log", NODE.as_bytes())], files].concat();
    let (status, output, messages) = run(&format!("replay --format yunikorn {conf}"), &files);
    assert_eq!(status, 0, "{messages}");
    (output, messages)
}

#[test]
fn the_schedulers_class_decides_which_file_counts_and_the_other_gets_a_warning() {
    let capacity = capacity("100");
    let by_capacity = r#"{queue="root.c",resource="vcore",state="guaranteed"} 8000"#;
    for conf in ["--conf .", "--conf fair-scheduler.xml --conf capacity-scheduler.xml --conf yarn-site.xml"] {
        for (class, made, ignored) in [
            ("CapacityScheduler", [true, false], &["FairScheduler"][..]),
            ("FairScheduler", [false, true], &["CapacityScheduler"]),
            ("FifoScheduler", [false, false], &["CapacityScheduler", "FairScheduler"]),
        ] {
            let site = site(&[(CLASS, class)]);
            let files = [
                ("yarn-site.xml", &*site),
                ("capacity-scheduler.xml", &capacity),
                ("fair-scheduler.xml", FAIR),
            ];
            let (output, messages) = replay(conf, &files.map(|(name, text)| (name, text.as_bytes())));
            assert_eq!([by_capacity, FAIR_GUARANTEE].map(|series| output.contains(series)), made, "{output}");
            let advice = format!("set {CLASS} to ");
            let advised: Vec<_> = messages.lines().map(|line| line.split_once(&advice).unwrap().1).collect();
            assert_eq!(advised, ignored);
        }
    }
}

#[test]
fn a_fair_file_may_have_any_name_and_be_saved_in_any_way() {
    let site = site(&[(CLASS, "FairScheduler"), ("yarn.scheduler.fair.allocation.file", "pools")]);
    for (way, saved) in as_people_save(FAIR) {
        for (conf, name) in [("--conf other --conf yarn-site.xml", "other"), ("--conf .", "pools")] {
            let (output, messages) = replay(conf, &[("yarn-site.xml", site.as_bytes()), (name, &saved)]);
            assert!(output.contains(FAIR_GUARANTEE) && messages.is_empty(), "{way}: {messages}");
        }
    }
}

#[test]
fn a_queue_file_that_cannot_be_used_is_an_error_with_its_name_key_and_cause() {
    let fair_site = site(&[(CLASS, "FairScheduler")]);
    let elsewhere = site(&[(CLASS, "FairScheduler"), ("yarn.scheduler.fair.allocation.file", "pools")]);
    for (site, name, text, message) in [
        (
            &site(&[]),
            "capacity-scheduler.xml",
            capacity("lots"),
            ":1: yarn.scheduler.capacity.root.c.capacity: expected",
        ),
        (
            &fair_site,
            "fair-scheduler.xml",
            FAIR.replace("1024 mb", "much"),
            ":2: root.f.minResources: expected",
        ),
        (&fair_site, "yarn-site.xml", elsewhere, ":1: yarn.scheduler.fair.allocation.file: pools: "),
    ] {
        let files = [("log", NODE), ("yarn-site.xml", site), (name, &text)];
        let (status, output, messages) =
            run("replay --conf .", &files.map(|(name, text)| (name, text.as_bytes())));
        assert_eq!((status, &*output), (1, ""), "{messages}");
        assert!(messages.contains(&format!("{name}{message}")), "{messages}");
    }
}

#[test]
fn what_yarn_passes_over_gets_a_warning_with_its_key() {
    let fair_site = site(&[(CLASS, "FairScheduler")]);
    for (setting, warning) in [
        ("<minResources>10%</minResources>", "root.f.minResources: a minimum in percent counts as 0"),
        ("<schedulingPolicy>drf</schedulingPolicy>", "root.f.schedulingPolicy: the queue is left out"),
        ("<Weight>3</Weight>", "root.f: `<Weight>` is ignored as in YARN; write `<weight>`"),
    ] {
        let fair = format!("<allocations><queue name='f'>{setting}</queue></allocations>");
        let files = [("site", fair_site.as_bytes()), ("fair", fair.as_bytes())];
        let (_, messages) = replay("--conf site --conf fair", &files);
        assert!(messages.contains(&format!("fair:1: {warning}")), "{messages}");
    }
    let maximum = site(&[("yarn.scheduler.capacity.root.c.maximum-capacity", "[memory=1024]")]);
    let capacity = capacity("100");
    let (_, messages) = replay("--conf a --conf b", &[("a", capacity.as_bytes()), ("b", maximum.as_bytes())]);
    assert!(messages.contains("b:1: yarn.scheduler.capacity.root.c.maximum-capacity: ignored"), "{messages}");
}

#[test]
fn a_fair_file_gets_at_most_a_hundred_warnings_about_spelling() {
    let fair_site = site(&[(CLASS, "FairScheduler")]);
    let fair = format!("<allocations><queue name='f'>{}</queue></allocations>", "<Weight/>".repeat(200));
    let files = [("site", fair_site.as_bytes()), ("fair", fair.as_bytes())];
    assert_eq!(replay("--conf site --conf fair", &files).1.matches("write `<weight>`").count(), 100);
}

#[test]
fn a_switch_that_is_neither_true_nor_false_is_its_default_with_a_warning() {
    for (key, default) in [
        ("legacy-queue-mode.enabled", true),
        ("user-metrics.enable", false),
        ("root.allow-zero-capacity-sum", false),
        ("root.c.auto-create-child-queue.enabled", false),
    ] {
        let (capacity, switch) =
            (capacity("100"), site(&[(&format!("yarn.scheduler.capacity.{key}"), "yes")]));
        let (_, messages) =
            replay("--conf a --conf b", &[("a", capacity.as_bytes()), ("b", switch.as_bytes())]);
        let warning =
            format!("{key}: expected true or false, found \"yes\"; as in YARN, it counts as {default}");
        assert!(messages.contains(&warning), "{messages}");
    }
}

#[test]
fn a_named_fair_file_may_be_in_latin_1() {
    let fair = [b"<?xml version='1.0' encoding='ISO-8859-1'?><!-- \xc9quipe -->", FAIR.as_bytes()].concat();
    let site = site(&[(CLASS, "FairScheduler")]);
    let (output, messages) = replay("--conf site --conf fair", &[("site", site.as_bytes()), ("fair", &fair)]);
    assert!(output.contains(FAIR_GUARANTEE) && messages.is_empty(), "{messages}");
}

#[cfg(unix)]
#[test]
fn a_fair_file_may_come_through_a_pipe() {
    use std::io::Write;

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("site"), site(&[(CLASS, "FairScheduler")])).unwrap();
    std::fs::write(folder.path().join("log"), NODE).unwrap();
    let (pipe, mut writer) = std::io::pipe().unwrap();
    writer.write_all(FAIR.as_bytes()).unwrap();
    drop(writer);
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_queue-metrics"));
    command.args("replay --format yunikorn --conf site --conf /dev/stdin log".split(' '));
    let output = command.current_dir(&folder).stdin(pipe).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(FAIR_GUARANTEE), "{output:?}");
}

#[test]
fn a_root_that_makes_its_queues_on_demand_needs_no_list() {
    let site = site(&[("yarn.scheduler.capacity.root.auto-queue-creation-v2.enabled", "true")]);
    let (output, messages) = replay("--conf .", &[("capacity-scheduler.xml", site.as_bytes())]);
    let guarantee = r#"{queue="root",resource="vcore",state="guaranteed"} 8000"#;
    assert!(output.contains(guarantee) && messages.is_empty(), "{messages}");
}

#[test]
fn a_configuration_without_queues_has_none_and_no_warning() {
    let site = site(&[("yarn.scheduler.capacity.user-metrics.enable", "true")]);
    let (output, messages) = replay("--conf .", &[("capacity-scheduler.xml", site.as_bytes())]);
    assert_eq!((output.contains("yunikorn_queue"), messages.as_str()), (false, ""));
}

#[test]
fn a_queues_key_without_roots_list_gets_a_warning() {
    let misspelled = capacity("100").replace("root.queues", "root.queue");
    let (output, messages) = replay("--conf queues", &[("queues", misspelled.as_bytes())]);
    let warning =
        "root.c.capacity is ignored, because no queues are listed in yarn.scheduler.capacity.root.queues";
    assert!(!output.contains("root.c") && messages.contains(warning), "{messages}");
}

#[test]
fn a_log_that_removes_a_parent_of_the_file_goes_on_with_a_warning() {
    let log = br#"{"op":"set_resource","queue":"root","kind":"preempting","resource":{"vcores":1}}
        {"op":"remove_queue","queue":"root"}"#;
    let capacity = capacity("100");
    let files = [("log", &log[..]), ("capacity-scheduler.xml", capacity.as_bytes())];
    let (status, output, messages) = run("replay --format yunikorn --conf capacity-scheduler.xml", &files);
    assert_eq!((status, messages.contains("warning: the queue `root` stays")), (0, true), "{messages}");
    assert!(output.contains(r#"{queue="root",resource="vcore",state="preempting"} 0"#), "{output}");
}

#[test]
fn a_folders_capacity_file_that_a_later_choice_of_scheduler_comes_too_late_for_gets_a_warning() {
    let (fair, later, capacity) =
        (site(&[(CLASS, "FairScheduler")]), site(&[(CLASS, "CapacityScheduler")]), capacity("100"));
    let files = [("yarn-site.xml", &fair), ("later.xml", &later), ("capacity-scheduler.xml", &capacity)];
    let files = files.map(|(name, text)| (name, text.as_bytes()));
    assert!(replay("--conf . --conf later.xml", &files).1.contains("capacity-scheduler.xml was not read"));
    let (output, messages) = replay("--conf . --conf later.xml --conf capacity-scheduler.xml", &files);
    assert_eq!((output.contains("root.c"), &*messages), (true, ""));
}

#[test]
fn types_of_the_site_file_count_towards_the_limit_on_the_queue_files_size() {
    let list =
        |prefix: &str, count| (0..count).map(|it| format!("{prefix}{it}")).collect::<Vec<_>>().join(",");
    let key = |queue: &str, rest: &str| format!("yarn.scheduler.capacity.root{queue}.{rest}");
    let mut settings = vec![(key("", "queues"), list("p", 200))];
    for parent in (0..200).map(|number| format!(".p{number}")) {
        settings
            .extend([(key(&parent, "queues"), list("q", 99)), (key(&parent, "capacity"), "1w".to_owned())]);
        settings.extend((0..99).map(|leaf| (key(&format!("{parent}.q{leaf}"), "capacity"), "1w".to_owned())));
    }
    let queues = site(&settings.iter().map(|(key, value)| (&**key, &**value)).collect::<Vec<_>>());
    let types = site(&[("yarn.resource-types", &list("t", 256))]);
    let files = [("log", NODE), ("yarn-site.xml", &*types), ("capacity-scheduler.xml", &*queues)];
    let (status, _, messages) = run("replay --conf .", &files.map(|(name, text)| (name, text.as_bytes())));
    assert!(
        status == 1 && messages.contains("resource types (20001, 1 and 258) come to more than"),
        "{messages}"
    );
}

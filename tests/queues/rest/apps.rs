use std::time::Duration;

use queue_metrics::{App, Containers, FinalState, GB, Resource, TrackedApp};
use serde_json::json;

use super::{assert_has, get, text};
use crate::definitions::{QUARTERS, capacity_file, defined};
use crate::queue_file_rules::{DOMINANT, HALVES, cluster};
use crate::{Rig, small};

#[test]
fn an_app_shows_what_it_holds_and_what_it_has_used_and_lost() {
    let rig = defined(capacity_file(QUARTERS));
    let _node = rig.node("n1", "", 16);
    let mut app = rig.queue("root.a").track(App::new("a/1", "ann").with_tags(["X", "y"]).with_priority(3));
    rig.pass(1);
    app.run_attempt();
    app.set_progress(0.25);
    let (_kept, taken) = (app.allocate(&small(2)), app.allocate(&small(1)));
    rig.pass(10);
    taken.preempt(Duration::from_secs(10));

    let running = get(&rig, "/apps/a%2F1")["app"].clone();
    let started = running["startedTime"].as_i64().unwrap();
    let expected = json!({
        "id": "a/1", "user": "ann", "name": "N/A", "queue": "root.a", "state": "RUNNING", "finalStatus": "UNDEFINED",
        "progress": 25.0, "applicationType": "YARN", "applicationTags": "x,y", "priority": 3, "trackingUrl": null,
        "launchTime": started + 1000, "finishedTime": 0, "elapsedTime": 11_000,
        "allocatedMB": 2 * GB, "allocatedVCores": 2, "runningContainers": 2, "memorySeconds": 30 * GB,
        "vcoreSeconds": 30, "queueUsagePercentage": 50.0, "clusterUsagePercentage": 12.5,
        "preemptedResourceMB": GB, "numNonAMContainerPreempted": 1, "preemptedVcoreSeconds": 10,
    });
    assert_has(&running, expected);
    assert_eq!(get(&rig, "/apps")["apps"]["app"], json!([running]));
    let parts =
        ["state", "queue", "priority"].map(|part| text(&rig, &format!("/apps/a%2F1/{part}"), "json").1);
    assert_eq!(parts, [r#"{"state":"RUNNING"}"#, r#"{"queue":"root.a"}"#, r#"{"priority":3}"#]);
    assert!(
        text(&rig, "/apps/a%2F1/state", "xml").1.ends_with("?><appstate><state>RUNNING</state></appstate>")
    );
    assert_eq!(text(&rig, "/apps/a%2F1/appattempts", "json").0, 404);

    app.finish(FinalState::Completed);
    rig.pass(60);
    let ended = json!({
        "state": "FINISHED", "finalStatus": "SUCCEEDED", "allocatedMB": -1, "runningContainers": -1,
        "elapsedTime": 11_000, "finishedTime": started + 11_000, "vcoreSeconds": 30,
    });
    assert_has(&get(&rig, "/apps/a%2F1")["app"], ended);
}

#[test]
fn an_app_is_measured_against_what_root_has_if_nothing_else_says_how_large_the_cluster_is() {
    let rig = defined(capacity_file(QUARTERS));
    let app = rig.queue("root.a").track(App::new("app", "ann"));
    let _held = app.allocate(&small(2));
    rig.queue("root").set_available_resources(&crate::size(14));
    for app in [&get(&rig, "/apps/app")["app"], &get(&rig, "/apps")["apps"]["app"][0]] {
        assert_has(app, json!({"clusterUsagePercentage": 12.5, "queueUsagePercentage": 50.0}));
    }
}

/// Submitted a second apart. `1` and `2` have ended.
fn four_apps(rig: &Rig) -> [TrackedApp; 2] {
    let track = |path, app| {
        rig.pass(1);
        rig.queue(path).track(app)
    };
    track("root.a.x", App::new("1", "ann").with_app_type("Spark")).finish(FinalState::Failed);
    track("root.b", App::new("2", "bob")).finish(FinalState::Completed);
    let mut running = track("root.a.x", App::new("3", "ann").with_name("word count").with_tags(["Night"]));
    running.run_attempt();
    [running, track("root.b", App::new("4", "ann").with_app_type("SPARK"))]
}

#[test]
fn filters_combine_and_the_limit_keeps_the_newest() {
    let rig = Rig::new();
    let _live = four_apps(&rig);
    let second = get(&rig, "/apps/2")["app"]["startedTime"].clone();
    for (query, ids) in [
        ("doAs=x&user=&deSelects=timeouts", "4321"),
        ("states=running%2CFailed&states=new", "31"),
        ("state=submitted", "4"),
        ("finalStatus=SUCCEEDED&limit=1", "2"),
        ("user=ann&limit=2", "43"),
        ("name=word+count", "3"),
        ("applicationTypes=spark,mr", "41"),
        ("applicationTags=NIGHT", "3"),
        ("queue=root.a", "3"),
        ("queue=x", "31"),
        ("queue=none", ""),
        (&format!("startedTimeBegin={second}"), "432"),
        (&format!("startedTimeEnd={second}"), "21"),
        (&format!("finishedTimeBegin={second}"), "2"),
        ("finishedTimeEnd=0", "43"),
    ] {
        let apps = get(&rig, &format!("/apps?{query}"))["apps"]["app"].clone();
        let found: String = apps.as_array().unwrap().iter().map(|app| app["id"].as_str().unwrap()).collect();
        assert_eq!(found, ids, "{query}");
    }
}

#[test]
fn statistics_count_each_state_that_is_asked_for() {
    let rig = Rig::new();
    let _live = four_apps(&rig);
    let all = get(&rig, "/appstatistics")["appStatInfo"]["statItem"].clone();
    let counts: Vec<_> = all.as_array().unwrap().iter().map(|item| item["count"].clone()).collect();
    assert_eq!(counts, [0, 0, 1, 0, 1, 1, 1, 0]);
    assert_eq!(
        get(&rig, "/appstatistics?states=running,failed&applicationTypes=Spark")["appStatInfo"]["statItem"],
        json!([{"state": "RUNNING", "type": "spark", "count": 0}, {"state": "FAILED", "type": "spark", "count": 1}])
    );
}

#[test]
fn a_users_text_stays_text() {
    let (rig, awkward) = (Rig::new(), "</name>&amp;\"\\\r\n]]>%20é😀");
    let app = rig.queue("root").track(App::new("app", awkward).with_name(awkward));
    assert_has(&get(&rig, "/apps")["apps"]["app"][0], json!({"user": awkward, "name": awkward}));
    app.set_diagnostics("a\0b");
    assert!(text(&rig, "/apps", "xml").1.contains("<diagnostics>a\u{fffd}b</diagnostics>"));
}

#[test]
fn an_apps_percentages_follow_the_calculator_in_one_partition() {
    for (more, held, expected) in [
        (DOMINANT, Resource::new(10 * GB, 40), [80.0, 40.0]),
        ("root.a.accessible-node-labels.gpu.capacity=100", Resource::new(25 * GB, 10), [50.0, 12.5]),
    ] {
        let (rig, node) = cluster(capacity_file(&format!("{HALVES}; {more}")));
        let _gpus = more.contains("gpu").then(|| rig.node("g1", "gpu", 100));
        let app = rig.queue("root.a").track(App::new("app", "ann"));
        let _held = app.on(&node).allocate(&Containers::each(1, held));
        let shown = &get(&rig, "/apps/app")["app"];
        assert_eq!([&shown["queueUsagePercentage"], &shown["clusterUsagePercentage"]], expected);
    }
}

#[test]
fn an_app_has_a_tracking_url_once_it_runs() {
    let rig = Rig::new();
    let mut app = rig.queue("root.a").track(App::new("app", "ann"));
    let tracking =
        || json!(["trackingUI", "trackingUrl"].map(|name| get(&rig, "/apps/app")["app"][name].clone()));
    app.set_url("host:4040");
    app.submit_attempt();
    assert_eq!(tracking(), json!(["UNASSIGNED", null]));
    app.run_attempt();
    assert_eq!(tracking(), json!(["ApplicationMaster", "http://host:4040"]));
    app.set_url("https://host/history");
    app.finish(FinalState::Completed);
    assert_eq!(tracking(), json!(["History", "https://host/history"]));
}

//! What the status page says about the event log.

use support::browser::Browser;
use support::process::{Serving, allocation};

use crate::COMMAND;

fn follows_the_feed(mut notices: impl FnMut(&Serving) -> String) {
    let mut serving = Serving::start(COMMAND, &["serve"]);
    assert!(notices(&serving).contains("No line has come since the start."));
    serving.send(&allocation("root.a", "alice", 1));
    serving.wait_for("EventLog", "Events", 1);
    let healthy = notices(&serving);
    assert!(!["No line", "has ended", "refused"].iter().any(|part| healthy.contains(part)), "{healthy}");

    serving.send("not JSON");
    serving.send(r#"{"op":"nonsense"}"#);
    serving.end_input();
    let ended = notices(&serving);
    for part in ["has ended. Nothing has come since 2", "2 lines were refused", ":3: ", "nonsense"] {
        assert!(ended.contains(part), "{part}: {ended}");
    }
}

#[test]
fn the_page_says_that_the_log_has_ended_and_what_was_refused() {
    follows_the_feed(|serving| serving.get("/cluster"));
}

#[test]
#[ignore = "needs chromium"]
fn chromium_shows_that_the_log_has_ended_and_what_was_refused() {
    let mut browser = Browser::start();
    follows_the_feed(|serving| {
        browser.open(&format!("http://{}/cluster", serving.address));
        browser.text("#notices")
    });
}

/// An app in each minute, with 100 containers. That is more apps and more containers than a replay remembers.
fn long_log() -> String {
    let mut log = String::new();
    for app in 0..1300_u64 {
        let (at, state) = (1_767_225_600_000 + app * 60_000, if app == 7 { "failed" } else { "completed" });
        let start = format!(r#""op":"set_app","app":"Job{app}","queue":"root.q{}","user":"ann""#, app % 2);
        log += &format!("{{{start},\"state\":\"running\",\"diagnostics\":\"cause {app}\",\"at\":{at}}}\n");
        for container in 0..if app < 1020 { 100 } else { 1 } {
            let names = format!(r#""op":"set_container","container":"{app}.{container}","app":"Job{app}""#);
            log += &format!("{{{names},\"resource\":{{\"vcores\":1}},\"state\":\"running\"}}\n");
        }
        log += &format!("{{{start},\"state\":\"{state}\",\"at\":{}}}\n", at + 60_000);
    }
    log
}

#[test]
#[cfg(unix)]
fn ended_apps_history_and_usage_outlive_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let [log, state] = ["log", "state"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    std::fs::write(&log, long_log()).unwrap();
    let start = |options: &[&str]| {
        let serving = Serving::start(COMMAND, &[&["serve", "--state", &state, &log], options].concat());
        serving.wait_until_ready();
        serving.wait_for("QueueMetrics,q0=root", "AppsCompleted", 1299);
        serving
    };
    let views = [
        ("app=Job7", "cause 7"),
        ("view=ended&page=7", "1201 to 1300 of 1300"),
        ("view=ended&state=failed&queue=root.q1&user=ann", "app=Job7"),
        ("view=ended&q=job1", r#"<tbody data-ranked><tr data-key="Job1">"#),
        (
            "view=history",
            r#"2026-01-01 00:00:00 UTC</span></th><td class="figure" data-title="Allocated">100<"#,
        ),
        ("view=usage&format=csv&from=2026-01-01T00:15", "root,ann,1285,0.000000,1679.666667,"),
    ];
    let read = |serving: &Serving| {
        views.map(|(query, part)| {
            let page = serving.get(&format!("/cluster?{query}"));
            assert!(page.contains(part), "{query} lacks {part}: {page}");
            // What comes before has the age of the log.
            page.rsplit("<nav").next().unwrap().to_owned()
        })
    };
    let mut serving = start(&[]);
    let before = read(&serving);
    for signal in ["KILL", "TERM"] {
        serving.signal(signal);
        serving = start(&[]);
        assert_eq!(read(&serving), before);
    }
    let arguments = ["replay", "--format", "usage-csv", "--from", "2026-01-01T00:15:00Z", "--state", &state];
    let printed = std::process::Command::new(COMMAND).args(arguments).output().unwrap().stdout;
    assert_eq!(String::from_utf8(printed).unwrap(), before[5]);

    serving.signal("TERM");
    start(&["--keep-apps", "20h"]).signal("TERM");
    let page = start(&["--keep-apps", "20h"]).get("/cluster?view=ended");
    assert!(page.contains("1 to 200 of 1201") && page.contains("kept for 20 h 0 min"), "{page}");
}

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

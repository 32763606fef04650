//! The charts, and their figures.

use std::time::{Duration, SystemTime};

use queue_metrics::App;
use queue_metrics::events::Feed;

use crate::site::{Reader, Site};
use crate::{assert_has, one, size};

const LOG: &str = r#"
    {"op":"set_node","node":"n","resource":{"memory-mb":65536,"vcores":16,"<b>":4},"at":"2026-01-01T08:00:00Z"}
    {"op":"set_resource","queue":"root.a","kind":"guaranteed","resource":{"memory-mb":16384,"vcores":4}}
    {"op":"set_app","app":"a","queue":"root.a","user":"ann","state":"running"}
    {"op":"set_container","container":"c","app":"a","resource":{"memory-mb":8192,"vcores":2,"<b>":1},"state":"pending"}
    {"op":"set_container","container":"c","state":"running","at":"2026-01-01T09:00:00Z"}
    {"op":"set_app","app":"a","state":"completed","at":"2026-01-01T11:00:00Z"}
    {"op":"add_queue","queue":"root.b","at":"2026-01-01T12:00:00Z"}"#;

fn figures(site: &mut Site, query: &str) -> String {
    site.read(&format!("view=history&{query}"), "history")
}

#[test]
fn a_log_shows_its_past_at_once() {
    let mut site = Site::of_log(Reader::Markup);
    site.feed(LOG);
    let memory = "2026-01-01 11:00:00 UTC 0 GB 0 GB 16 GB 64 GB 2026-01-01 09:00:00 UTC 8 GB 0 GB 16 GB 64 GB \
                  2026-01-01 08:00:00 UTC 0 GB 8 GB 16 GB 64 GB 2025-12-31 12:00:00 UTC not known";
    let waits = "09:00:00 UTC 0 s 2026-01-01 08:45:00 UTC 1 h 0 min 2026-01-01 08:30:00 UTC 45 min 0 s";
    assert_has(&figures(&mut site, "queue=root.a"), &[memory, waits, "<b>", "80 GB", "16 cores", "06:00"]);
    assert_has(
        &figures(&mut site, "queue=root.a"),
        &["11:00:00 UTC 0 0 none 4 2026-01-01 09:00:00 UTC 1 0 none 4"],
    );
    // Of the four hours that are known, two had 8 GB and one waited for them.
    assert_has(&figures(&mut site, "span=month"), &["2026-01-01 06:00:00 UTC 4 GB 2 GB none 64 GB"]);
    assert_has(&figures(&mut site, "span=week"), &["2026-01-01 10:00:00 UTC 4 GB 0 GB none 64 GB"]);
    assert_has(&figures(&mut site, "queue=root.b&span=hour"), &["2026-01-01 11:00:00 UTC not known"]);

    // The 97 steps begin at noon, so 8:00 is the 80th. The scale ends at 80 GB.
    let page = site.get("/?queue=root.a").into_body();
    assert_has(
        &page,
        &[r#"unknown" d="M0 1000V0H80V1000Z""#, r#"allocated area" d="M80 1000V1000H84V900H92V1000H97"#],
    );
    assert!(!page.contains("<b>"));
}

#[test]
fn the_silence_of_a_live_log_is_a_gap() {
    let mut site = Site::of_log(Reader::Markup);
    site.feed(LOG);
    site.clock.set(noon() + Duration::from_secs(2 * 3600));
    site.replay.as_mut().unwrap().set_feed(Feed::Live);
    assert_has(
        &figures(&mut site, ""),
        &["Limit 2026-01-01 12:15:00 UTC not known 2026-01-01 11:00:00 UTC 0 GB"],
    );
    assert_has(&figures(&mut site, "span=hour"), &["Nothing is known of this time."]);
}

/// Of the day of the log.
fn noon() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_268_800)
}

#[test]
fn a_scheduler_is_sampled_by_its_clock_and_a_standstill_is_a_gap() {
    let mut site = Site::new(Reader::Markup);
    let app = site.queue("root").track(App::new("a", "ann"));
    let mut held = Vec::new();
    for minutes in [1, 1, 10] {
        held.push(app.allocate(&one(size(1))));
        site.clock.advance(Duration::from_secs(60 * minutes));
        site.get("/");
    }
    let rows = "00:11:00 UTC 3 GB 0 GB none none 1970-01-01 00:02:00 UTC not known \
                1970-01-01 00:01:00 UTC 2 GB 0 GB none none 1970-01-01 00:00:00 UTC 1 GB";
    assert_has(&figures(&mut site, "span=hour"), &[rows]);
}

#[test]
fn history_stays_within_its_memory_and_favours_the_upper_levels() {
    let mut site = Site::new(Reader::Markup);
    (0..5000).for_each(|number| _ = site.queue(&format!("root.t{}.q{number}", number / 100)));
    site.get("/");
    site.clock.advance(Duration::from_secs(60));
    let kept = allocation_counter::measure(|| drop(site.get("/"))).bytes_current;
    assert!(kept < 64_000_000, "{kept}");
    assert_has(&figures(&mut site, "queue=root.t9&span=hour"), &["Limit 1970-01-01 00:00:00 UTC 0 GB"]);
    assert_has(&figures(&mut site, "queue=root.t9.q999&span=hour"), &["00:00:00 UTC not known"]);
}

#[test]
#[ignore = "needs chromium"]
fn figures_are_opened_by_keyboard_and_stay_open() {
    let mut site = Site::of_log(Reader::Chromium);
    site.feed(LOG);
    let browser = site.open("/cluster?view=history&queue=root.a");
    browser.run("document.querySelector('summary').focus()");
    browser.press("Enter");
    assert_has(&browser.text("figure"), &["2026-01-01 09:00:00 UTC 8 GB"]);
    site.feed(r#"{"op":"add_queue","queue":"root.c","at":"2026-01-01T13:00:00Z"}"#);
    site.browser().run("pass(5)");
    site.browser().wait_for("document.querySelector('figure').innerText.includes('2025-12-31 13:00:00 UTC')");
}

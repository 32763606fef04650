//! Ended apps, and the view of one app.

use std::time::Duration;

use queue_metrics::{App, Containers, FinalState};

use crate::site::{Reader, Site};
use crate::{assert_has, one, size};

crate::in_markup_and_chromium! {
    a_failed_app_is_listed_and_shown,
    a_live_app_shows_what_it_holds_and_waits_for,
    ended_apps_are_found_like_live_ones,
    an_unknown_app_gets_the_reason,
    a_late_line_gives_an_app_its_true_times,
}

const MINUTE: Duration = Duration::from_secs(60);

fn a_failed_app_is_listed_and_shown(reader: Reader) {
    let mut site = Site::new(reader);
    let app = site.queue("root.ml").track(App::new("app_1", "ann").with_name("train").with_tags(["a", "b"]));
    let mut request = app.request(3, &size(2).with("gpu", 1));
    site.clock.advance(5 * MINUTE);
    let _containers = request.allocate(2).unwrap();
    site.clock.advance(90 * MINUTE);
    app.set_diagnostics("<b>Out of memory</b>\nat step 7");
    app.set_url("javascript:alert(1)");
    app.finish(FinalState::Failed);
    site.clock.advance(60 * MINUTE);

    let used = "6 GB-hours, 6 core-hours, 3 gpu-hours";
    let row = format!(
        "app_1 train <b>Out of memory</b>… ann root.ml failed 1970-01-01 01:35:00 UTC ran for 1 h 30 min {used}"
    );
    assert_eq!(site.read("", "ended"), format!("Ended apps App User Queue Outcome Ended Used {row}"));
    let facts = format!(
        "App app_1 About Name train Outcome failed User ann Queue root.ml Tags a, b Its own page javascript:alert(1) \
         Times Submitted 1970-01-01 00:00:00 UTC Started 1970-01-01 00:05:00 UTC Ended 1970-01-01 01:35:00 UTC \
         Waited to start 5 min 0 s Ran for 1 h 30 min Containers Allocated in all 2 Used {used}"
    );
    assert_eq!(site.read("app=app_1", "app"), facts);
    assert_eq!(site.read("app=app_1", "diagnostics"), "Diagnostics <b>Out of memory</b> at step 7");
    for page in ["/", "/?app=app_1"].map(|path| site.get(path).into_body()) {
        assert!(!page.contains("<b>") && !page.contains("=\"javascript"), "{page}");
    }
}

fn a_live_app_shows_what_it_holds_and_waits_for(reader: Reader) {
    let mut site = Site::new(reader);
    let app = site.queue("root").track(App::new("a&b #1", "ann"));
    app.set_eligible(std::time::UNIX_EPOCH + 10 * MINUTE);
    let _request = app.request(4, &size(1));
    site.clock.advance(13 * MINUTE);
    let query = "app=a%26b+%231";
    assert_has(site.get("/").body(), &[query]);
    let waiting =
        ["State pending", "Held until 1970-01-01 00:10:00 UTC Started no Waited to start 3 min 0 s"];
    assert_has(&site.read(query, "app"), &waiting);

    let _held = (app.allocate(&Containers::each(2, size(1))), app.partition("red").allocate(&one(size(4))));
    site.clock.advance(30 * MINUTE);
    let containers = "Running 3, with 6 GB, 6 cores 2 GB, 2 cores default partition 4 GB, 4 cores partition red \
                      Pending 4, with 4 GB, 4 cores Allocated in all 3 Used 3 GB-hours, 3 core-hours";
    assert_has(&site.read(query, "app"), &["Waited to start 3 min 0 s Ran for 30 min 0 s", containers]);
}

fn ended_apps_are_found_like_live_ones(reader: Reader) {
    let mut site = Site::new(reader);
    let apps = [("job", "a", "ann"), ("job2", "a", "bob"), ("job3", "b", "ann"), ("job4", "gone", "cy")];
    let [first, second, third, fourth] =
        apps.map(|(id, queue, user)| site.queue(&format!("root.{queue}")).track(App::new(id, user)));
    let _live = site.queue("root.a").track(App::new("job5", "ann"));
    use FinalState::{Completed, Failed, Killed};
    for (app, outcome) in [(first, Failed), (fourth, Killed), (third, Failed), (second, Completed)] {
        site.clock.advance(MINUTE);
        app.finish(outcome);
    }
    site.tree.remove_queue("root.gone").unwrap();
    for (query, wanted) in [
        ("", "job2 job3 job4 job"),
        ("q=JOB", "job job2 job3 job4"),
        ("q=bob", "job2"),
        ("queue=root.a", "job2 job"),
        ("queue=root.gone", "job4"),
        ("user=ann", "job3 job"),
        ("view=ended&state=failed", "job3 job"),
    ] {
        let rows = site.read(query, "ended");
        assert_eq!(
            Vec::from_iter(rows.split(' ').filter(|it| it.starts_with("job"))).join(" "),
            wanted,
            "{query}"
        );
    }
    assert_has(site.get("/").body(), &["href=\"?view=ended&amp;state=failed\">2 failed"]);
    assert_eq!(site.read("", "apps").matches("job").count(), 1);
}

fn an_unknown_app_gets_the_reason(reader: Reader) {
    let mut site = Site::new(reader);
    let queue = site.queue("root");
    (0..=1000)
        .for_each(|number| queue.track(App::new(format!("a{number}"), "ann")).finish(FinalState::Completed));
    assert_eq!(["/?app=a0", "/?app=a1"].map(|path| site.get(path).status().as_u16()), [404, 200]);
    assert_has(
        &site.read("app=a0", "refusal"),
        &["There is no app a0. The last 1000 apps that ended are remembered."],
    );
    assert_has(&site.read("view=ended&page=5", "ended"), &["801 to 1000 of 1000"]);
}

fn a_late_line_gives_an_app_its_true_times(reader: Reader) {
    let mut site = Site::of_log(reader);
    site.feed(
        r#"{"op":"set_node","node":"n","resource":{"vcores":1},"at":"2026-01-01T12:00:00Z"}
        {"op":"set_app","app":"a","queue":"root","user":"ann","state":"pending","at":"2026-01-01T08:00:00Z"}
        {"op":"set_app","app":"a","state":"running","at":"2026-01-01T08:10:00Z"}
        {"op":"set_container","container":"c","app":"a","resource":{"vcores":2},"count":3,"state":"running"}
        {"op":"set_app","app":"a","state":"failed","at":"2026-01-01T09:10:00Z"}"#,
    );
    let facts = "Submitted 2026-01-01 08:00:00 UTC Started 2026-01-01 08:10:00 UTC Ended 2026-01-01 09:10:00 UTC \
                 Waited to start 10 min 0 s Ran for 1 h 0 min Containers Allocated in all 3 Used 6 core-hours";
    assert_has(&site.read("app=a", "app"), &[facts]);
}

//! The usage report, for a period that is chosen afterwards.

use std::time::{Duration, SystemTime};

use metrics2::MetricsSystem;
use queue_metrics::events::{ContainersCall, Event, Op, Replay};
use queue_metrics::{QueueTree, UsageQuery, UsageTable};

use crate::site::{Reader, Site};
use crate::{assert_has, one, size};

crate::in_markup_and_chromium! {
    a_period_has_its_own_figures,
    a_scheduler_has_its_usage_since_it_started,
}

/// Ann has 2 GPUs for 36 hours, over two midnights. Bob has 4 GB for the last 6 of them, by plain calls.
const LOG: &str = r#"
    {"op":"set_app","app":"a","queue":"root.ml","user":"=ann","state":"pending","at":"2026-01-01T17:50:00Z"}
    {"op":"set_app","app":"a","state":"running","at":"2026-01-01T18:00:00Z"}
    {"op":"set_container","container":"c","app":"a","resource":{"vcores":1,"gpu":2},"state":"running"}
    {"op":"allocate_resources","queue":"root.etl","user":"bob","containers":1,"each":{"memory-mb":4096},"decr_pending":false,"at":"2026-01-03T00:00:00Z"}
    {"op":"set_app","app":"a","state":"completed","at":"2026-01-03T06:00:00Z"}"#;

fn a_period_has_its_own_figures(reader: Reader) {
    let mut site = Site::of_log(reader);
    site.feed(LOG);
    let all = [
        "Usage Queue User Apps GB hours Core hours gpu hours Mean app wait Mean container wait",
        "root all users 1 24.00 36.00 72.00 10 min 0 s",
        "root.etl bob 0 24.00 0.00 0.00",
    ];
    assert_has(&site.read("view=usage", "usage"), &all);
    let yesterday = "view=usage&from=2026-01-02T00%3A00&to=2026-01-03T00%3A00";
    assert_has(
        site.get("/?view=usage").body(),
        &[&format!("{}\">Yesterday", yesterday.replace('&', "&amp;"))],
    );
    assert_has(&site.read(yesterday, "usage"), &["root.ml =ann 0 0.00 24.00 48.00"]);
    assert_has(
        &site.read(yesterday, "period"),
        &["From 2026-01-02 00:00:00 UTC to 2026-01-03 00:00:00 UTC."],
    );

    let bobs = site.read("view=usage&user=bob&queue=root.etl&from=2026-01-03+01:15:00+UTC", "usage");
    assert!(bobs.ends_with("Mean container wait root.etl bob 0 19.00 0.00"), "{bobs}");
    let csv = site.get("/?view=usage&queue=root.ml&to=2026-01-02&format=csv");
    assert_eq!(csv.headers()["content-type"], "text/csv; charset=utf-8");
    assert_eq!(csv.body().lines().last(), Some("root.ml,'=ann,1,0.000000,6.000000,12.000000,600.000,0.000"));
}

fn a_scheduler_has_its_usage_since_it_started(reader: Reader) {
    let mut site = Site::new(reader);
    site.queue("root.a").allocate_resources("ann", &one(size(3)));
    site.clock.advance(Duration::from_secs(1800));
    site.queue("root.a").release_resources("ann", &one(size(3)));
    site.tree.remove_queue("root.a").unwrap();
    assert_has(&site.read("view=usage&queue=root.a", "usage"), &["root.a ann 0 1.50 1.50"]);
    assert!(site.read("view=usage", "period").starts_with("From the start to now."));
    let untimed = Site::with(reader, |tree| tree.timing(false)).read("view=usage", "refusal");
    assert_has(&untimed, &["its timing is off"]);
}

#[test]
#[ignore = "needs chromium"]
fn a_period_is_chosen_in_the_form_without_scripts() {
    let mut site = Site::of_log(Reader::Chromium);
    site.feed(LOG);
    let browser = site.open("/cluster?view=usage&queue=root.ml");
    browser.call("Emulation.setScriptExecutionDisabled", serde_json::json!({"value": true}));
    browser.run("document.querySelector('[name=from]').value = '2026-01-03T05:30'; document.querySelector('#period button').focus()");
    browser.press("Enter");
    browser.wait_for("location.search.includes('from') && document.readyState == 'complete'");
    assert!(browser.text("#usage").ends_with("root.ml =ann 0 0.00 0.50 1.00"));
    let link = browser.run("document.querySelector('[href*=csv]').getAttribute('href')");
    assert_eq!(link, "?queue=root.ml&view=usage&from=2026-01-03T05%3A30&format=csv");
}

const START: Duration = Duration::from_secs(1_767_225_600);
const QUARTER: Duration = Duration::from_secs(900);

/// In each quarter of an hour, each of 100 users is given a little more.
fn grow(replay: &mut Replay, quarters: u32) {
    for (quarter, user) in (0..quarters).flat_map(|quarter| (0..100).map(move |user| (quarter, user))) {
        let at = SystemTime::UNIX_EPOCH + START + QUARTER * quarter + Duration::from_secs(user);
        let (queue, partition, user) = ("root.a".into(), "".into(), format!("u{user}").into());
        let call = ContainersCall { queue, partition, user, containers: one(size(1)) };
        replay.apply(&Event::new(Op::AllocateResources(call)).at(at)).unwrap();
    }
}

#[test]
fn old_usage_is_thinned_and_what_is_shown_stays_exact() {
    const QUARTERS: u32 = 14 * 96;
    let mut site = Site::of_log(Reader::Markup);
    grow(site.replay.as_mut().unwrap(), QUARTERS);
    for (text, quarter) in [("2026-01-03", 2 * 96), ("2026-01-14T10:15", 13 * 96 + 41)] {
        let query = UsageQuery::default().from(SystemTime::UNIX_EPOCH + START + QUARTER * quarter);
        let mut replay =
            Replay::new(QueueTree::builder(), &MetricsSystem::new("Test")).unwrap().with_usage(query);
        grow(&mut replay, QUARTERS);
        let expected = UsageTable::new(&replay.tree().usage()).to_csv(&[]).unwrap();
        assert_eq!(
            *site.get(&format!("/?view=usage&format=csv&from={text}")).body(),
            String::from_utf8(expected).unwrap()
        );
    }
    let refusal = site.read("view=usage&from=2026-01-03T10:15", "refusal");
    assert_has(
        &refusal,
        &["from 2026-01-03 00:00:00 UTC to 2026-01-04 00:00:00 UTC is by now kept only as a whole"],
    );
}

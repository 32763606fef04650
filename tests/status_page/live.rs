//! What only a browser can tell.

use std::time::Duration;

use queue_metrics::App;
use serde_json::json;

use crate::site::{Reader, Site};
use crate::{assert_has, one, size};

#[test]
#[ignore = "needs chromium"]
fn figures_update_in_place_and_can_be_paused() {
    let mut site = Site::new(Reader::Chromium);
    for number in 0..60 {
        site.queue(&format!("root.q{number}"));
    }
    site.queue("root.q1").allocate_resources("alice", &one(size(2)));
    site.queue("root.q1").allocate_resources("bob", &one(size(1)));
    let browser = site.open("/cluster");
    browser.run("window.link = document.querySelector('[data-key=bob] a'); link.focus(); pass(3)");
    browser.run("document.querySelector('[name=q]').value = 'half typed'; scrollTo(0, 900)");
    assert_eq!(browser.text("#age"), "Updated 3 s ago");

    // The focused row overtakes the other.
    site.queue("root.q1").allocate_resources("bob", &one(size(6)));
    let browser = site.browser();
    browser.run("pass(2)");
    browser.wait_for("document.querySelector('#users').innerText.includes('7 GB')");
    assert_has(&browser.text("#users"), &["bob 0 running 7 GB, 7 cores alice"]);
    let kept =
        browser.run("[scrollY, document.activeElement === link, document.querySelector('[name=q]').value]");
    assert_eq!(kept, json!([900, true, "half typed"]));
    assert_eq!(browser.text("#age"), "Updated 0 s ago");

    site.queue("root.q1").allocate_resources("carol", &one(size(1)));
    let browser = site.browser();
    assert_eq!(browser.run("document.querySelector('#pause').click(); pass(30); fetches"), 1);
    assert_eq!(browser.text("#updates"), "Updated 30 s ago, paused Resume");
    browser.run("document.querySelector('#pause').click()");
    browser.wait_for("document.querySelector('#users').innerText.includes('carol')");
    assert_eq!(browser.run("violations"), 0);

    site.server.take().unwrap().shutdown(Duration::ZERO);
    let browser = site.browser();
    browser.run("pass(20)");
    browser.wait_for(
        "document.querySelector('#age').innerText == 'Updated 20 s ago: the server does not answer'",
    );
    assert_has(&browser.text("#users"), &["carol"]);
}

#[test]
#[ignore = "needs chromium"]
fn links_and_the_search_work_under_every_path() {
    let mut site = Site::new(Reader::Chromium);
    let _app = site.queue("root.a&b #c").track(App::new("app_1", "x+y"));
    let statuses = "Promise.all([...document.links].map(async (link) => (await fetch(link.href)).status))
        .then((all) => [...new Set(all)])";
    for path in ["/", "/cluster", "/cluster/", "/cluster/?queue=root", "/cluster/?queue=none"] {
        let browser = site.open(path);
        assert_eq!(browser.run(statuses), json!([200]), "{path}");
        browser.leave_by(
            "document.querySelector('[name=q]').value = 'B #'; document.querySelector('form button').click()",
        );
        browser.leave_by("document.querySelector('#queues tbody a').click()");
        browser.leave_by("document.querySelector('#users tbody a').click()");
        assert_eq!(browser.text(".trail"), "All queues / root / a&b #c / user x+y");
    }
}

#[test]
#[ignore = "needs chromium"]
fn the_page_reads_without_scripts_in_light_and_dark() {
    let mut site = Site::new(Reader::Chromium);
    site.queue("root").allocate_resources("alice", &one(size(2)));
    let url = format!("http://{}/cluster", site.server.as_ref().unwrap().local_addr());
    let browser = site.browser();
    browser.call("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    browser.call("Page.navigate", json!({"url": url}));
    browser.wait_for("location.pathname == '/cluster' && document.readyState == 'complete'");
    let text = browser.text("body");
    assert!(
        text.contains("alice 0 running 2 GB") && text.contains("Figures as of") && !text.contains("Pause")
    );
    let [light, dark] = ["light", "dark"].map(|scheme| {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        browser.call("Emulation.setEmulatedMedia", features);
        browser.run("getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(light, dark);
}

#[test]
#[ignore = "needs chromium"]
fn a_search_keeps_the_queue_and_can_be_widened() {
    let mut site = Site::new(Reader::Chromium);
    let _apps =
        ["a", "b"].map(|it| site.queue(&format!("root.{it}")).track(App::new(format!("job_{it}"), "ann")));
    let browser = site.open("/cluster?queue=root.a");
    browser.leave_by(
        "document.querySelector('[name=q]').value = 'job'; document.querySelector('form button').click()",
    );
    assert!(browser.text("#apps").contains("job_a") && !browser.text("#apps").contains("job_b"));
    browser.leave_by("document.querySelector('.trail .more').click()");
    assert_has(&browser.text("#apps"), &["job_a", "job_b"]);
}

#[test]
#[ignore = "needs chromium"]
fn the_rows_in_view_stay_in_place() {
    let mut site = Site::new(Reader::Chromium);
    let queue = site.queue("root");
    let hold = |user: i64, amount| queue.allocate_resources(&format!("u{user:03}"), &one(size(amount)));
    (0..300).for_each(|user| hold(user, 1000 - user));
    let in_view = "[...document.querySelectorAll('#users tbody tr')]
        .map((row) => [row.dataset.key, Math.round(row.getBoundingClientRect().top)])
        .filter(([, top]) => top > 60 && top < innerHeight)";
    let before = site.open("/cluster?view=users").run(&format!("scrollTo(0, 3000); {in_view}"));
    let [rises, leaves] = [2, 5].map(|row| before[row][0].as_str().unwrap().to_owned());

    // Others overtake them, one of them rises to the top and one falls off the page. A notice comes above them all.
    (250..300).for_each(|user| hold(user, 1000));
    queue.allocate_resources(&rises, &one(size(5000)));
    queue.release_resources(&leaves, &one(size(2000)));
    let browser = site.browser();
    browser.run("pass(5)");
    browser.wait_for("document.querySelector('.notice') != null");
    assert_eq!(browser.run(in_view), before);
    assert_has(&browser.text(&format!("[data-key={rises}]")), &[" TB"]);
    assert_eq!(
        browser.run("[...document.querySelectorAll('.gone')].map((it) => it.dataset.key)"),
        json!([leaves])
    );

    browser.run("scrollTo(0, 0); pass(5)");
    browser.wait_for(&format!("document.querySelector('#users tbody tr').dataset.key == '{rises}'"));
    assert_eq!(browser.text(".gone"), "");
}

#[test]
#[ignore = "needs chromium"]
fn a_lost_server_is_seen_wherever_the_reader_is() {
    for width in [390, 768, 1280] {
        let mut site = Site::new(Reader::Chromium);
        (0..60).for_each(|number| _ = site.queue(&format!("root.q{number}")));
        site.browser().resize(width);
        site.open("/cluster").run("scrollTo(0, 1500)");
        site.server.take().unwrap().shutdown(Duration::ZERO);
        let browser = site.browser();
        browser.run("pass(5)");
        browser.wait_for("document.querySelector('#age').innerText.includes('does not answer')");
        let is_seen = "const { x, y } = document.querySelector('#age').getBoundingClientRect();
            scrollY == 1500 && document.elementFromPoint(x + 5, y + 5)?.id";
        assert_eq!(browser.run(is_seen), "age", "{width}");
    }
}

//! What only a browser can tell.

use std::time::Duration;

use queue_metrics::{App, Node};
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
    browser.run("document.querySelector('input').value = 'half typed'; scrollTo(0, 900)");
    assert_eq!(browser.text("#age"), "Updated 3 s ago");

    // The focused row overtakes the other.
    site.queue("root.q1").allocate_resources("bob", &one(size(6)));
    let browser = site.browser();
    browser.run("pass(2)");
    browser.wait_for("document.querySelector('#users').innerText.includes('7 GB')");
    assert_has(&browser.text("#users"), &["bob 0 running 7 GB, 7 cores alice"]);
    let kept =
        browser.run("[scrollY, document.activeElement === link, document.querySelector('input').value]");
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
fn nothing_is_cut_or_runs_off_a_screen() {
    let mut site = Site::new(Reader::Chromium);
    let long = "w".repeat(120);
    let _node =
        site.tree.track_node(Node::new(&*long, size(9000).with(&long, 4)).with_partition(&*long)).unwrap();
    let queue = site.queue(&format!("root.a.b.c.d.e.f.{long}"));
    queue.set_guaranteed_resources(&size(400));
    queue.partition(&long).release_resources(&long, &one(size(1).with(&long, 1)));
    let app = queue.track(App::new(&*long, &*long).with_name(&long));
    let _request = app.request(1000, &size(900));
    let overflowing = "[...document.querySelectorAll('html, body :not(svg, rect, input)')]
        .filter((it) => it.getBoundingClientRect().right > innerWidth || it.scrollWidth > it.clientWidth + 1 && it.clientWidth)
        .map((it) => it.outerHTML.slice(0, 80))";
    for width in [390, 800, 1280] {
        site.browser().resize(width);
        for query in [String::new(), format!("queue=root.a.b.c.d.e.f.{long}"), format!("queue={long}")] {
            assert_eq!(
                site.open(&format!("/cluster?{query}")).run(overflowing),
                json!([]),
                "{width} {query}"
            );
        }
    }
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
            "document.querySelector('input').value = 'B #'; document.querySelector('form button').click()",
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

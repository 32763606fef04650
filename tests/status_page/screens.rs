//! Every view on a phone, a tablet and a desktop, in light and dark, and by keyboard.

use std::any::Any;
use std::time::{Duration, SystemTime};

use queue_metrics::{App, FinalState, Node};
use serde_json::json;
use support::browser::Browser;

use crate::site::{Reader, Site};
use crate::{one, size};

const WIDTHS: [u32; 5] = [390, 768, 844, 1024, 1280];

const OVERFLOWING: &str = "[...document.querySelectorAll('html, body :not(svg, svg *, input)')]
    .filter((it) => it.getBoundingClientRect().right > innerWidth || it.scrollWidth > it.clientWidth + 1 && it.clientWidth)
    .map((it) => it.outerHTML.slice(0, 80))";

/// The words and figures that stand on two lines.
const BROKEN: &str = "{
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
    while (texts.nextNode()) {
        for (const word of texts.currentNode.data.matchAll(/[\\d.]+ [KMGT]B|[\\w.:]+/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            if (new Set([...range.getClientRects()].map((line) => line.top)).size > 1) broken.push(word[0]);
        }
    }
    broken
}";

/// The texts whose contrast to what is behind them is under 4.5.
const FAINT: &str = "{
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0.05);
    const back = (it) => getComputedStyle(it).backgroundColor.startsWith('rgba')
        ? back(it.parentElement) : getComputedStyle(it).backgroundColor;
    [...document.querySelectorAll('body *')].filter((it) => {
        if (![...it.childNodes].some((child) => child.data?.trim())) return false;
        const ratio = light(getComputedStyle(it)[it instanceof SVGElement ? 'fill' : 'color']) / light(back(it));
        return Math.max(ratio, 1 / ratio) < 4.5;
    }).map((it) => it.outerHTML.slice(0, 80))
}";

/// A cluster with something in every view. Each of its names ends in `ending`.
fn busy_site(ending: &str) -> (Site, Vec<String>, impl Any) {
    let mut site = Site::of_log(Reader::Chromium);
    site.clock.set(SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_254_400));
    let name = |start: &str| format!("{start}{ending}");
    let [gpu, label, rich, poor] =
        ["yarn.io/gpu", "highmem", "root.research.notebooks", "root.prod.reports"].map(name);
    let nodes = ["", &label].map(|label| {
        let node =
            Node::new(name(&format!("node{}.example.org:8041", label.len())), size(900).with(&gpu, 16));
        site.tree.track_node(node.with_partition(label)).unwrap()
    });
    let apps = [(&rich, "analytics", 700), (&poor, "accounting", 20)].map(|(queue, user, amount)| {
        site.queue(queue).set_guaranteed_resources(&size(400).with(&gpu, 8));
        let app =
            App::new(name(&format!("application_1767_{amount}")), name(user)).with_name(name("forecast"));
        let app = site.queue(queue).track(app);
        let held =
            [app.on(&nodes[0]), app.on(&nodes[1])].map(|it| it.allocate(&one(size(amount).with(&gpu, 2))));
        (held, app.request(100, &size(3)), app.reserve(&size(3)), app)
    });
    site.queue(&name("root.a.b.c.d.e.f.g")).partition(&label).release_resources(&name("ann"), &one(size(1)));
    let failed =
        site.queue(&poor).track(App::new(name("application_1767254400000_0001"), name("accounting")));
    let _held = failed.allocate(&one(size(8).with(&gpu, 1)));
    site.clock.advance(Duration::from_secs(4000));
    failed.set_diagnostics(&name("The container was killed: it used too much memory.\n  at step"));
    failed.finish(FinalState::Failed);
    let state = json!({"op": "set_app", "app": "stated", "queue": rich, "user": name("analytics"), "state": "running"});
    let container = json!({"op": "set_container", "container": "c", "app": "stated", "state": "running",
        "resource": {"memory-mb": 4096, gpu: 2}});
    site.feed(&format!("{state}\n{container}"));
    site.clock.advance(Duration::from_secs(60));
    let views =
        ["", "view=starved", "view=ended", "view=usage", "view=history&span=month", "view=nodes", "view=all"]
            .map(String::from);
    let narrowed =
        [format!("queue={poor}"), format!("user={}", name("analytics")), format!("queue={}", name("o"))];
    let of_apps = ["application_1767254400000_0001", "application_1767_20", "none"]
        .map(|id| format!("app={}", name(id)));
    (site, views.into_iter().chain(narrowed).chain(of_apps).collect(), (apps, nodes))
}

fn set_scheme(browser: &mut Browser, scheme: &str) {
    let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
    browser.call("Emulation.setEmulatedMedia", features);
}

#[test]
#[ignore = "needs chromium"]
fn ordinary_words_stay_whole_and_legible_on_every_screen() {
    let (mut site, views, _handles) = busy_site("");
    for view in views {
        let browser = site.open(&format!("/cluster?{view}"));
        browser.run("document.querySelectorAll('details').forEach((it) => it.open = true)");
        for width in WIDTHS {
            browser.resize(width);
            assert_eq!(
                [OVERFLOWING, BROKEN].map(|it| browser.run(it)),
                [json!([]), json!([])],
                "{width} {view}"
            );
            for scheme in ["light", "dark"] {
                set_scheme(browser, scheme);
                assert_eq!(browser.run(FAINT), json!([]), "{width} {scheme} {view}");
            }
        }
        assert_eq!(browser.run("violations"), 0);
    }
}

#[test]
#[ignore = "needs chromium"]
fn long_names_are_not_cut_and_run_off_no_screen() {
    let (mut site, views, _handles) = busy_site(&"w".repeat(120));
    for view in views {
        let browser = site.open(&format!("/cluster?{view}"));
        browser.run("document.querySelectorAll('details').forEach((it) => it.open = true)");
        for width in WIDTHS {
            browser.resize(width);
            assert_eq!(browser.run(OVERFLOWING), json!([]), "{width} {view}");
        }
    }
}

#[test]
#[ignore = "needs chromium"]
fn the_tab_key_reaches_every_control_and_shows_where_it_is() {
    let (mut site, views, _handles) = busy_site("");
    let watch = "window.missed = new Set(document.querySelectorAll('a, button, summary, input:not([type=hidden])'));
        addEventListener('keyup', () => {
            const it = document.activeElement, { top, bottom } = it.getBoundingClientRect();
            if (getComputedStyle(it).outlineStyle != 'none' && bottom > 0 && top < innerHeight) missed.delete(it);
        });
        missed.size";
    for (view, width) in views.iter().zip([390, 768, 1280].into_iter().cycle()) {
        site.browser().resize(width);
        let browser = site.open(&format!("/cluster?{view}"));
        // A field for a date and time has a stop for each of its parts.
        for _ in 0..browser.run(watch).as_u64().unwrap() + 16 {
            browser.press("Tab");
        }
        assert_eq!(browser.run("[...missed].map((it) => it.outerHTML)"), json!([]), "{view}");
    }
}

#[test]
#[ignore = "needs chromium"]
fn a_failed_app_is_reached_by_keyboard() {
    let (mut site, _, _handles) = busy_site("");
    let browser = site.open("/cluster");
    for text in ["1 failed", "application_1767254400000_0001"] {
        choose(browser, text);
        browser.wait_for("!window.isLeft && document.readyState == 'complete'");
    }
    assert!(browser.text("#diagnostics").contains("too much memory"));
}

/// Tabs to the control with this text, and presses Enter.
fn choose(browser: &mut Browser, text: &str) {
    let is_there = format!("window.isLeft = true; document.activeElement.textContent == {}", json!(text));
    let found = (0..200).any(|_| {
        browser.press("Tab");
        browser.run(&is_there) == true
    });
    assert!(found, "no control says {text}");
    browser.press("Enter");
}

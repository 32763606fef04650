//! Statuses, headers and cost.

use queue_metrics::App;

use crate::site::{Reader, Site};
use crate::{assert_has, one, size};

#[test]
fn a_bad_query_is_told_what_is_wrong() {
    let mut site = Site::new(Reader::Markup);
    for (query, reason) in [
        ("view=all", "The view must be"),
        ("view=apps&page=0", "whole number from 1"),
        ("view=apps&page=99999999999999999999999", "whole number from 1"),
        ("page=2", "needs a view"),
        ("view=nodes&user=alice", "cannot be limited"),
        ("state=running", "needs a view of apps or nodes"),
        ("view=apps&state=lost", "must be one of these: new, pending, running."),
        ("view=ended&state=running", "completed, failed, killed."),
        ("app=a1&view=apps", "An app is shown alone"),
        ("view=usage&from=yesterday", "“from” must be a date"),
        ("view=usage&to=2026-02-30", "“to” must be a date"),
        ("view=usage&from=2026-01-01T08:00%2B01:00", "a time in UTC"),
        ("view=usage&from=2026-01-01T08:10", "on a quarter of an hour"),
        ("view=usage&from=2026-01-01&to=2026-01-01", "must begin before it ends"),
        ("view=usage&from=2026-01-01", "kept only as a whole, since it started"),
        ("view=usage&format=xml", "The format must be"),
        ("from=2026-01-01", "need view=usage"),
        ("view=history&span=year", "hour, day, week, month."),
        ("span=day", "needs view=history"),
        ("asset=other", "style or script"),
    ] {
        assert_eq!(site.get(&format!("/cluster?{query}")).status(), 400);
        assert_has(&site.read(query, "refusal"), &[reason, "Back to all queues"]);
    }
    site.queue("root");
    assert_eq!(site.get(&format!("/cluster?view=queues&page={}", usize::MAX)).status(), 200);
}

#[test]
fn the_page_needs_nothing_from_outside_and_allows_nothing_inline() {
    let site = Site::new(Reader::Markup);
    site.queue("root").allocate_resources("alice", &one(size(1)));
    let page = site.get("/cluster/");
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    assert!(!page.body().contains("//") && !page.body().contains("style="));
    assert_has(page.body(), &["href=\"../jmx\""]);
    assert_has(site.get("/cluster").body(), &["href=\"jmx\""]);
}

#[test]
fn users_and_apps_that_are_not_shown_cost_little() {
    let site = Site::with(Reader::Markup, |tree| tree.max_users(20_000));
    let queues: Vec<_> =
        (0..2000).map(|number| site.queue(&format!("root.t{}.q{number}", number % 20))).collect();
    let peak = |path: &str| {
        site.get(path);
        allocation_counter::measure(|| assert_eq!(site.get(path).status(), 200)).bytes_max
    };
    let paths = ["/cluster", "/cluster?view=users&page=50", "/cluster?queue=root.t3"];
    let without = paths.map(peak);
    let track = |number: usize| {
        let app = queues[number % 2000].track(App::new(format!("app{number}"), format!("user{number}")));
        (app.allocate(&one(size(1))), app)
    };
    let _handles: Vec<_> = (0..20_000).map(track).collect();
    queues[0].release_resources("user0", &one(size(2)));
    let with = paths.map(peak);
    println!("peak bytes: {without:?} with no users, {with:?} with 20,000");
    for (without, with) in without.into_iter().zip(with) {
        assert!(with < without + 20_000 * 150, "{without} bytes became {with}");
    }
}

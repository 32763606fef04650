//! Reaching any row.

use queue_metrics::App;

use crate::site::{Reader, Site};
use crate::{assert_has, one, size};

crate::in_markup_and_chromium! {
    any_queue_is_found_by_search_or_page,
    every_user_and_app_is_on_some_page,
    an_unknown_queue_gets_a_way_back,
    names_are_whole_and_stay_text,
}

fn any_queue_is_found_by_search_or_page(reader: Reader) {
    let mut site = Site::new(reader);
    for number in 1..=2001 {
        site.queue(&format!("root.q{number:04}"));
    }
    site.queue("root.q0007.Fraud-Scoring");
    assert_has(&site.read("", "queues"), &["q0007 +1 below", "1 to 200 of 2002 Next Last"]);
    assert_has(&site.read("view=queues&page=11", "queues"), &["root.q2001", "2001 to 2002 of 2002 First"]);
    assert_has(&site.read("view=queues&page=12", "queues"), &["The list ends before this page."]);
    for query in ["q=UD-sco", "queue=fraud-scoring"] {
        let found = site.read(query, "queues");
        assert!(found.contains("root.q0007.Fraud-Scoring") && found.matches("root").count() == 1, "{found}");
    }
}

fn every_user_and_app_is_on_some_page(reader: Reader) {
    let mut site = Site::new(reader);
    let track =
        |number| site.queue("root").track(App::new(format!("app{number:03}"), format!("user{number:03}")));
    let _apps: Vec<_> = (0..250).map(track).collect();
    for (view, kind) in [("users", "user"), ("apps", "app")] {
        assert_has(&site.read("", view), &["1 to 10 of 250 See all"]);
        let pages = [1, 2].map(|page| site.read(&format!("view={view}&page={page}"), view)).concat();
        assert!((0..250).all(|number| pages.matches(&format!("{kind}{number:03}")).count() == 1), "{pages}");
        assert_eq!(site.read("q=R249", view).matches("user").count(), 1);
    }
}

fn an_unknown_queue_gets_a_way_back(reader: Reader) {
    let mut site = Site::new(reader);
    site.queue("root.gone");
    site.tree.remove_queue("root.gone").unwrap();
    for path in ["root.none", "root.gone", "a..b"] {
        assert_eq!(site.get(&format!("/cluster?queue={path}")).status(), 404);
        let refusal = site.read(&format!("queue={path}"), "refusal");
        assert_eq!(refusal, format!("There is no queue {path}. Back to all queues"));
    }
}

fn names_are_whole_and_stay_text(reader: Reader) {
    let mut site = Site::new(reader);
    let long = "a-name-that-is-the-same-for-more-than-twenty-letters";
    let names = [format!("{long}-1"), format!("{long}-2"), "<script>\"><b>&amp;".to_owned()];
    let _apps = names.each_ref().map(|name| {
        let queue = site.queue(&format!("root.{name}"));
        queue.partition(name).release_resources(name, &one(size(1)));
        queue.track(App::new(&**name, &**name).with_name(name))
    });
    for id in ["queues", "users", "apps", "notices"] {
        assert_has(&site.read("", id), &names.each_ref().map(String::as_str));
    }
    let encoded = "%3Cscript%3E%22%3E%3Cb%3E%26amp%3B";
    for start in ["x=", "q=", "user=", "queue=", "queue=root."] {
        let page = site.get(&format!("/cluster?{start}{encoded}")).into_body();
        assert!(page.matches("<script").count() == 1 && !page.contains("<b>"), "{page}");
    }
    assert_eq!(site.get(&format!("/cluster?queue=root.{encoded}")).status(), 200);
}

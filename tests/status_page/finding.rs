//! Reaching any row.

use std::collections::BTreeSet;

use queue_metrics::{App, Node, NodeState};

use crate::site::{Reader, Site};
use crate::{assert_has, one, size};

crate::in_markup_and_chromium! {
    any_queue_is_found_by_search_or_page,
    every_user_and_app_is_on_some_page,
    an_unknown_queue_gets_a_way_back,
    names_are_whole_and_stay_text,
    an_exact_match_comes_first,
    a_count_leads_to_its_rows,
    a_blank_name_is_visible,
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

fn an_exact_match_comes_first(reader: Reader) {
    let mut site = Site::new(reader);
    let names = ["Etl".to_owned()].into_iter().chain((0..250).map(|number| format!("AEtl{number:03}")));
    let track = |name: String| {
        let app = site.queue(&format!("root.{name}")).track(App::new(&*name, &*name));
        let node = site.tree.track_node(Node::new(&*name, size(1))).unwrap();
        (app, node)
    };
    let _handles: Vec<_> = names.map(track).collect();
    for view in ["queues", "users", "apps", "nodes"] {
        let [first, second] = [1, 2].map(|page| site.read(&format!("q=etl&view={view}&page={page}"), view));
        assert!(first.find("Etl") < first.find("AEtl"), "{first}");
        assert!(
            (0..250).map(|it| format!("AEtl{it:03}")).all(|it| first.contains(&it) != second.contains(&it))
        );
        assert_has(&second, &["201 to 251 of 251"]);
    }
}

fn a_count_leads_to_its_rows(reader: Reader) {
    let mut site = Site::new(reader);
    let _apps =
        [("a", "runs", true), ("a", "waits", false), ("b", "queued", false)].map(|(queue, id, runs)| {
            let mut app = site.queue(&format!("root.{queue}")).track(App::new(id, "alice"));
            if runs {
                app.run_attempt()
            } else {
                app.submit_attempt()
            }
            app
        });
    let nodes = ["lost-and-found", "n2"].map(|id| site.tree.track_node(Node::new(id, size(1))).unwrap());
    nodes[1].set_state(NodeState::Lost);
    for (query, view, wanted) in [
        ("view=apps&state=running", "apps", &["runs"][..]),
        ("view=apps&state=pending", "apps", &["waits", "queued"]),
        ("queue=root.a&view=apps&state=pending", "apps", &["waits"]),
        ("user=alice&view=apps&state=running", "apps", &["runs"]),
        ("view=nodes&state=active", "nodes", &["lost-and-found"]),
        ("view=nodes&state=lost", "nodes", &["n2"]),
    ] {
        assert_has(site.get("/").body(), &[&format!("href=\"?{}\"", query.replace('&', "&amp;"))]);
        let rows = site.read(query, view);
        let found =
            ["runs", "waits", "queued", "lost-and-found", "n2"].into_iter().filter(|it| rows.contains(it));
        assert_eq!(Vec::from_iter(found), wanted, "{query}");
    }
}

fn a_blank_name_is_visible(reader: Reader) {
    let mut site = Site::new(reader);
    let _apps = ["", "   ", "\u{200b}"].map(|name| site.queue("root").track(App::new(name, name)));
    let users = site.read("", "users");
    assert_eq!(["no name", "blank name"].map(|it| users.matches(it).count()), [1, 2], "{users}");
    assert_eq!(site.read("user=+++", "apps").matches("blank name").count(), 2);
}

#[test]
fn each_view_has_its_own_title() {
    let site = Site::new(Reader::Markup);
    site.queue("root.a");
    let title = |query: &str| {
        let page = site.get(&format!("/cluster?{query}")).into_body();
        page.split("title>").nth(1).unwrap().trim_end_matches("</").to_owned()
    };
    assert_eq!(title("queue=root.a&user=ann&view=apps"), "Live apps · user ann · root.a · queue metrics");
    let queries = "x queue=root.a user=ann q=ann queue=none view=starved view=queues view=users view=apps view=nodes \
                   view=history view=history&span=week view=usage view=ended view=apps&page=2 view=apps&state=pending";
    assert_eq!(queries.split(' ').map(title).collect::<BTreeSet<_>>().len(), queries.split(' ').count());
}

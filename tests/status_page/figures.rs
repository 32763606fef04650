//! What the page says about a tree.

use std::time::Duration;

use queue_metrics::{App, FinalState, Node, NodeState};

use crate::site::{Reader, Site};
use crate::{assert_has, one, size};

crate::in_markup_and_chromium! {
    a_starved_queue_shows_its_guarantee_and_wait,
    each_type_and_partition_has_its_own_limit,
    partitions_are_apart_without_nodes,
    a_queue_shows_every_user_and_live_app,
    a_figure_below_zero_is_noticed_where_it_arose,
    of_many_users_below_zero_the_first_by_name_are_noticed,
    a_ratio_is_shown_as_the_limit,
    users_are_listed_without_user_metrics,
    the_cards_cover_every_top_queue,
    a_full_queue_shows_pending_and_reserved,
    nodes_show_their_state_and_load,
}

fn a_starved_queue_shows_its_guarantee_and_wait(reader: Reader) {
    let mut site = Site::new(reader);
    site.queue("root.fed").allocate_resources("bob", &one(size(1)));
    site.queue("root.etl").set_guaranteed_resources(&size(400));
    assert_eq!(site.read("", "starved"), "");

    let app = site.queue("root.etl").track(App::new("app_1", "alice"));
    let _request = app.request(2, &size(8));
    site.clock.advance(Duration::from_secs(750));
    let row = "root.etl nothing 400 GB, 400 cores guaranteed 16 GB, 16 cores 12 min 30 s";
    assert_eq!(site.read("", "starved"), format!("Starved Queue Holds Is due Waits for Longest wait {row}"));
    assert_has(&site.read("", "queues"), &["etl starved longest wait 12 min 30 s", "400 GB guaranteed"]);
    assert_eq!(site.read("queue=root.fed", "starved"), "");
    assert!(site.get("/").body().split("<section").nth(1).unwrap().starts_with(" id=\"starved\""));
}

fn each_type_and_partition_has_its_own_limit(reader: Reader) {
    let mut site = Site::new(reader);
    let _nodes =
        [Node::new("n1", size(64).with("gpu", 8)), Node::new("n2", size(512)).with_partition("highmem")]
            .map(|node| site.tree.track_node(node).unwrap());
    let queue = site.queue("root.a");
    queue.partition("highmem").set_max_resources(&size(256));
    queue.allocate_resources("alice", &one(size(10).with("gpu", 3)));
    queue.partition("highmem").allocate_resources("alice", &one(size(200)));

    let default = "default partition Memory 10 GB of 64 GB Virtual cores 10 of 64 gpu 3 of 8";
    assert_has(&site.read("queue=root.a", "queues"), &[default, "partition highmem Memory 200 GB of 256 GB"]);
    assert_has(&site.read("", "cards"), &[default, "partition highmem Memory 200 GB of 512 GB"]);
    assert_has(&site.read("", "users"), &["10 GB, 10 cores, 3 gpu 200 GB, 200 cores partition highmem"]);
}

fn partitions_are_apart_without_nodes(reader: Reader) {
    let mut site = Site::new(reader);
    let queue = site.queue("root.a");
    queue.set_max_resources(&size(64));
    queue.allocate_resources("alice", &one(size(10)));
    queue.partition("highmem").allocate_resources("alice", &one(size(200)));
    let parts = ["Memory 10 GB of 64 GB", "partition highmem Memory 200 GB Virtual"];
    assert_has(&site.read("queue=root.a", "queues"), &parts);
}

fn a_queue_shows_every_user_and_live_app(reader: Reader) {
    let mut site = Site::new(reader);
    let _handles = [1, 2, 3, 4, 5, 6].map(|number| {
        let mut app =
            site.queue("root.a.b").track(App::new(format!("app_{number}"), format!("user{number}")));
        app.run_attempt();
        (app.allocate(&one(size(number + 1))), app.request(1, &size(number * 10)), app)
    });
    site.queue("root.a").track(App::new("ended", "user1")).finish(FinalState::Completed);
    let elsewhere = site.queue("root.ab").track(App::new("elsewhere", "user1"));
    let _held = elsewhere.allocate(&one(size(100)));
    site.clock.advance(Duration::from_secs(5));

    let (mut users, mut apps) = (String::new(), String::new());
    for number in (1..=6).rev() {
        let amounts = format!("{0} GB, {0} cores {1} GB, {1} cores", number + 1, number * 10);
        users += &format!(" user{number} 1 running {amounts}");
        apps += &format!(" app_{number} user{number} root.a.b running {amounts} longest wait 5 s");
    }
    assert_eq!(
        site.read("queue=root.a", "users"),
        format!("Users User Apps Holds Reserved Waits for{users}")
    );
    assert_eq!(
        site.read("queue=root.a", "apps"),
        format!("Live apps App User Queue State Holds Waits for{apps}")
    );
    let of_one = site.read("user=user1", "apps");
    assert!(
        of_one.contains("elsewhere") && of_one.contains("app_1") && !of_one.contains("app_2"),
        "{of_one}"
    );
}

fn a_figure_below_zero_is_noticed_where_it_arose(reader: Reader) {
    let mut site = Site::new(reader);
    site.queue("root.ok").allocate_resources("bob", &one(size(1)));
    assert_eq!(site.read("", "notices"), "");
    site.queue("root.a.b").release_resources("alice", &one(size(2)));
    for query in ["", "queue=root.ok", "view=nodes"] {
        let notices = site.read(query, "notices");
        assert_has(&notices, &["below zero in queue root.a.b, for user alice", "AllocatedMB is -2048"]);
        assert_eq!(notices.matches("below zero").count(), 1, "{notices}");
    }
    site.queue("root.a.b").allocate_resources("alice", &one(size(2)));
    assert_eq!(site.read("", "notices"), "");
}

fn of_many_users_below_zero_the_first_by_name_are_noticed(reader: Reader) {
    let mut site = Site::new(reader);
    for number in 0..1000 {
        site.queue("root.a").release_resources(&format!("u{number:03}"), &one(size(1)));
    }
    assert_has(&site.read("view=nodes", "notices"), &["user u000", "user u001", "user u002", "user u003"]);
}

fn a_ratio_is_shown_as_the_limit(reader: Reader) {
    let mut site = Site::new(reader);
    site.queue("root.a").capacity().unwrap().set_max_capacity(0.7);
    site.queue("root.a.b").capacity().unwrap().set_max_capacity(0.5);
    site.queue("root.a.c").capacity().unwrap().set_max_absolute_capacity(0.1);
    assert_has(
        &site.read("queue=root.a", "queues"),
        &["at most 70% of its parent's limit", "10% of the cluster"],
    );

    let _node = site.tree.track_node(Node::new("n1", size(100).with("gpu", 10))).unwrap();
    let limits = [
        "a 0 running Memory 0 GB of 70 GB Virtual cores 0 of 70 gpu 0 of 7",
        "b 0 running Memory 0 GB of 35 GB Virtual cores 0 of 35 gpu 0 of 3",
        "c 0 running Memory 0 GB of 10 GB Virtual cores 0 of 10 gpu 0 of 1",
    ];
    assert_has(&site.read("queue=root.a", "queues"), &limits);
}

fn users_are_listed_without_user_metrics(reader: Reader) {
    let mut site = Site::with(reader, |tree| tree.user_metrics(false));
    let _app = site.queue("root.a").track(App::new("app_1", "alice"));
    assert_has(&site.read("", "users"), &["alice"]);
    assert_has(&site.read("", "apps"), &["app_1 alice"]);
}

fn the_cards_cover_every_top_queue(reader: Reader) {
    let mut site = Site::new(reader);
    let _handles = [("root", 2), ("other", 3)].map(|(top, amount)| {
        site.queue(top).set_max_resources(&size(10));
        let mut app = site.queue(top).track(App::new(top, "alice"));
        app.run_attempt();
        (app.allocate(&one(size(amount))), app)
    });
    assert_has(&site.read("", "cards"), &["Apps in all queues 2 running", "All queues Memory 5 GB of 20 GB"]);
    let rows = ["other 1 running Memory 3 GB of 10 GB", "root 1 running Memory 2 GB of 10 GB"];
    assert_has(&site.read("", "queues"), &rows);
    assert_has(&site.read("", "users"), &["alice 2 running 5 GB"]);
}

fn a_full_queue_shows_pending_and_reserved(reader: Reader) {
    let mut site = Site::new(reader);
    site.queue("root").set_max_resources(&size(8));
    let app = site.queue("root").track(App::new("app_1", "alice"));
    let _handles = (app.allocate(&one(size(8))), app.reserve(&size(2)), app.request(1, &size(6)));
    assert_has(&site.read("", "queues"), &["Memory 8 GB of 8 GB 2 GB reserved 6 GB pending"]);
    assert_has(&site.read("", "apps"), &["2 GB, 2 cores reserved 6 GB, 6 cores"]);
    assert_has(site.get("/").body(), &[r#"class="pending" x="62.5%" width="37.5%""#]);
}

fn nodes_show_their_state_and_load(reader: Reader) {
    let mut site = Site::new(reader);
    let [busy, lost] = ["n1", "n2"].map(|id| site.tree.track_node(Node::new(id, size(16))).unwrap());
    lost.set_state(NodeState::Lost);
    let app = site.queue("root").track(App::new("app_1", "alice"));
    let _held = app.request(1, &size(4)).allocate_on(&busy, 1).unwrap();
    assert_has(&site.read("", "cards"), &["Nodes 1 active 1 lost"]);
    assert_has(&site.read("", "nodes"), &["n1 active Memory 4 GB of 16 GB", "n2 lost"]);
    assert!(!site.read("view=nodes&q=lost", "nodes").contains("n1"));
}

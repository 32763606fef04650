//! What the page says about a tree.

use std::time::Duration;

use metrics2::config::Configuration;
use queue_metrics::{App, FinalState, Node, NodeState, QueueDefinitions, QueueTree, Resource, Scheduler};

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
    a_fair_queue_is_full_across_partitions,
    a_guarantee_without_a_bound_is_no_limit,
    a_stopped_queue_is_marked,
    a_scheduler_is_named_only_if_it_is_known,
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
    let holder = "root.fed holds 1 GB, 1 core with no guarantee Users: bob 1 GB, 1 core";
    let titles = "Queue Holds Is due Waits for Longest wait Who holds it";
    assert_eq!(site.read("", "starved"), format!("Starved {titles} {row} {holder}"));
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
    // Of 14 in all, 2 are reserved and 4 more are pending.
    let parts = [r#"class="reserved" x="57.1%" width="14.3%""#, r#"class="pending" x="71.4%" width="28.6%""#];
    assert_has(site.get("/").body(), &parts);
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

fn a_fair_queue_is_full_across_partitions(reader: Reader) {
    let file =
        "<allocations><queue name='a'><maxResources>8192 mb, 8 vcores</maxResources></queue></allocations>";
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fair-scheduler.xml");
    std::fs::write(&path, file).unwrap();
    let definitions = QueueDefinitions::from_fair_file(&path, &Configuration::new()).unwrap();
    let mut site = Site::with(reader, |tree| tree.scheduler(Scheduler::Fair).definitions(definitions));
    let _nodes = [Node::new("n1", size(64)), Node::new("n2", size(64)).with_partition("red")]
        .map(|node| site.tree.track_node(node).unwrap());
    site.queue("root.a").allocate_resources("alice", &one(size(4)));
    site.queue("root.a").partition("red").allocate_resources("alice", &one(size(4)));
    let parts = ["Memory 8 GB of 8 GB Virtual cores 8 of 8", "of which 4 GB, 4 cores in partition red"];
    assert_has(&site.read("queue=root.a", "queues"), &parts);
    assert_has(
        site.get("/?queue=root.a&view=queues").body(),
        &[r#"class="allocated" x="0.0%" width="100.0%""#],
    );
    assert_has(&site.read("", "queues"), &["root 0 running Memory 8 GB of 128 GB"]);
}

fn a_guarantee_without_a_bound_is_no_limit(reader: Reader) {
    let mut site = Site::new(reader);
    site.queue("root.a").set_guaranteed_resources(&Resource::new(i64::MAX, 4).with("gpu", i64::MAX));
    let app = site.queue("root.a").track(App::new("app_1", "alice"));
    let _handles = (app.allocate(&one(size(1))), app.request(1, &size(1)));
    assert_has(&site.read("", "queues"), &["1 GB pending guaranteed: no limit"]);
    assert_has(&site.read("", "starved"), &["no limit on memory, 4 cores, no limit on gpu guaranteed"]);
    let page = site.get("/").into_body();
    assert!(!page.contains("PB") && !page.contains("922337"), "{page}");
}

fn a_stopped_queue_is_marked(reader: Reader) {
    let mut file = Configuration::new();
    for (key, value) in
        [("queues", "a,b"), ("a.capacity", "50"), ("b.capacity", "50"), ("b.state", "STOPPED")]
    {
        file.set(&format!("yarn.scheduler.capacity.root.{key}"), value);
    }
    let definitions = QueueDefinitions::from_capacity_configuration(&file).unwrap();
    let mut site = Site::with(reader, |tree| tree.definitions(definitions));
    site.queue("root.b.below");
    let queues = site.read("", "queues");
    assert_has(&queues, &[" b stopped ", " below stopped "]);
    assert_eq!(queues.matches("stopped").count(), 2);
}

fn a_scheduler_is_named_only_if_it_is_known(reader: Reader) {
    assert_has(&Site::new(reader).read("", "provenance"), &["Scheduler: Capacity."]);
    let unknown = Site::with(reader, |_| QueueTree::builder()).read("", "provenance");
    assert!(unknown.starts_with("Figures as of "), "{unknown}");
}

//! The table of apps.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

use metrics2::MetricsSystem;
use queue_metrics::{App, AppInfo, AppState, FinalState, QueueTree, Resource};

use crate::{Rig, size, small};

#[test]
fn an_app_tells_its_story_and_is_remembered_after_its_end() {
    let rig = Rig::new();
    let at = |seconds| Some(UNIX_EPOCH + Duration::from_secs(seconds));
    let info = || rig.tree.app("a").unwrap();
    rig.pass(1);
    let mut app = rig
        .queue("root.a")
        .track(App::new("a", "ann").with_name("nightly").with_app_type("SPARK").with_tags(["x"]));
    assert_eq!((info().state(), info().app()), (AppState::New, app.app()));
    app.submit_attempt();
    let _held = (app.request(2, &size(1)), app.partition("x").allocate(&small(3)), app.reserve(&size(4)));
    rig.pass(2);
    assert_eq!((info().state(), info().oldest_pending()), (AppState::Pending, Some(Duration::from_secs(2))));
    assert_eq!([info().pending(), info().allocated(), info().reserved()], [&size(2), &size(3), &size(4)]);

    app.run_attempt();
    app.move_to(&rig.queue("root.b")).unwrap();
    app.set_priority(7);
    app.set_progress(1.5);
    app.set_url("http://master");
    app.set_diagnostics(&("é".repeat(40_000) + "the cause"));
    rig.pass(4);
    app.finish(FinalState::Failed);
    rig.pass(8);

    let ended = info();
    assert_eq!((ended.state(), ended.queue()), (AppState::Ended(FinalState::Failed), "root.b"));
    assert_eq!([Some(ended.submitted_at()), ended.started_at(), ended.finished_at()], [1, 3, 7].map(at));
    assert_eq!(
        (ended.resource_seconds().vcores(), ended.allocated(), ended.oldest_pending()),
        (18, &size(0), None)
    );
    assert_eq!((ended.app().name(), ended.app().priority(), ended.progress()), (Some("nightly"), 7, 1.0));
    assert!(ended.diagnostics().is_some_and(|text| text.len() == 65_535 && text.ends_with("éthe cause")));
    assert_eq!(ended.url(), Some("http://master"));
}

#[test]
fn apps_are_listed_newest_first_and_can_be_picked_by_queue() {
    let rig = Rig::new();
    let _apps = [("1", "root.a"), ("2", "root.ab"), ("3", "root.a.b")]
        .map(|(id, path)| rig.queue(path).track(App::new(id, "ann")));
    let within = |path| {
        rig.tree.apps().filter(|app| app.is_in(path)).map(|app| app.id().to_owned()).collect::<String>()
    };
    assert_eq!(["root", "root.a", "roo"].map(within), ["321", "31", ""]);
}

#[test]
fn live_apps_that_share_an_id_are_all_listed_and_a_look_up_finds_the_newest() {
    let rig = Rig::new();
    let [_old, new] = ["ann", "bob"].map(|user| rig.queue("root").track(App::new("a", user)));
    assert_eq!((rig.tree.apps().count(), rig.tree.app("a").unwrap().user()), (2, "bob"));
    new.finish(FinalState::Completed);
    assert_eq!(rig.tree.app("a").unwrap().user(), "ann");
    assert!(rig.tree.app("").is_none() && rig.tree.app("b").is_none());
}

#[test]
fn only_the_last_thousand_apps_to_end_are_remembered() {
    let rig = Rig::new();
    let root = rig.queue("root");
    let [_live, long] = ["live", "long"].map(|id| root.track(App::new(id, "ann")));
    for number in 0..1005 {
        root.track(App::new(number.to_string(), "ann")).finish(FinalState::Completed);
    }
    long.finish(FinalState::Completed);
    assert_eq!(rig.tree.apps().count(), 1001);
    assert_eq!(["live", "long", "5", "6"].map(|id| rig.tree.app(id).is_some()), [true, true, false, true]);
}

#[test]
fn the_tables_agree_with_the_sums_of_their_snapshot_while_threads_write() {
    let tree = QueueTree::builder().user_metrics(true).register(&MetricsSystem::new("Test")).unwrap();
    let queues = ["root.a", "root.b"].map(|path| tree.queue(path).unwrap());
    let nodes = ["m", "n"].map(|id| tree.track_node(queue_metrics::Node::new(id, size(100))).unwrap());
    let is_done = AtomicBool::new(false);
    let write = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        while !is_done.load(Relaxed) {
            let mut app = queues[random.usize(..2)].track(App::new("app", "ann"));
            app.run_attempt();
            let mut request = app.request(9, &size(1));
            let mut held: Vec<_> =
                (0..4).map(|_| request.allocate_on(&nodes[random.usize(..2)], 2)).collect();
            app.move_to(&queues[random.usize(..2)]).unwrap();
            nodes[0].set_partition(["", "x"][random.usize(..2)]);
            held.truncate(2);
            if random.bool() { app.detach() } else { app.finish(FinalState::Completed) }
        }
    };
    let (mut busy, mut faults) = (0, Vec::new());
    std::thread::scope(|scope| {
        for seed in 0..3 {
            scope.spawn(move || write(seed));
        }
        while busy < 200 {
            let snapshot = tree.snapshot();
            for queue in &snapshot.queues {
                let apps = || snapshot.apps.iter().filter(|app| app.is_in(&queue.path));
                let sum = |part: fn(&AppInfo) -> &Resource| apps().fold(size(0), |sum, app| sum + part(app));
                let running = apps().filter(|app| app.state() == AppState::Running).count() as i64;
                if (sum(AppInfo::allocated), sum(AppInfo::pending), running)
                    != (queue.allocated.clone(), queue.pending.clone(), queue.apps_running)
                {
                    faults.push(format!("{queue:?}"));
                }
            }
            let on_nodes = snapshot.nodes.iter().fold(size(0), |sum, node| sum + node.allocated());
            if on_nodes != snapshot.queues[0].allocated {
                faults.push(format!("{:?}", snapshot.nodes));
            }
            busy += usize::from(!on_nodes.is_zero());
        }
        is_done.store(true, Relaxed);
    });
    assert_eq!((faults, tree.audit()), (vec![], vec![]));
}

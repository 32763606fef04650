//! The cap on users, and their expiry.

use std::time::Duration;

use queue_metrics::App;

use crate::{MINUTE, Rig, size, small};

const OVERFLOW: &str = ",user=__overflow__";

#[test]
fn users_past_the_cap_count_as_one_in_the_whole_tree() {
    let rig = Rig::with(|tree| tree.max_users(2));
    for (path, user) in
        [("root.a", "u1"), ("root.b", "u2"), ("root.a", "u3"), ("root.b", "u4"), ("root.b", "u1")]
    {
        rig.queue(path).allocate_resources(user, &small(1));
    }
    let keys = ["", ",user=u1", ",user=u2", OVERFLOW, ",q1=a,user=__overflow__"];
    assert_eq!(keys.map(|keys| rig.gauge(keys, "AllocatedContainers")), [5, 2, 1, 2, 1]);
    assert!(!rig.has(",user=u3"));
}

#[test]
fn the_default_cap_is_ten_thousand() {
    let rig = Rig::new();
    let root = rig.queue("root");
    (0..10_003).for_each(|user| root.allocate_resources(&user.to_string(), &small(1)));
    assert_eq!(rig.gauge(OVERFLOW, "AllocatedContainers"), 3);
}

#[test]
fn only_a_user_who_holds_nothing_expires() {
    let rig = Rig::with(|tree| tree.user_expiry(10 * MINUTE));
    let queue = rig.queue("root.a");
    for user in ["idle", "busy"] {
        queue.allocate_resources(user, &small(1));
    }
    queue.release_resources("idle", &small(1));
    let _app = queue.track(App::new("app", "tracked"));
    let present = || ["idle", "busy", "tracked"].map(|user| rig.has(&format!(",user={user}")));
    assert_eq!(present(), [true; 3]);
    rig.clock.advance(9 * MINUTE);
    assert_eq!(present(), [true; 3]);
    rig.clock.advance(MINUTE);
    assert_eq!(present(), [false, true, true]);
    assert_eq!(
        (rig.counter("", "AggregateContainersAllocated"), rig.gauge("", "AllocatedContainers")),
        (2, 1)
    );
}

#[test]
fn a_freed_place_is_given_out_only_while_the_overflow_user_holds_nothing() {
    let rig = Rig::with(|tree| tree.max_users(1).user_expiry(Duration::ZERO));
    let queue = rig.queue("root");
    for user in ["first", "second"] {
        queue.allocate_resources(user, &small(1));
    }
    queue.release_resources("first", &small(1));
    rig.system.snapshot();
    assert!(!rig.has(",user=first"));

    queue.release_resources("second", &small(1));
    assert_eq!(rig.findings(), [""; 0]);
    queue.allocate_resources("third", &small(1));
    assert_eq!(rig.gauge(",user=third", "AllocatedContainers"), 1);
}

#[test]
fn a_user_who_expires_during_an_overflow_comes_back_under_their_own_name() {
    let rig = Rig::with(|tree| tree.max_users(1).user_expiry(Duration::ZERO));
    let queue = rig.queue("root");
    queue.allocate_resources("regular", &small(1));
    queue.allocate_resources("visitor", &small(1));
    queue.release_resources("regular", &small(1));
    rig.system.snapshot();
    assert!(!rig.has(",user=regular"));
    queue.allocate_resources("regular", &small(2));
    assert_eq!([",user=regular", OVERFLOW].map(|keys| rig.gauge(keys, "AllocatedContainers")), [2, 1]);
}

#[test]
fn users_show_again_once_a_burst_has_expired() {
    let rig = Rig::with(|tree| tree.max_users(100).user_expiry(MINUTE));
    let queue = rig.queue("root");
    for second in 0..300 {
        let burst = if second == 10 { 101 } else { 0 };
        for user in (0..burst).map(|number| format!("burst{number}")) {
            queue.allocate_resources(&user, &small(1));
            queue.release_resources(&user, &small(1));
        }
        queue.allocate_resources(&format!("user{second}"), &small(1));
        if second >= 5 {
            queue.release_resources(&format!("user{}", second - 5), &small(1));
        }
        assert_eq!(rig.findings(), [""; 0]);
        assert!(second != 20 || rig.gauge(OVERFLOW, "AllocatedContainers") == 5);
        rig.clock.advance(Duration::from_secs(1));
    }
    assert_eq!(rig.gauge(",user=user299", "AllocatedContainers"), 1);
    assert!(!rig.has(OVERFLOW));
}

#[test]
fn users_expire_alike_whether_or_not_anybody_reads() {
    let outcome = |reads: bool| {
        let rig = Rig::with(|tree| tree.max_users(10).user_expiry(MINUTE));
        let queue = rig.queue("root");
        for number in 0..200 {
            rig.clock.advance(60 * MINUTE);
            for user in [&format!("user{number}"), "regular"] {
                if reads {
                    rig.findings();
                }
                queue.allocate_resources(user, &small(1));
                queue.release_resources(user, &small(1));
            }
        }
        (
            rig.has(OVERFLOW),
            [",user=user199", ",user=regular", ""]
                .map(|keys| rig.counter(keys, "AggregateContainersAllocated")),
        )
    };
    assert_eq!([false, true].map(outcome), [(false, [1, 1, 400]); 2]);
}

#[test]
fn a_users_getters_give_what_their_sources_show() {
    let rig = Rig::new();
    let (root, leaf) = (rig.queue("root"), rig.queue("root.a.b"));
    let mut app = leaf.track(queue_metrics::App::new("app", "ann"));
    app.run_attempt();
    let _held = (app.request(3, &size(1)), app.allocate(&small(2)), app.partition("x").reserve(&size(5)));
    app.allocate(&small(1)).preempt(MINUTE);
    rig.queue("root.c").allocate_resources("ann", &small(4));
    rig.queue("root.c").allocate_resources("bob", &small(8));
    leaf.set_available_resources_to_user("ann", &size(7));
    rig.pass(10);

    let ann = root.user("ann");
    assert_eq!((ann.allocated_vcores(), ann.pending_containers(), ann.apps_running()), (6, 3, 1));
    assert_eq!(ann.allocated_mb(), rig.gauge(",user=ann", "AllocatedMB"));
    assert_eq!((ann.aggregate_vcore_seconds_preempted(), ann.resource_seconds().vcores()), (60, 60));
    assert_eq!((ann.reserved_vcores(), ann.partition("x").reserved_vcores()), (0, 5));
    assert_eq!((ann.available_vcores(), leaf.user("ann").available_vcores()), (0, 7));
    assert_eq!((leaf.user("ann").allocated_vcores(), leaf.user("bob").allocated_vcores()), (2, 0));
    assert_eq!(root.user("nobody").apps_submitted(), 0);
    assert!(!rig.has(",user=nobody"));
}

#[test]
fn users_are_kept_when_they_are_not_published() {
    let rig = Rig::with(|tree| tree.user_metrics(false));
    let (root, leaf) = (rig.queue("root"), rig.queue("root.a"));
    let sources = || rig.system.snapshot().sources().count();
    let before = sources();
    leaf.partition("x").set_available_resources_to_user("ann", &size(7));
    assert_eq!((leaf.user("ann").partition("x").available_vcores(), sources()), (7, before));

    leaf.allocate_resources("ann", &small(2));
    rig.pass(10);
    assert_eq!((root.user("ann").allocated_vcores(), root.user("ann").resource_seconds().vcores()), (2, 20));
    assert_eq!(rig.tree.snapshot().queues[0].top_users().collect::<Vec<_>>(), [("ann", &size(2))]);
    assert!(!rig.has(",user=ann") && !rig.has(",q1=a,user=ann"));
    assert!(!metrics2::jmx::encode(&rig.system.snapshot()).contains("user="));
}

#[test]
fn an_idle_share_of_a_queue_expires_and_its_counts_stay_above() {
    for reads in [false, true] {
        let rig = Rig::with(|tree| tree.user_expiry(30 * MINUTE));
        let paths: Vec<_> = (0..300).map(|team| format!("root.team{team}.etl")).collect();
        for path in &paths {
            rig.queue(path).allocate_resources("ann", &small(1));
            rig.clock.advance(10 * MINUTE);
            rig.queue(path).release_resources("ann", &small(1));
            if reads {
                rig.findings();
            }
        }
        let has_ann = |path: &&str| rig.queue(path).user("ann").aggregate_containers_allocated() > 0;
        assert_eq!(paths.iter().map(String::as_str).filter(has_ann).collect::<Vec<_>>(), paths[297..]);
        let keys = [",q1=team296,q2=etl", ",q1=team296", ",q1=team297"];
        assert_eq!(keys.map(|keys| rig.has(&format!("{keys},user=ann"))), [false, false, true]);
        let names = ["AggregateContainersAllocated", "AggregateVcoreSeconds"];
        for keys in ["", ",user=ann"] {
            assert_eq!(names.map(|name| rig.counter(keys, name)), [300, 300 * 600], "{keys}");
        }
    }
}

#[test]
fn shares_expire_alike_whenever_the_tree_is_read() {
    let paths = ["root", "root.a", "root.a.x", "root.a.y", "root.b.x", "other"];
    let outcome = |seed: u64, reads_every: u64| {
        let rig = Rig::with(|tree| tree.user_expiry(4 * MINUTE));
        let (queues, mut random) = (paths.map(|path| rig.queue(path)), seed);
        for step in 1..=40 {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let queue = &queues[(random >> 33) as usize % paths.len()];
            queue.allocate_resources("ann", &small(1));
            queue.release_resources("ann", &small(1));
            rig.clock.advance(MINUTE);
            if step % reads_every == 0 {
                assert_eq!(rig.findings(), [""; 0]);
            }
        }
        let counts = queues.map(|queue| queue.user("ann").aggregate_containers_allocated());
        (counts, rig.system.snapshot().sources().count())
    };
    for seed in 0..50 {
        assert_eq!([7, 100].map(|reads_every| outcome(seed, reads_every)), [outcome(seed, 1); 2], "{seed}");
    }
}

#[test]
fn a_share_that_a_removed_queue_left_to_its_parent_expires_too() {
    let rig = Rig::with(|tree| tree.user_expiry(10 * MINUTE));
    rig.queue("root.busy").allocate_resources("ann", &small(1));
    rig.queue("root.a.gone").allocate_resources("ann", &small(2));
    rig.queue("root.a.gone").release_resources("ann", &small(2));
    rig.clock.advance(5 * MINUTE);
    rig.tree.remove_queue("root.a.gone").unwrap();
    rig.clock.advance(4 * MINUTE);
    assert!(rig.has(",q1=a,user=ann"));
    rig.clock.advance(MINUTE);
    assert_eq!(
        (rig.has(",q1=a,user=ann"), rig.counter(",user=ann", "AggregateContainersAllocated")),
        (false, 3)
    );
}

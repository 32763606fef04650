//! Whether ten times the queues, users or removals take no more than twelve times as long.

use std::fmt::Write;
use std::ops::Range;
use std::time::{Duration, Instant};

use metrics2::config::Configuration;
use metrics2::{ManualClock, MetricsCollector, MetricsSource, MetricsSystem};
use queue_metrics::events::Replay;
use queue_metrics::{App, Containers, QueueDefinitions, QueueTree, QueueTreeBuilder, Resource};

use crate::race::{at_most, median};

const ROUNDS: usize = 5;
const REMEMBERED_QUEUES: usize = 1000;

/// Sets up a job of the given size, and times it. It also returns the tree that it has filled.
type Job = fn(usize) -> (Duration, QueueTree);

pub(crate) fn run() {
    println!("\ntime for ten times the work");
    let jobs: [(&str, usize, Job); 9] = [
        ("short-lived queues, beside as many users", 1000, short_lived_queues),
        ("one user in each queue, in any order", 9000, one_user_everywhere),
        ("removing queues that are still held", 6000, remove_held_queues),
        ("an audit after each user, with expiry", 2000, audit_each_user),
        ("restating nodes, apps and containers", 2000, restate),
        ("moving each busy node to another partition", 2000, relabel),
        ("partitions that are used in turn", 2000, partitions_in_turn),
        ("capacity queues on demand, reading each hundredth", 2000, capacity_on_demand),
        ("fair queues on demand, reading each hundredth", 2000, fair_on_demand),
    ];
    for (name, size, job) in jobs {
        let ratios = (0..ROUNDS).map(|_| growth(job, size)).collect();
        at_most(&format!("{name}, from {size}"), median(ratios), 12.0);
    }
}

/// Ten small jobs are kept until all are done. Else each would reuse the last one's memory, while the large job pays the
/// kernel for new pages.
fn growth(job: Job, size: usize) -> f64 {
    let (large, _) = job(10 * size);
    let small: Vec<_> = (0..10).map(|_| job(size)).collect();
    large.div_duration_f64(small.iter().map(|(time, _)| *time).sum::<Duration>() / 10)
}

fn builder() -> QueueTreeBuilder {
    QueueTree::builder().user_metrics(true).max_users(usize::MAX)
}

fn register(builder: QueueTreeBuilder) -> QueueTree {
    builder.register(&MetricsSystem::new("Bench")).expect("a new system")
}

fn visit(tree: &QueueTree, path: &str, user: &str) {
    let (queue, one) =
        (tree.queue(path).expect("a legal path"), Containers::each(1, Resource::new(1, 1)).leave_pending());
    queue.allocate_resources(user, &one);
    queue.release_resources(user, &one);
}

fn timed(tree: &QueueTree, work: impl FnOnce()) -> (Duration, QueueTree) {
    let started = Instant::now();
    work();
    (started.elapsed(), tree.clone())
}

fn short_lived_queues(size: usize) -> (Duration, QueueTree) {
    let tree = register(builder());
    for user in 0..size {
        visit(&tree, "root.home", &format!("user{user}"));
    }
    let come_and_go = |queues: Range<usize>| {
        for queue in queues {
            let path = format!("root.q{queue}");
            visit(&tree, &path, "user0");
            tree.remove_queue(&path).expect("an idle queue");
        }
    };
    // Only after these does a removal also free an older queue, as each does in the long run.
    come_and_go(0..REMEMBERED_QUEUES);
    timed(&tree, || come_and_go(REMEMBERED_QUEUES..REMEMBERED_QUEUES + size))
}

fn partitions_in_turn(size: usize) -> (Duration, QueueTree) {
    let (tree, one) = (register(builder()), Containers::each(1, Resource::new(1, 1)));
    let queue = tree.queue("root.a").expect("a legal path");
    timed(&tree, || {
        for label in (0..size).map(|number| format!("p{number}")) {
            queue.partition(&label).incr_pending_resources("ann", &one);
            queue.partition(&label).decr_pending_resources("ann", &one);
        }
        assert_eq!(queue.partition("p0").pending_mb(), 0);
    })
}

fn one_user_everywhere(size: usize) -> (Duration, QueueTree) {
    let tree = register(builder().user_expiry(Duration::from_secs(3600)));
    timed(&tree, || {
        for step in 0..size {
            // A prime stride comes to each queue once, out of order.
            visit(&tree, &format!("root.q{}", step * 7919 % size), "ann");
        }
        assert!(tree.audit().is_empty());
    })
}

fn remove_held_queues(size: usize) -> (Duration, QueueTree) {
    let tree = register(builder());
    let queues: Vec<_> =
        (0..size).map(|queue| tree.queue(&format!("root.q{queue}")).expect("a legal path")).collect();
    timed(&tree, || {
        for queue in &queues {
            queue.reject_app(&App::new("app", "ann"));
            tree.remove_queue(queue.path()).expect("an idle queue");
        }
    })
}

fn audit_each_user(size: usize) -> (Duration, QueueTree) {
    let tree = register(builder().user_expiry(Duration::from_secs(3600)));
    timed(&tree, || {
        for user in 0..size {
            visit(&tree, "root.a", &format!("user{user}"));
            assert!(tree.audit().is_empty());
        }
    })
}

fn capacity_on_demand(size: usize) -> (Duration, QueueTree) {
    let mut configuration = Configuration::new();
    configuration.set("yarn.scheduler.capacity.root.auto-queue-creation-v2.enabled", "true");
    on_demand(QueueDefinitions::from_capacity_configuration(&configuration).expect("a valid file"), size)
}

fn fair_on_demand(size: usize) -> (Duration, QueueTree) {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, "<allocations/>").expect("room for it");
    on_demand(QueueDefinitions::from_fair_file(&file, &Configuration::new()).expect("a valid file"), size)
}

/// Each read takes in the new queues and divides the cluster again. It is of one queue's source, since the output of
/// whole scrapes would itself grow with the square.
fn on_demand(definitions: QueueDefinitions, size: usize) -> (Duration, QueueTree) {
    let tree = register(builder().definitions(definitions));
    tree.cluster().set_capability(&Resource::new(1 << 30, 1 << 20));
    timed(&tree, || {
        for number in 1..=size {
            let queue = tree.queue(&format!("root.q{number}")).expect("a legal path");
            if number % 100 == 0 {
                queue.get_metrics(&mut MetricsCollector::new(), true);
            }
        }
    })
}

fn restate(size: usize) -> (Duration, QueueTree) {
    let (mut replay, log) = busy_cluster(size);
    timed(&replay.tree().clone(), || {
        apply(&mut replay, &format!("{{\"op\":\"begin_restate\"}}\n{log}{{\"op\":\"end_restate\"}}"))
    })
}

fn relabel(size: usize) -> (Duration, QueueTree) {
    let (mut replay, _) = busy_cluster(size);
    let line = |node| format!(r#"{{"op":"set_node","node":"n{node}","partition":"x"}}"#);
    let log = (0..size).map(line).collect::<Vec<_>>().join("\n");
    timed(&replay.tree().clone(), || apply(&mut replay, &log))
}

/// As many nodes as apps, each app with a container on one, and the log that states them.
fn busy_cluster(size: usize) -> (Replay, String) {
    let mut log = String::new();
    for id in 0..size {
        _ = writeln!(
            log,
            r#"{{"op":"set_node","node":"n{id}","resource":{{"vcores":8}}}}
            {{"op":"set_app","app":"a{id}","queue":"root.a","user":"ann","state":"running"}}
            {{"op":"set_container","container":"c{id}","app":"a{id}","resource":{{"vcores":1}},"state":"running","node":"n{id}"}}"#
        );
    }
    let system = MetricsSystem::with_clock("Bench", ManualClock::new());
    let mut replay = Replay::new(builder(), &system).expect("a new system");
    apply(&mut replay, &log);
    (replay, log)
}

fn apply(replay: &mut Replay, log: &str) {
    assert!(replay.read(log.as_bytes()).all(|step| step.is_ok()));
}

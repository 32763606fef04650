//! Whether ten times the queues, users or removals take no more than twelve times as long.

use std::fmt::Write;
use std::time::{Duration, Instant};

use metrics2::{ManualClock, MetricsSystem};
use queue_metrics::events::Replay;
use queue_metrics::{App, Containers, QueueTree, QueueTreeBuilder, Resource};

use crate::race::{at_most, median};

const ROUNDS: usize = 5;

/// Sets up a job of the given size, and times it.
type Job = fn(usize) -> Duration;

pub(crate) fn run() {
    println!("\ntime for ten times the work");
    let jobs: [(&str, usize, Job); 6] = [
        ("short-lived queues, beside as many users", 1000, short_lived_queues),
        ("one user in each queue, in any order", 9000, one_user_everywhere),
        ("removing queues that are still held", 6000, remove_held_queues),
        ("an audit after each user, with expiry", 2000, audit_each_user),
        ("restating nodes, apps and containers", 2000, restate),
        ("moving each busy node to another partition", 2000, relabel),
    ];
    for (name, size, job) in jobs {
        let ratios = (0..ROUNDS).map(|_| job(10 * size).div_duration_f64(job(size))).collect();
        at_most(&format!("{name}, from {size}"), median(ratios), 12.0);
    }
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

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

fn short_lived_queues(size: usize) -> Duration {
    let tree = register(builder());
    for user in 0..size {
        visit(&tree, "root.home", &format!("user{user}"));
    }
    timed(|| {
        for queue in 0..size {
            let path = format!("root.q{queue}");
            visit(&tree, &path, "user0");
            tree.remove_queue(&path).expect("an idle queue");
        }
    })
}

fn one_user_everywhere(size: usize) -> Duration {
    let tree = register(builder().user_expiry(Duration::from_secs(3600)));
    timed(|| {
        for step in 0..size {
            // A prime stride comes to each queue once, out of order.
            visit(&tree, &format!("root.q{}", step * 7919 % size), "ann");
        }
        assert!(tree.audit().is_empty());
    })
}

fn remove_held_queues(size: usize) -> Duration {
    let tree = register(builder());
    let queues: Vec<_> =
        (0..size).map(|queue| tree.queue(&format!("root.q{queue}")).expect("a legal path")).collect();
    timed(|| {
        for queue in &queues {
            queue.reject_app(&App::new("app", "ann"));
            tree.remove_queue(queue.path()).expect("an idle queue");
        }
    })
}

fn audit_each_user(size: usize) -> Duration {
    let tree = register(builder().user_expiry(Duration::from_secs(3600)));
    timed(|| {
        for user in 0..size {
            visit(&tree, "root.a", &format!("user{user}"));
            assert!(tree.audit().is_empty());
        }
    })
}

fn restate(size: usize) -> Duration {
    let (mut replay, log) = busy_cluster(size);
    timed(|| apply(&mut replay, &format!("{{\"op\":\"begin_restate\"}}\n{log}{{\"op\":\"end_restate\"}}")))
}

fn relabel(size: usize) -> Duration {
    let (mut replay, _) = busy_cluster(size);
    let line = |node| format!(r#"{{"op":"set_node","node":"n{node}","partition":"x"}}"#);
    let log = (0..size).map(line).collect::<Vec<_>>().join("\n");
    timed(|| apply(&mut replay, &log))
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
    let mut replay = Replay::new(builder().timing(true), &system).expect("a new system");
    apply(&mut replay, &log);
    (replay, log)
}

fn apply(replay: &mut Replay, log: &str) {
    assert!(replay.read(log.as_bytes()).all(|step| step.is_ok()));
}

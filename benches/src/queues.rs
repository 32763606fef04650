//! Allocates and releases in turn, for 100 users in turn.

use std::cell::RefCell;
use std::hint::black_box;

use foldhash::HashMap;
use metrics2::MetricsSystem;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use queue_metrics::{
    Allocation, App, Containers, QueueMetrics, QueueTree, QueueTreeBuilder, Request, Resource,
};

use crate::families::user_names;
use crate::race::{Contestant, Race, at_least, at_most};

const MB: i64 = 2048;

/// What a queue, or a user in it, has when the roll-up is made of prometheus-client's metrics.
#[derive(Default)]
struct Level {
    /// Containers, MB and virtual cores.
    allocated: [Gauge; 3],
    pending: [Gauge; 3],
    containers_allocated: Counter,
    containers_released: Counter,
}

/// Five queues and their users, all through held handles. One lookup finds a user's five levels.
struct Peer {
    queues: [Level; 5],
    users: HashMap<&'static str, [Level; 5]>,
}

impl Peer {
    fn call(&self, user: &str, number: u64) {
        let amounts = black_box([1, MB, 2]);
        for level in self.queues.iter().chain(&self.users[user]) {
            if number.is_multiple_of(2) {
                for (gauge, amount) in level.allocated.iter().zip(amounts) {
                    _ = gauge.inc_by(amount);
                }
                for (gauge, amount) in level.pending.iter().zip(amounts) {
                    _ = gauge.dec_by(amount);
                }
                level.containers_allocated.inc();
            } else {
                for (gauge, amount) in level.allocated.iter().zip(amounts) {
                    _ = gauge.dec_by(amount);
                }
                level.containers_released.inc();
            }
        }
    }
}

struct Ours {
    root: QueueMetrics,
    leaves: [QueueMetrics; 2],
    container: Containers,
}

impl Ours {
    /// Two leaves, `depth` levels below the root.
    fn new(depth: usize) -> Self {
        Self::with(depth, QueueTree::builder())
    }

    fn with(depth: usize, builder: QueueTreeBuilder) -> Self {
        let tree = builder.user_metrics(true).register(&MetricsSystem::new("Bench")).expect("a new system");
        let queue = |path: &str| tree.queue(path).expect("a legal path");
        let leaves = ["a", "b"].map(|leaf| queue(&format!("root{}.{leaf}", ".q".repeat(depth - 1))));
        Self { root: queue("root"), leaves, container: Containers::each(1, Resource::new(MB, 2)) }
    }

    #[inline]
    fn call(&self, leaf: usize, user: &str, number: u64) {
        if number.is_multiple_of(2) {
            self.leaves[leaf].allocate_resources(user, black_box(&self.container));
        } else {
            self.leaves[leaf].release_resources(user, black_box(&self.container));
        }
    }

    fn calls(&self) -> u64 {
        assert_eq!(self.root.allocated_mb(), 0);
        self.root.aggregate_containers_allocated() + self.root.aggregate_containers_released()
    }
}

thread_local! {
    /// A request for each user, and the allocation in hand.
    static HANDLES: RefCell<(Vec<Request>, Option<Allocation>)> = RefCell::default();
}

pub(crate) fn run() {
    let users = user_names();
    let user = |number: u64| black_box(users[(number / 2 % 100) as usize]);
    let peer = Peer {
        queues: Default::default(),
        users: users.iter().map(|&user| (user, Default::default())).collect(),
    };
    let [shallow, middle, deep, read, tracked] = [1, 4, 8, 4, 4].map(Ours::new);
    let timed = Ours::with(4, QueueTree::builder().timing(true));

    let apps: Vec<_> = users.iter().map(|&user| tracked.leaves[0].track(App::new(user, user))).collect();
    HANDLES.set((apps.iter().map(|app| app.request(1 << 30, &Resource::new(MB, 2))).collect(), None));
    let through_handles = |_: usize, number: u64| {
        HANDLES.with_borrow_mut(|(requests, held)| {
            *held = if number.is_multiple_of(2) {
                requests[(number / 2 % 100) as usize].allocate(1)
            } else {
                None
            };
        });
    };
    let write_and_read = |_: usize, number: u64| {
        read.call(0, user(number), number);
        assert_eq!(read.root.allocated_mb(), if number.is_multiple_of(2) { MB } else { 0 });
    };
    let peers_calls = || peer.queues[0].containers_allocated.get() + peer.queues[0].containers_released.get();

    let race = Race { calls: 200_000, ..Race::QUICK };
    let results = race.run(
        "allocate or release by user name",
        &[
            Contestant::new("ours, depth 1", |_, it| shallow.call(0, user(it), it), || shallow.calls()),
            Contestant::new("ours, depth 4", |_, it| middle.call(0, user(it), it), || middle.calls()),
            Contestant::new("ours, depth 8", |_, it| deep.call(0, user(it), it), || deep.calls()),
            Contestant::new("ours, then root's getter", write_and_read, || read.calls()),
            Contestant::new("ours, through handles", through_handles, || tracked.calls()),
            Contestant::new("ours, with timing", |_, it| timed.call(0, user(it), it), || timed.calls()),
            Contestant::new("prometheus-client", |_, it| peer.call(user(it), it), peers_calls),
        ],
    );
    at_least("depth 4: lead over the peer", results.lead_over_peers("ours, depth 4"), 8.0);
    at_most("depth 8: time over depth 1's", results.lead("ours, depth 1", "ours, depth 8"), 1.15);
    at_least("with the getter: lead over the peer", results.lead_over_peers("ours, then root's getter"), 1.5);
    at_most(
        "handles: time over the plain calls'",
        results.lead("ours, depth 4", "ours, through handles"),
        2.0,
    );

    let (shared, separate) = (Ours::new(4), [Ours::new(4), Ours::new(4)]);
    let results = Race { threads: 2, ..race }.run(
        "the same, in different leaves",
        &[
            Contestant::new("one tree", |thread, it| shared.call(thread, user(it), it), || shared.calls()),
            Contestant::new(
                "two trees",
                |thread, it| separate[thread].call(0, user(it), it),
                || separate.iter().map(Ours::calls).sum(),
            ),
        ],
    );
    at_least("throughput over two trees'", results.lead("one tree", "two trees"), 0.85);
}

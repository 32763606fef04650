//! Allocates and releases in turn, for 100 users in turn.

use std::hint::black_box;

use foldhash::HashMap;
use metrics2::{Clock, MetricsSystem, SystemClock};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use queue_metrics::{
    Allocation, App, Containers, Node, QueueMetrics, QueueTree, QueueTreeBuilder, Request, Resource,
    TrackedApp, TrackedNode,
};

use crate::families::user_names;
use crate::floor::Floor;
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
    tree: QueueTree,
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
        Self { root: queue("root"), leaves, container: Containers::each(1, Resource::new(MB, 2)), tree }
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

/// An app with a request for each user, as many nodes, and the allocation in hand.
struct Handles {
    requests: Vec<Request>,
    nodes: Vec<TrackedNode>,
    held: Option<Allocation>,
    _apps: Vec<TrackedApp>,
}

impl Handles {
    fn open(ours: &Ours, leaf: usize, users: &[&str]) -> Self {
        let id = |user: &str| format!("{user}-{leaf}");
        let apps: Vec<_> =
            users.iter().map(|&user| ours.leaves[leaf].track(App::new(id(user), user))).collect();
        let node = |user: &&str| Node::new(id(user), Resource::new(64 * MB, 64));
        Self {
            requests: apps.iter().map(|app| app.request(1 << 30, &Resource::new(MB, 2))).collect(),
            nodes: users.iter().map(|user| ours.tree.track_node(node(user)).expect("a new id")).collect(),
            held: None,
            _apps: apps,
        }
    }

    #[inline]
    fn call(&mut self, number: u64, allocate: impl FnOnce(&mut Request, &TrackedNode) -> Option<Allocation>) {
        let turn = (number / 2 % 100) as usize;
        self.held = if number.is_multiple_of(2) {
            allocate(&mut self.requests[turn], &self.nodes[turn])
        } else {
            None
        };
    }

    #[inline]
    fn call_on_no_node(&mut self, number: u64) {
        self.call(number, |request, _| request.allocate(1));
    }

    #[inline]
    fn call_on_nodes(&mut self, number: u64) {
        self.call(number, |request, node| request.allocate_on(node, 1));
    }
}

pub(crate) fn run() {
    let users = user_names();
    let user = |number: u64| black_box(users[(number / 2 % 100) as usize]);
    let peer = Peer {
        queues: Default::default(),
        users: users.iter().map(|&user| (user, Default::default())).collect(),
    };
    let floor = Floor::new(&users);
    let [shallow, middle, deep, read, read_two, tracked, placed] = [1, 4, 8, 4, 4, 4, 4].map(Ours::new);
    let [untimed, placed_untimed] = [(); 2].map(|()| Ours::with(4, QueueTree::builder().timing(false)));
    let with_gpu = Resource::new(MB, 2).with("yarn.io/gpu", 1);
    let [gpu, two_types] = [with_gpu.clone(), with_gpu.with("pods", 1)]
        .map(|size| Ours { container: Containers::each(1, size), ..Ours::new(4) });

    let handles = |ours: &Ours| [Handles::open(ours, 0, &users)];
    let write_and_read = |ours: &Ours, leaf: u64, number: u64| {
        ours.call(leaf as usize, user(number), number);
        assert_eq!(ours.root.allocated_mb(), if number.is_multiple_of(2) { MB } else { 0 });
    };
    let peers_calls = || peer.queues[0].containers_allocated.get() + peer.queues[0].containers_released.get();

    let race = Race { calls: 200_000, ..Race::QUICK };
    let results = race.run(
        "allocate or release by user name",
        &[
            Contestant::new("depth 1", |_, it| shallow.call(0, user(it), it), || shallow.calls()),
            Contestant::new("depth 4", |_, it| middle.call(0, user(it), it), || middle.calls()),
            Contestant::new("depth 8", |_, it| deep.call(0, user(it), it), || deep.calls()),
            Contestant::new("with a GPU", |_, it| gpu.call(0, user(it), it), || gpu.calls()),
            Contestant::new(
                "with two custom types",
                |_, it| two_types.call(0, user(it), it),
                || two_types.calls(),
            ),
            Contestant::new("then root's getter", |_, it| write_and_read(&read, 0, it), || read.calls()),
            Contestant::new(
                "the same, in two leaves",
                |_, it| write_and_read(&read_two, it / 2 % 2, it),
                || read_two.calls(),
            ),
            Contestant::new("without timing", |_, it| untimed.call(0, user(it), it), || untimed.calls()),
            Contestant::owning("handles, on no node", handles(&tracked), Handles::call_on_no_node, || {
                tracked.calls()
            }),
            Contestant::owning("handles, on nodes", handles(&placed), Handles::call_on_nodes, || {
                placed.calls()
            }),
            Contestant::owning(
                "the same, without timing",
                handles(&placed_untimed),
                Handles::call_on_nodes,
                || placed_untimed.calls(),
            ),
            Contestant::uncounted("a reading of the clock", || _ = black_box(SystemClock.now_millis())),
            Contestant::new("the floor", |_, it| floor.call(user(it), it, &[1, MB, 2]), || floor.calls()),
            Contestant::new("prometheus-client", |_, it| peer.call(user(it), it), peers_calls),
        ],
    );
    for (name, target) in
        [("depth 4", 1.9), ("handles, on nodes", 3.5), ("with a GPU", 1.8), ("then root's getter", 3.5)]
    {
        at_most(&format!("{name}: time over the floor's"), results.lead("the floor", name), target);
    }
    for (name, target) in [("depth 4", 8.0), ("then root's getter", 1.5)] {
        at_least(&format!("{name}: lead over the peer"), results.lead(name, "prometheus-client"), target);
    }
    at_most("depth 8: time over depth 1's", results.lead("depth 1", "depth 8"), 1.15);
    at_most(
        "handles, on no node: time over the plain calls'",
        results.lead("depth 4", "handles, on no node"),
        2.0,
    );

    on_two_threads(Race { threads: 2, ..race }, &users);
}

/// Each thread has a leaf, apps and nodes of its own: in one tree, or in a tree each.
fn on_two_threads(race: Race, users: &[&'static str]) {
    let user = |number: u64| black_box(users[(number / 2 % 100) as usize]);
    let [shared, placed_shared] = [4, 4].map(Ours::new);
    let [separate, placed_separate] = [[4, 4], [4, 4]].map(|depths| depths.map(Ours::new));
    let results = race.run(
        "the same, in different leaves",
        &[
            Contestant::new("one tree", |thread, it| shared.call(thread, user(it), it), || shared.calls()),
            Contestant::new(
                "two trees",
                |thread, it| separate[thread].call(0, user(it), it),
                || separate.iter().map(Ours::calls).sum(),
            ),
            Contestant::owning(
                "on nodes, one tree",
                [0, 1].map(|leaf| Handles::open(&placed_shared, leaf, users)),
                Handles::call_on_nodes,
                || placed_shared.calls(),
            ),
            Contestant::owning(
                "on nodes, two trees",
                placed_separate.iter().map(|ours| Handles::open(ours, 0, users)),
                Handles::call_on_nodes,
                || placed_separate.iter().map(Ours::calls).sum(),
            ),
        ],
    );
    at_least("throughput over two trees'", results.lead("one tree", "two trees"), 0.85);
    at_least("the same on nodes", results.lead("on nodes, one tree", "on nodes, two trees"), 0.85);
}

//! Allocates and releases in turn, for 100 users in turn.

use std::cell::RefCell;
use std::hint::black_box;
use std::thread::LocalKey;
use std::time::SystemTime;

use foldhash::HashMap;
use metrics2::MetricsSystem;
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
#[derive(Default)]
struct Handles {
    requests: Vec<Request>,
    nodes: Vec<TrackedNode>,
    held: Option<Allocation>,
    _apps: Vec<TrackedApp>,
}

type LocalHandles = &'static LocalKey<RefCell<Handles>>;

thread_local! {
    static ON_NO_NODE: RefCell<Handles> = RefCell::default();
    static ON_NODES: RefCell<Handles> = RefCell::default();
}

impl Handles {
    fn open(ours: &Ours, users: &[&str]) -> Self {
        let apps: Vec<_> = users.iter().map(|&user| ours.leaves[0].track(App::new(user, user))).collect();
        let node =
            |&id: &&str| ours.tree.track_node(Node::new(id, Resource::new(64 * MB, 64))).expect("a new id");
        Self {
            requests: apps.iter().map(|app| app.request(1 << 30, &Resource::new(MB, 2))).collect(),
            nodes: users.iter().map(node).collect(),
            held: None,
            _apps: apps,
        }
    }

    #[inline]
    fn call(
        handles: LocalHandles,
        number: u64,
        allocate: impl FnOnce(&mut Request, &TrackedNode) -> Option<Allocation>,
    ) {
        handles.with_borrow_mut(|Self { requests, nodes, held, .. }| {
            let turn = (number / 2 % 100) as usize;
            *held = if number.is_multiple_of(2) { allocate(&mut requests[turn], &nodes[turn]) } else { None };
        });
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
    let timed = Ours::with(4, QueueTree::builder().timing(true));
    let with_gpu = Resource::new(MB, 2).with("yarn.io/gpu", 1);
    let [gpu, two_types] = [with_gpu.clone(), with_gpu.with("pods", 1)]
        .map(|size| Ours { container: Containers::each(1, size), ..Ours::new(4) });

    ON_NO_NODE.set(Handles::open(&tracked, &users));
    ON_NODES.set(Handles::open(&placed, &users));
    let on_no_node =
        |_: usize, number: u64| Handles::call(&ON_NO_NODE, number, |request, _| request.allocate(1));
    let on_nodes = |_: usize, number: u64| {
        Handles::call(&ON_NODES, number, |request, node| request.allocate_on(node, 1))
    };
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
            Contestant::new("handles, on no node", on_no_node, || tracked.calls()),
            Contestant::new("handles, on nodes", on_nodes, || placed.calls()),
            Contestant::new("with timing", |_, it| timed.call(0, user(it), it), || timed.calls()),
            Contestant::uncounted("a reading of the clock", || _ = black_box(SystemTime::now())),
            Contestant::new("the floor", |_, it| floor.call(user(it), it, &[1, MB, 2]), || floor.calls()),
            Contestant::new("prometheus-client", |_, it| peer.call(user(it), it), peers_calls),
        ],
    );
    for (name, target) in [("depth 4", 1.4), ("with a GPU", 1.8), ("then root's getter", 3.5)] {
        at_most(&format!("{name}: time over the floor's"), results.lead("the floor", name), target);
    }
    for (name, target) in [("depth 4", 8.0), ("then root's getter", 1.5)] {
        at_least(&format!("{name}: lead over the peer"), results.lead(name, "prometheus-client"), target);
    }
    at_most("depth 8: time over depth 1's", results.lead("depth 1", "depth 8"), 1.15);
    for name in ["handles, on no node", "handles, on nodes"] {
        at_most(&format!("{name}: time over the plain calls'"), results.lead("depth 4", name), 2.0);
    }
    let added = results.nanos("with timing") - results.nanos("depth 4");
    at_most("with timing: added readings of the clock", added / results.nanos("a reading of the clock"), 1.3);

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

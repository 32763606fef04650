//! Random clusters, whose lines arrive late, twice and out of order, against a naive sum over what really happened.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use metrics2::{ManualClock, MetricsSystem};
use queue_metrics::events::Replay;
use queue_metrics::{QueueTree, UsageKey, UsageQuery};
use serde_json::{Value, json};

use super::counters;

const START: u64 = 1_772_400_000;
const QUEUES: [&str; 3] = ["root.a", "root.b.x", "root.b.y"];
const USERS: [&str; 3] = ["ann", "bob", "cy"];
const LABELS: [&str; 2] = ["", "big"];
const NODES: usize = 3;
const SHIFT: u64 = 5000;

/// Lines that a producer writes together, and the earlier ones that introduce what they name.
struct Batch {
    at: u64,
    lines: Vec<Value>,
    needs: Vec<usize>,
}

struct App {
    queue: &'static str,
    user: &'static str,
    submitted: u64,
    started: Option<u64>,
    introduced: usize,
}

struct Container {
    app: usize,
    node: usize,
    cores: u64,
    gpus: u64,
    count: u64,
    preempted: u64,
    is_running: bool,
    since: u64,
    introduced: usize,
}

/// Queue, user, partition and app.
type Owner = [String; 4];

#[derive(Default)]
pub(super) struct Cluster {
    /// Whether some of what ends waits again within the same second.
    requeues_at_once: bool,
    now: u64,
    partitions: [&'static str; NODES],
    apps: BTreeMap<usize, App>,
    containers: BTreeMap<usize, Container>,
    batches: Vec<Batch>,
    /// From, to, cores and GPUs.
    held: Vec<(Owner, [u64; 4])>,
    submissions: Vec<(Owner, u64)>,
}

impl Cluster {
    pub(super) fn random(rng: &mut Rng, steps: usize) -> Self {
        Self::requeuing(false, rng, steps)
    }

    fn requeuing(requeues_at_once: bool, rng: &mut Rng, steps: usize) -> Self {
        let mut cluster = Self { requeues_at_once, now: START, ..Self::default() };
        cluster.write((0..NODES).map(|node| cluster.node_line(node)).collect(), []);
        for _ in 0..steps {
            cluster.pass(rng.u64(1..600));
            match rng.u8(..40) {
                0 => cluster.fail_over(rng),
                1 => cluster.restate(rng),
                2 => {
                    let node = rng.usize(..NODES);
                    cluster.partitions[node] = LABELS[rng.usize(..2)];
                    cluster.write(vec![cluster.node_line(node)], [0]);
                }
                3..14 => cluster.step_app(rng.usize(..4), rng),
                _ => cluster.step_container(rng.usize(..8), rng),
            }
        }
        cluster.pass(100);
        cluster.write(vec![json!({"op": "add_queue", "queue": "root"})], []);
        cluster
    }

    fn pass(&mut self, seconds: u64) {
        for it in self.containers.values().filter(|it| it.is_running) {
            let app = &self.apps[&it.app];
            let owner =
                [app.queue, app.user, self.partitions[it.node], &format!("a{}", it.app)].map(String::from);
            self.held.push((owner, [self.now, self.now + seconds, it.cores * it.count, it.gpus * it.count]));
        }
        self.now += seconds;
    }

    fn write(&mut self, mut lines: Vec<Value>, needs: impl IntoIterator<Item = usize>) {
        lines.iter_mut().for_each(|line| line["at"] = self.now.into());
        self.batches.push(Batch { at: self.now, lines, needs: needs.into_iter().collect() });
    }

    fn node_line(&self, node: usize) -> Value {
        json!({"op": "set_node", "node": node, "resource": {"vcores": 64}, "partition": self.partitions[node]})
    }

    fn app_line(&self, id: usize) -> Value {
        let app = &self.apps[&id];
        let state = if app.started.is_some() { "running" } else { "pending" };
        json!({"op": "set_app", "app": format!("a{id}"), "queue": app.queue, "user": app.user, "state": state})
    }

    fn container_line(&self, id: usize) -> Value {
        let it = &self.containers[&id];
        json!({
            "op": "set_container", "container": id, "app": format!("a{}", it.app), "node": it.node, "count": it.count,
            "resource": {"vcores": it.cores, "gpu": it.gpus}, "state": if it.is_running { "running" } else { "pending" },
            "preempted": it.preempted,
        })
    }

    fn step_app(&mut self, id: usize, rng: &mut Rng) {
        let (queue, name) = (QUEUES[rng.usize(..3)], format!("a{id}"));
        let Some(app) = self.apps.get_mut(&id) else {
            let (user, started) = (USERS[rng.usize(..3)], rng.bool().then_some(self.now));
            self.apps.insert(
                id,
                App { queue, user, submitted: self.now, started, introduced: self.batches.len() },
            );
            self.submissions.push(([queue, user, "", &name].map(String::from), self.now));
            return self.write(vec![self.app_line(id)], []);
        };
        let mut needs = Some(app.introduced);
        let mut line = match rng.u8(..4) {
            0 if self.requeues_at_once && rng.bool() => {
                let user = app.user;
                self.end_app(id);
                let (submitted, introduced) = (self.now, self.batches.len());
                self.apps.insert(id, App { queue, user, submitted, started: None, introduced });
                self.submissions.push(([queue, user, "", &name].map(String::from), self.now));
                let end = json!({"op": "set_app", "app": name, "state": "failed"});
                return self.write(vec![end, self.app_line(id)], needs);
            }
            0 => {
                self.end_app(id);
                // An end may even overtake the start.
                needs = needs.filter(|_| rng.bool());
                json!({"state": "completed"})
            }
            1 => {
                app.queue = queue;
                json!({"queue": queue})
            }
            _ => {
                app.started.get_or_insert(self.now);
                json!({"state": "running"})
            }
        };
        (line["op"], line["app"]) = ("set_app".into(), name.into());
        self.write(vec![line], needs);
    }

    fn end_app(&mut self, id: usize) {
        self.apps.remove(&id);
        self.containers.retain(|_, it| it.app != id);
    }

    fn step_container(&mut self, id: usize, rng: &mut Rng) {
        let Some(it) = self.containers.get_mut(&id) else {
            let Some(&app) = rng.choice(self.apps.keys()) else { return };
            let (node, cores, gpus, count) = (rng.usize(..NODES), rng.u64(1..9), rng.u64(..3), rng.u64(1..4));
            let (is_running, since, introduced) = (rng.bool(), self.now, self.batches.len());
            self.containers.insert(
                id,
                Container { app, node, cores, gpus, count, preempted: 0, is_running, since, introduced },
            );
            return self.write(vec![self.container_line(id)], [0, self.apps[&app].introduced]);
        };
        let mut needs = Some(it.introduced);
        let mut line = match rng.u8(..8) {
            0 if self.requeues_at_once => {
                (it.is_running, it.preempted, it.since, it.introduced) =
                    (false, 0, self.now, self.batches.len());
                let end = json!({"op": "set_container", "container": id, "state": "preempted"});
                return self.write(vec![end, self.container_line(id)], needs);
            }
            0 | 1 => {
                self.containers.remove(&id);
                needs = needs.filter(|_| rng.bool());
                json!({"state": if rng.bool() { "finished" } else { "preempted" }})
            }
            2 => {
                it.cores = rng.u64(1..9);
                json!({"resource": {"vcores": it.cores, "gpu": it.gpus}})
            }
            3 => {
                it.count = rng.u64(1..6);
                json!({"count": it.count})
            }
            4 if it.is_running && it.count > 1 => {
                (it.count, it.preempted) = (it.count - 1, it.preempted + 1);
                json!({"count": it.count, "preempted": it.preempted})
            }
            _ => {
                it.since = if it.is_running { it.since } else { self.now };
                (it.is_running, it.node) = (true, rng.usize(..NODES));
                json!({"state": "running", "node": it.node})
            }
        };
        (line["op"], line["container"]) = ("set_container".into(), id.into());
        self.write(vec![line], needs);
    }

    /// The scheduler lets go of everything, which runs on until its successor states it again.
    fn fail_over(&mut self, rng: &mut Rng) {
        let detach = |id| json!({"op": "set_app", "app": format!("a{id}"), "state": "detached"});
        let needs: Vec<_> = self.apps.values().map(|app| app.introduced).collect();
        self.write(self.apps.keys().map(detach).collect(), needs);
        self.lose_some(rng);
        self.pass(rng.u64(1..600));
        let restatement = self.batches.len();
        self.write_restatement();
        self.apps.values_mut().for_each(|app| app.introduced = restatement);
        self.containers.values_mut().for_each(|it| it.introduced = restatement);
    }

    fn restate(&mut self, rng: &mut Rng) {
        self.lose_some(rng);
        self.write_restatement();
    }

    /// No line tells of these ends.
    fn lose_some(&mut self, rng: &mut Rng) {
        self.end_app(rng.usize(..12));
        self.containers.remove(&rng.usize(..12));
    }

    fn write_restatement(&mut self) {
        let mut lines = vec![json!({"op": "begin_restate"})];
        lines.extend((0..NODES).map(|node| self.node_line(node)));
        for (&id, app) in &self.apps {
            let mut line = self.app_line(id);
            (line["since"], line["started"]) = (app.submitted.into(), app.started.into());
            lines.push(line);
        }
        for (&id, it) in &self.containers {
            let mut line = self.container_line(id);
            line["since"] = it.since.into();
            lines.push(line);
        }
        lines.push(json!({"op": "end_restate"}));
        self.write(lines, []);
    }

    fn sorted(&self) -> Vec<String> {
        self.batches.iter().flat_map(|batch| &batch.lines).map(Value::to_string).collect()
    }

    /// As a real feed brings them: some late, some held back for a shipper's next round, and some twice.
    pub(super) fn delivered(&self, rng: &mut Rng) -> Vec<String> {
        let (mut firsts, mut arrivals, round) = (Vec::<u64>::new(), Vec::new(), rng.u64(1..3000));
        for (number, batch) in self.batches.iter().enumerate() {
            let sent = match rng.u8(..6) {
                0 => batch.at + rng.u64(..7200),
                1 => batch.at.next_multiple_of(round),
                _ => batch.at,
            };
            let arrival = batch.needs.iter().map(|&earlier| firsts[earlier]).fold(sent, u64::max);
            firsts.push(arrival);
            arrivals.push((arrival, number));
            arrivals.extend((rng.u8(..8) == 0).then(|| (arrival + rng.u64(..7200), number)));
        }
        arrivals.sort_unstable();
        arrivals.iter().flat_map(|&(_, number)| &self.batches[number].lines).map(Value::to_string).collect()
    }

    /// Apps, core-seconds and GPU-seconds, by shift and by every key.
    fn naive_sum(&self, from: u64, to: u64) -> Sums {
        let mut sums = Sums::new();
        let mut add = |[queue, user, partition, app]: &Owner, shift: u64, amounts: [u64; 3]| {
            for above in
                ["root", "root.b"].into_iter().filter(|above| queue.starts_with(above)).chain([&**queue])
            {
                let sum = sums.entry((shift, [above, user, partition, app].map(String::from))).or_default();
                (0..3).for_each(|column| sum[column] += amounts[column]);
            }
        };
        for (owner, at) in self.submissions.iter().filter(|(_, at)| (from..to).contains(at)) {
            add(owner, at / SHIFT, [1, 0, 0]);
        }
        for (owner, [start, end, cores, gpus]) in &self.held {
            for shift in start / SHIFT..=end / SHIFT {
                let seconds =
                    to.min(*end).min((shift + 1) * SHIFT).saturating_sub(from.max(*start).max(shift * SHIFT));
                add(owner, shift, [0, cores * seconds, gpus * seconds]);
            }
        }
        sums.retain(|_, sum| *sum != [0; 3]);
        sums
    }
}

type Sums = BTreeMap<(u64, Owner), [u64; 3]>;

fn time(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(seconds)
}

fn shift_of(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap().as_secs() / SHIFT
}

struct Run {
    clock: ManualClock,
    system: MetricsSystem,
    replay: Replay,
}

impl Run {
    fn new(query: UsageQuery) -> Self {
        let clock = ManualClock::new();
        let system = MetricsSystem::with_clock("Test", clock.clone());
        let tree = QueueTree::builder().user_metrics(true).timing(true);
        Self { replay: Replay::new(tree, &system).unwrap().with_usage(query), clock, system }
    }

    fn of(lines: &[String], query: UsageQuery) -> Self {
        let mut run = Self::new(query);
        run.read(lines);
        run
    }

    fn read(&mut self, lines: &[String]) {
        for step in self.replay.read(lines.join("\n").as_bytes()) {
            step.unwrap_or_else(|error| panic!("{error}:\n{}", lines[..error.line() as usize].join("\n")));
        }
    }

    fn sums(&self) -> Sums {
        let rows = self.replay.tree().usage().into_iter().map(|row| {
            let owner = [Some(row.queue), row.user, row.partition, row.app].map(Option::unwrap);
            let sums = [row.apps_submitted, row.resource_seconds.vcores(), row.resource_seconds.get("gpu")];
            ((shift_of(row.period.unwrap().start), owner), sums)
        });
        rows.filter(|(_, sums)| *sums != [0; 3]).collect()
    }
}

#[test]
fn the_accounts_are_those_of_what_happened_however_its_lines_arrive() {
    // In the last three, both halves of a failover are late, and the next restatement overtakes them.
    let seeds = std::env::var("PROPTEST_CASES").map_or(150, |count| count.parse().unwrap());
    for seed in (0..seeds).chain([771, 2451, 2474]) {
        let rng = &mut Rng::with_seed(seed);
        let steps = rng.usize(5..120);
        let cluster = Cluster::requeuing(seed % 4 == 1, rng, steps);
        let from = rng.u64(START - 3000..cluster.now);
        let to = from + rng.u64(1..40_000);
        let query = UsageQuery::default()
            .from(time(from))
            .to(time(to))
            .by([UsageKey::Queue, UsageKey::User, UsageKey::Partition, UsageKey::App])
            .in_periods(|at| time(shift_of(at) * SHIFT)..time((shift_of(at) + 1) * SHIFT));
        for lines in [cluster.sorted(), cluster.delivered(rng)] {
            let (run, log) = (Run::of(&lines, query.clone()), lines.join("\n"));
            assert_eq!(run.sums(), cluster.naive_sum(from, to), "seed {seed}:\n{log}");

            let root = run.replay.tree().queue("root").unwrap();
            let running = cluster.containers.values().filter(|it| it.is_running);
            let cores = LABELS.map(|label| root.partition(label).allocated_vcores()).iter().sum::<i64>();
            assert_eq!(
                cores,
                running.map(|it| (it.cores * it.count) as i64).sum::<i64>(),
                "seed {seed}:\n{log}"
            );
            assert_eq!(
                root.apps_pending() + root.apps_running(),
                cluster.apps.len() as i64,
                "seed {seed}:\n{log}"
            );
            assert!(run.replay.tree().audit().is_empty(), "seed {seed}:\n{log}");
        }
    }
}

#[test]
fn a_replay_for_usage_only_has_the_same_accounts_or_refuses() {
    let by_app =
        || UsageQuery::default().by([UsageKey::Queue, UsageKey::User, UsageKey::Partition, UsageKey::App]);
    let quick = || {
        let Run { clock, system, replay } = Run::new(by_app());
        Run { clock, system, replay: replay.for_usage_only() }
    };
    for seed in 0..5 {
        let (rng, mut cluster) = (&mut Rng::with_seed(seed), Cluster::default());
        cluster.now = START;
        cluster.write((0..NODES).map(|node| cluster.node_line(node)).collect(), []);
        for _ in 0..3000 {
            cluster.pass(rng.u64(1..600));
            if rng.bool() {
                cluster.step_app(rng.usize(..4), rng)
            } else {
                cluster.step_container(rng.usize(..8), rng)
            }
        }
        let (lines, mut run) = (cluster.sorted(), quick());
        run.read(&lines);
        let rows = |run: &Run| format!("{:?}", run.replay.tree().usage());
        assert_eq!(rows(&run), rows(&Run::of(&lines, by_app())), "seed {seed}");
        for line in [&*lines[0], r#"{"op":"begin_restate"}"#] {
            assert!(run.replay.read(line.as_bytes()).all(|step| step.is_err()), "{line}");
        }
    }
}

#[test]
fn no_counter_falls_and_none_depends_on_who_has_looked() {
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let lines = Cluster::random(rng, 80).delivered(rng);
        let (mut watched, mut seen) = (Run::new(UsageQuery::default()), BTreeMap::new());
        for some in lines.chunks(rng.usize(2..12)) {
            watched.read(some);
            watched.clock.advance(Duration::from_secs(rng.u64(..500)));
            let now = counters(&watched.system);
            for (name, before) in seen {
                assert!(now[&name] >= before, "seed {seed}: {name} has fallen");
            }
            seen = now;
        }
        assert_eq!(seen, counters(&Run::of(&lines, UsageQuery::default()).system), "seed {seed}");
    }
}

#[test]
fn a_restatement_gives_another_replay_the_same_cluster() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let mut first = Run::of(&Cluster::random(rng, 60).delivered(rng), UsageQuery::default());
        first.read(&[json!({"op": "set_limit", "queue": "root.a", "resource": {"gpu": 0}}).to_string()]);
        let lines: Vec<_> = first.replay.restate().map(|event| event.to_string()).collect();
        let second = Run::of(&lines, UsageQuery::default());
        let state = |run: &Run| {
            let queues = run.replay.tree().snapshot().queues.into_iter();
            let queues: Vec<_> = queues.map(|it| (it.path, it.allocated, it.pending)).collect();
            let mut events: Vec<_> = run.replay.restate().map(|event| event.to_string()).collect();
            events.sort();
            (queues, events)
        };
        assert_eq!(state(&first), state(&second), "seed {seed}");
    }
}

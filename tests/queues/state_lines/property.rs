//! Random lines, repeated, skipped and lost, against the recount.

use std::collections::BTreeMap;

use fastrand::Rng;
use metrics2::MetricValue;
use metrics2::testing::{get_counter, get_gauge};
use serde_json::{Value, json};

use super::Log;
use super::recount::{Cell, Thing, World, amount, count, text};

const QUEUES: [&str; 3] = ["root.a", "root.b.c", "root.b.d"];
const USERS: [&str; 2] = ["ann", "bob"];
const PARTITIONS: [&str; 2] = ["", "x"];

const GAUGES: [&str; 11] = [
    "AllocatedContainers",
    "AllocatedVCores",
    "AllocatedResource.gpu",
    "PendingContainers",
    "PendingVCores",
    "PendingResource.gpu",
    "ReservedContainers",
    "ReservedVCores",
    "ReservedResource.gpu",
    "AppsPending",
    "AppsRunning",
];

const COUNTERS: [&str; 8] = [
    "AggregateVcoreSeconds",
    "AggregateResourceSeconds.gpu",
    "AggregateContainersAllocated",
    "AggregateContainersReleased",
    "AggregateContainersPreempted",
    "AppsSubmitted",
    "AppsCompleted",
    "AppsKilled",
];

/// A scheduler that knows the truth, and a consumer that gets most of what it says.
struct Run {
    random: Rng,
    truth: World,
    heard: World,
    log: Log,
    latest: BTreeMap<String, Thing>,
    made: usize,
}

impl Run {
    fn pick(&mut self, choices: &[&str]) -> Value {
        json!(self.random.choice(choices).unwrap())
    }

    fn resource(&mut self) -> Value {
        json!({"vcores": self.random.u8(1..5), "gpu": self.random.u8(..3)})
    }

    /// One of `things`, or now and then a new id.
    fn id(&mut self, kind: &str, things: Vec<String>, wanted: usize) -> (String, bool) {
        self.made += 1;
        match self.random.usize(..wanted.max(things.len() + 1)) {
            position if position < things.len() => (things[position].clone(), false),
            _ => (format!("{kind}{}", self.made), true),
        }
    }

    /// A first line has every field that it needs, and any line has some of the others.
    fn line(&mut self, always: Value, needed: Value, optional: Value, is_first: bool) -> Thing {
        let fields = |object: Value| object.as_object().unwrap().clone().into_iter();
        let mut line: Thing = fields(always).collect();
        line.extend(fields(needed).filter(|_| is_first || self.random.u8(..3) == 0));
        line.extend(fields(optional).filter(|_| self.random.u8(..4) == 0));
        if is_first && line["op"] != "set_node" && self.random.u8(..5) == 0 {
            line.insert("since".into(), json!(self.random.i64(0..=self.truth.now) * 1000));
        }
        line
    }

    fn next_line(&mut self) -> Thing {
        let ids = |things: &BTreeMap<String, Thing>| things.keys().cloned().collect::<Vec<_>>();
        let kind = self.random.u8(..10);
        if kind == 0 || self.truth.nodes.is_empty() {
            let id = self.pick(&["n1", "n2", "n3"]);
            let is_first = !self.truth.nodes.contains_key(id.as_str().unwrap());
            let state = self.pick(&["active", "active", "decommissioning", "unhealthy", "lost"]);
            let (needed, optional) =
                (json!({"resource": self.resource()}), json!({"partition": self.pick(&PARTITIONS)}));
            self.line(json!({"op": "set_node", "node": id, "state": state}), needed, optional, is_first)
        } else if kind < 4 || self.truth.apps.is_empty() {
            let (id, is_first) = self.id("a", ids(&self.truth.apps), 4);
            let user =
                self.truth.apps.get(&id).map(|app| app["user"].clone()).unwrap_or_else(|| self.pick(&USERS));
            let state = self.pick(&[
                "new",
                "pending",
                "pending",
                "running",
                "running",
                "running",
                "completed",
                "killed",
                "detached",
            ]);
            let needed = json!({"queue": self.pick(&QUEUES), "user": user, "state": state});
            self.line(json!({"op": "set_app", "app": id}), needed, json!({}), is_first)
        } else {
            let (id, is_first) = self.id("c", ids(&self.truth.containers), 8);
            let app = self.truth.containers.get(&id).map(|container| container["app"].clone());
            let app = app.unwrap_or_else(|| json!(self.random.choice(ids(&self.truth.apps))));
            let state = self.pick(&[
                "pending",
                "pending",
                "reserved",
                "running",
                "running",
                "running",
                "finished",
                "preempted",
            ]);
            let node = self
                .random
                .choice(ids(&self.truth.nodes).into_iter().chain([String::new()]).collect::<Vec<_>>());
            let mut optional =
                json!({"partition": self.pick(&PARTITIONS), "count": self.random.u8(..4), "state": state});
            let mut always = json!({"op": "set_container", "container": id});
            (if self.random.bool() { &mut always } else { &mut optional })["node"] = json!(node);
            let needed = json!({"app": app, "resource": self.resource(), "state": state});
            self.line(always, needed, optional, is_first)
        }
    }

    fn deliver(&mut self, line: &Thing) {
        let text = Value::from(line.clone()).to_string();
        let is_taken = self.log.try_apply(&text).is_ok();
        // A line about a container of an ended app is skipped or refused by whether the container was still live then.
        let may_differ = !line.contains_key("app") && line.contains_key("container") && is_taken;
        assert!(self.heard.apply(line) == is_taken || may_differ, "{text}");
    }

    fn restate(&mut self) {
        let things = [&self.truth.nodes, &self.truth.apps, &self.truth.containers];
        let lines: Vec<Thing> = things.into_iter().flat_map(BTreeMap::values).cloned().collect();
        self.deliver(json!({"op": "begin_restate"}).as_object().unwrap());
        for line in &lines {
            self.deliver(line);
        }
        self.deliver(json!({"op": "end_restate"}).as_object().unwrap());
        assert_eq!(self.heard.gauges(), self.truth.gauges());
    }

    fn step(&mut self) {
        match self.random.u8(..20) {
            0 => self.restate(),
            1..4 => {
                let seconds = self.random.u8(1..100);
                self.log.pass(seconds.into());
                self.truth.pass(seconds.into());
                self.heard.pass(seconds.into());
            }
            4..7 => {
                if let Some(line) = self.random.choice(self.latest.values()).cloned() {
                    self.deliver(&line);
                }
            }
            other => {
                let line = self.next_line();
                assert!(self.truth.apply(&line), "{line:?}");
                let id = ["container", "app", "node"]
                    .map(|field| text(&line, field))
                    .into_iter()
                    .find(|id| !id.is_empty());
                self.latest.insert(id.unwrap().into(), line.clone());
                if other > 8 {
                    self.deliver(&line);
                }
            }
        }
    }

    fn check_sources(&self) {
        let (snapshot, gauges) = (self.log.system.snapshot(), self.heard.gauges());
        for queue in ["root", "root.a", "root.b", "root.b.c"] {
            let keys: String =
                queue.split('.').enumerate().map(|(depth, name)| format!(",q{depth}={name}")).collect();
            for (user, partition) in
                [None, Some("ann")].into_iter().flat_map(|user| PARTITIONS.map(|label| (user, label)))
            {
                let kind = if partition.is_empty() {
                    "QueueMetrics".into()
                } else {
                    format!("PartitionQueueMetrics,partition={partition}")
                };
                let name =
                    format!("{kind}{keys}{}", user.map(|user| format!(",user={user}")).unwrap_or_default());
                let source = snapshot.source(&name);
                let is_here =
                    |cell: &Cell| cell.queue.starts_with(queue) && user.is_none_or(|user| cell.user == user);
                let counts = |cell: &Cell| is_here(cell) && cell.partition == partition;
                for gauge in GAUGES {
                    let expected: i64 = gauges
                        .iter()
                        .filter(|((cell, it), _)| counts(cell) && it == gauge)
                        .map(|(_, sum)| sum)
                        .sum();
                    assert_eq!(
                        source.map_or(0, |source| get_gauge(gauge, source)),
                        expected,
                        "{gauge} of {name}"
                    );
                }
                let total = |counter: &str, counts: &dyn Fn(&Cell) -> bool| -> i64 {
                    self.heard
                        .counters
                        .iter()
                        .filter(|((cell, it), _)| counts(cell) && *it == counter)
                        .map(|(_, sum)| sum)
                        .sum()
                };
                for counter in COUNTERS
                    .into_iter()
                    .filter(|&it| partition.is_empty() || it != "AggregateContainersPreempted")
                {
                    let found = source.map_or(0, |source| get_counter(counter, source));
                    assert_eq!(found as i64, total(counter, &counts), "{counter} of {name}");
                }
                if let (Some([record]), None, "") = (source, user, partition) {
                    let asked = self
                        .heard
                        .asked
                        .iter()
                        .filter(|(id, _)| is_here(&self.heard.cell(&self.heard.containers[*id])));
                    let asks = |app: &String| {
                        self.heard
                            .containers
                            .values()
                            .any(|it| it["app"] == **app && it["state"] != "running" && count(it) > 0)
                    };
                    let alone = self.heard.pending.iter().filter(|(app, _)| {
                        text(&self.heard.apps[*app], "queue").starts_with(queue) && !asks(app)
                    });
                    let oldest = asked
                        .flat_map(|(_, times)| times)
                        .chain(alone.map(|(_, since)| since))
                        .min()
                        .map_or(0, |since| self.heard.now - since);
                    assert_eq!(
                        record.metric("OldestPendingSeconds").unwrap_or(&MetricValue::GaugeLong(0)),
                        &MetricValue::GaugeLong(oldest),
                        "{name}"
                    );
                    let waits = match record.metric("ContainerWaitSeconds") {
                        Some(MetricValue::Histogram(waits)) => [waits.count() as i64, waits.sum() as i64],
                        _ => [0, 0],
                    };
                    assert_eq!(waits, ["waits", "waited"].map(|counter| total(counter, &is_here)), "{name}");
                }
            }
        }
    }

    fn check_tables(&self) {
        let (tree, World { nodes, apps, containers, .. }) = (self.log.tree(), &self.heard);
        let cores = |counts: &dyn Fn(&Thing) -> bool| -> i64 {
            let running = containers.values().filter(|it| it["state"] == "running" && counts(it));
            running.map(|container| count(container) * amount(container, "vcores")).sum()
        };
        assert_eq!(tree.apps().filter(|app| app.finished_at().is_none()).count(), apps.len());
        for (id, app) in apps {
            let info = tree.app(id).unwrap();
            assert_eq!(
                (info.queue(), info.allocated().vcores()),
                (text(app, "queue"), cores(&|it| it["app"] == **id))
            );
            assert_eq!(
                info.resource_seconds().vcores() as i64,
                *self.heard.core_seconds_by_app.get(id).unwrap_or(&0)
            );
        }
        assert_eq!(tree.nodes().count(), nodes.len());
        for (id, node) in nodes {
            let info = tree.node(id).unwrap();
            assert_eq!(format!("{:?}", info.state()).to_lowercase(), node["state"]);
            assert_eq!(info.allocated().vcores(), cores(&|it| text(it, "node") == id));
        }
        for label in PARTITIONS.into_iter().filter(|_| !nodes.is_empty()) {
            let active = nodes
                .iter()
                .filter(|(_, node)| node["state"] == "active" && text(node, "partition") == label);
            let room = active
                .map(|(id, node)| (amount(node, "vcores") - cores(&|it| text(it, "node") == id)).max(0));
            let free = room.sum::<i64>()
                - cores(&|it| text(it, "node").is_empty() && self.heard.cell(it).partition == label);
            assert_eq!(self.log.root().partition(label).available_vcores(), free);
        }
        assert_eq!(tree.audit(), []);
    }
}

#[test]
fn every_figure_equals_a_recount_and_a_restatement_heals_lost_lines() {
    let mut busiest = 0;
    for seed in 0..40 {
        let (truth, heard, latest) = Default::default();
        let mut run = Run { random: Rng::with_seed(seed), truth, heard, log: Log::new(), latest, made: 0 };
        for step in 0..300 {
            run.step();
            if step % 10 == 9 {
                run.check_sources();
                run.check_tables();
            }
        }
        busiest = busiest.max(run.log.root().resource_seconds().vcores());
    }
    assert!(busiest > 10_000);
}

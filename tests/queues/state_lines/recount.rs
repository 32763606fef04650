//! The state lines' rules in their plainest form: each thing is its lines merged, and every figure is counted anew.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

pub(super) type Thing = Map<String, Value>;

/// Where something counts: a leaf queue, a user and a partition.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cell {
    pub(super) queue: String,
    pub(super) user: String,
    pub(super) partition: String,
}

#[derive(Default)]
pub(super) struct World {
    pub(super) nodes: BTreeMap<String, Thing>,
    pub(super) apps: BTreeMap<String, Thing>,
    pub(super) containers: BTreeMap<String, Thing>,
    pub(super) counters: BTreeMap<(Cell, &'static str), i64>,
    pub(super) core_seconds_by_app: BTreeMap<String, i64>,
    /// When each of a waiting container's copies was asked for.
    pub(super) asked: BTreeMap<String, Vec<i64>>,
    /// When each pending app became so, until it has a container.
    pub(super) pending: BTreeMap<String, i64>,
    pub(super) now: i64,
    ended: BTreeSet<String>,
    let_go: BTreeSet<String>,
    named: BTreeSet<String>,
}

pub(super) fn text<'a>(thing: &'a Thing, field: &str) -> &'a str {
    thing.get(field).and_then(Value::as_str).unwrap_or("")
}

pub(super) fn count(container: &Thing) -> i64 {
    container.get("count").map_or(1, |count| count.as_i64().unwrap())
}

pub(super) fn amount(thing: &Thing, name: &str) -> i64 {
    thing.get("resource").and_then(|resource| resource[name].as_i64()).unwrap_or(0)
}

fn merged(old: Option<&Thing>, line: &Thing) -> Thing {
    old.into_iter().flatten().chain(line).map(|(field, value)| (field.clone(), value.clone())).collect()
}

fn running(container: Option<&Thing>) -> i64 {
    container.filter(|container| text(container, "state") == "running").map_or(0, count)
}

impl World {
    pub(super) fn cell(&self, container: &Thing) -> Cell {
        let app = &self.apps[text(container, "app")];
        let node = self.nodes.get(text(container, "node")).filter(|_| text(container, "state") != "pending");
        Cell { partition: text(node.unwrap_or(container), "partition").into(), ..plain_cell(app) }
    }

    pub(super) fn pass(&mut self, seconds: i64) {
        self.now += seconds;
        for container in self.containers.clone().values() {
            let held = running(Some(container)) * seconds;
            self.add(self.cell(container), "AggregateVcoreSeconds", held * amount(container, "vcores"));
            self.add(self.cell(container), "AggregateResourceSeconds.gpu", held * amount(container, "gpu"));
            *self.core_seconds_by_app.entry(text(container, "app").into()).or_default() +=
                held * amount(container, "vcores");
        }
    }

    /// False if the line is to be refused.
    pub(super) fn apply(&mut self, line: &Thing) -> bool {
        let is_taken = match text(line, "op") {
            "set_node" => self.set_node(line),
            "set_app" => self.set_app(line),
            "set_container" => self.set_container(line),
            "begin_restate" => {
                self.named.clear();
                true
            }
            _ => {
                self.end_restate();
                true
            }
        };
        if is_taken {
            self.named.extend(["node", "app", "container"].map(|field| text(line, field).to_owned()));
            self.named
                .extend(self.containers.get(text(line, "container")).map(|it| text(it, "app").to_owned()));
        }
        is_taken
    }

    fn set_node(&mut self, line: &Thing) -> bool {
        let mut node = merged(self.nodes.get(text(line, "node")), line);
        node.entry("state").or_insert(json!("active"));
        let is_new = !self.nodes.contains_key(text(line, "node"));
        if is_new && !node.contains_key("resource") && offers(&node) {
            return false;
        }
        self.nodes.insert(text(line, "node").into(), node);
        true
    }

    fn set_app(&mut self, line: &Thing) -> bool {
        let id = text(line, "app");
        let old = self.apps.get(id).cloned();
        let is_full = ["queue", "user", "state"].iter().all(|&field| line.contains_key(field));
        let is_live = matches!(text(line, "state"), "new" | "pending" | "running");
        if old.is_none()
            && (self.ended.contains(id) && !(is_full && is_live) || text(line, "state") == "detached")
        {
            self.let_go.insert(id.into());
            return true;
        } else if old.is_none() && !is_full && !is_live && line.contains_key("state") {
            self.ended.extend((!self.let_go.contains(id)).then(|| id.into()));
            return true;
        }
        self.ended.remove(id);
        let app = merged(old.as_ref(), line);
        if !["queue", "user", "state"].iter().all(|&field| app.contains_key(field)) {
            return false;
        }
        let is_recovered = old.is_none() && line.contains_key("since");
        if app["state"] != "pending" {
            self.pending.remove(id);
        } else if old.as_ref().is_none_or(|old| old["state"] != "pending") {
            let since =
                line.get("since").filter(|_| is_recovered).map(|since| since.as_i64().unwrap() / 1000);
            self.pending.insert(id.into(), since.unwrap_or(self.now));
        }
        let has_moved = old.as_ref().is_some_and(|old| old["queue"] != app["queue"]);
        self.add(plain_cell(&app), "AppsSubmitted", i64::from(old.is_none() && !line.contains_key("since")));
        if has_moved {
            self.count_running(id, "AggregateContainersReleased");
        }
        self.apps.insert(id.into(), app.clone());
        if has_moved {
            self.count_running(id, "AggregateContainersAllocated");
        }
        if matches!(text(&app, "state"), "completed" | "killed") {
            self.count_running(id, "AggregateContainersReleased");
            self.add(
                plain_cell(&app),
                if app["state"] == "killed" { "AppsKilled" } else { "AppsCompleted" },
                i64::from(!is_recovered),
            );
            self.ended.insert(id.into());
        }
        if !matches!(text(&app, "state"), "new" | "pending" | "running") {
            self.forget_app(id);
        }
        true
    }

    fn set_container(&mut self, line: &Thing) -> bool {
        let id = text(line, "container");
        let old = self.containers.get(id).cloned();
        let has_ended = matches!(text(line, "state"), "finished" | "preempted");
        let new = merged(old.as_ref(), line);
        if old.is_none() && (has_ended || self.ended.contains(text(line, "app"))) {
            return true;
        }
        let is_node_known = text(line, "node").is_empty() || self.nodes.contains_key(text(line, "node"));
        if !(self.apps.contains_key(text(&new, "app"))
            && new.contains_key("resource")
            && new.contains_key("state")
            && is_node_known)
        {
            return false;
        }
        let is_recovered = old.is_none() && line.contains_key("since");
        let started = running(Some(&new)) - running(old.as_ref());
        if let Some(old) = &old {
            self.add(self.cell(old), "AggregateContainersReleased", (-started).max(0));
            if new["state"] == "preempted" {
                self.add(plain_cell(&self.apps[text(old, "app")]), "AggregateContainersPreempted", -started);
            }
        }
        let mut asked = self.asked.remove(id).unwrap_or_default();
        let since = line
            .get("since")
            .filter(|_| is_recovered)
            .map_or(self.now, |since| since.as_i64().unwrap() / 1000);
        asked.resize(count(&new) as usize, since);
        if has_ended {
            self.containers.remove(id);
            return true;
        }
        if new["state"] != "running" {
            self.asked.insert(id.into(), asked);
        } else if is_recovered {
            let earlier = (self.now - since) * started * amount(&new, "vcores");
            *self.core_seconds_by_app.entry(text(&new, "app").into()).or_default() += earlier;
        } else {
            self.add(self.cell(&new), "AggregateContainersAllocated", started.max(0));
            self.add(self.cell(&new), "waited", asked.iter().map(|since| self.now - since).sum());
            self.add(self.cell(&new), "waits", started.max(0));
        }
        if started > 0 {
            self.pending.remove(text(&new, "app"));
        }
        self.containers.insert(id.into(), new);
        true
    }

    fn end_restate(&mut self) {
        let unnamed = |things: &BTreeMap<String, Thing>| -> Vec<String> {
            things.keys().filter(|id| !self.named.contains(*id)).cloned().collect()
        };
        let (apps, containers, nodes) =
            (unnamed(&self.apps), unnamed(&self.containers), unnamed(&self.nodes));
        for app in apps {
            self.forget_app(&app);
        }
        for container in containers {
            self.set_container(json!({"container": container, "state": "finished"}).as_object().unwrap());
        }
        for node in nodes {
            let node = self.nodes.get_mut(&node).unwrap();
            if node["state"] != "lost" {
                node["state"] = json!("shutdown");
            }
        }
    }

    fn forget_app(&mut self, id: &str) {
        self.containers.retain(|_, container| container["app"] != id);
        self.asked.retain(|container, _| self.containers.contains_key(container));
        self.apps.remove(id);
        self.let_go.insert(id.into());
        self.pending.remove(id);
        self.core_seconds_by_app.remove(id);
    }

    fn count_running(&mut self, app: &str, counter: &'static str) {
        for container in self.containers.clone().values().filter(|container| container["app"] == app) {
            self.add(self.cell(container), counter, running(Some(container)));
        }
    }

    fn add(&mut self, cell: Cell, counter: &'static str, amount: i64) {
        *self.counters.entry((cell, counter)).or_default() += amount;
    }

    pub(super) fn gauges(&self) -> BTreeMap<(Cell, String), i64> {
        let mut gauges = BTreeMap::<(Cell, String), i64>::new();
        for container in self.containers.values() {
            let kinds: &[&str] = match text(container, "state") {
                "running" => &["Allocated"],
                "reserved" => &["Reserved", "Pending"],
                _ => &["Pending"],
            };
            for kind in kinds {
                for (unit, each) in [
                    ("Containers", 1),
                    ("VCores", amount(container, "vcores")),
                    ("Resource.gpu", amount(container, "gpu")),
                ] {
                    *gauges.entry((self.cell(container), format!("{kind}{unit}"))).or_default() +=
                        each * count(container);
                }
            }
        }
        for app in self.apps.values() {
            for (state, gauge) in [("pending", "AppsPending"), ("running", "AppsRunning")] {
                *gauges.entry((plain_cell(app), gauge.into())).or_default() +=
                    i64::from(app["state"] == state);
            }
        }
        gauges
    }
}

pub(super) fn offers(node: &Thing) -> bool {
    matches!(text(node, "state"), "active" | "decommissioning")
}

fn plain_cell(app: &Thing) -> Cell {
    Cell { queue: text(app, "queue").into(), user: text(app, "user").into(), partition: String::new() }
}

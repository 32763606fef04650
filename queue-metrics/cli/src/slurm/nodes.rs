//! The nodes, from `sinfo`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use queue_metrics::events::{NodeUpdate, Op};
use queue_metrics::{NodeState, Resource};

use super::table::{Column, Row};
use super::values::{Amount, is_missing};

/// As much of a reason as an event takes, in any script.
const MAX_REASON_LETTERS: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Node {
    state: NodeState,
    size: Resource,
    allocated: Resource,
    reason: String,
}

/// By name, so a node counts once however many partitions it is in.
#[derive(Default)]
pub(crate) struct Nodes(pub(super) BTreeMap<String, Node>);

impl Nodes {
    /// `is_tracked` says whether jobs are charged for a TRES. Any other would always look free.
    pub(super) fn add(&mut self, row: &Row<'_>, is_tracked: &dyn Fn(&str) -> bool) -> Result<()> {
        let (busy_cpus, cpus) = row.read(Column::CpuStates, |text| {
            let counts: Vec<i64> = text.split('/').map(str::parse).collect::<Result<_, _>>()?;
            let [allocated, _idle, _other, total] = counts[..] else { anyhow::bail!("expected four counts") };
            Ok((allocated, total))
        })?;
        let resource = |memory, cpus, gres| {
            let megabytes = row.read(memory, |text| {
                Ok(if is_missing(text) { 0 } else { Amount::parse(text)?.bytes() >> 20 })
            })?;
            row.read(gres, |text| with_gres(Resource::new(megabytes, cpus), text, is_tracked))
        };
        let reason = Some(row.raw(Column::Reason).trim()).filter(|it| !is_missing(it)).unwrap_or_default();
        let node = Node {
            state: state(&row.text(Column::NodeState)?.to_ascii_lowercase()),
            size: resource(Column::Memory, cpus, Column::Gres)?,
            allocated: resource(Column::AllocMem, busy_cpus, Column::GresUsed)?,
            reason: reason.chars().take(MAX_REASON_LETTERS).collect(),
        };
        self.0.insert(row.text(Column::NodeList)?.to_owned(), node);
        Ok(())
    }

    /// What the nodes offer that take or still have jobs.
    pub(super) fn size(&self) -> Resource {
        let offering =
            self.0.values().filter(|it| matches!(it.state, NodeState::Active | NodeState::Decommissioning));
        offering.fold(Resource::default(), |sum, node| sum + &node.size)
    }

    /// A job has no split by node, so the tree cannot work out what is free.
    pub(super) fn availability(&self) -> Op<'static> {
        let active = self.0.values().filter(|node| node.state == NodeState::Active);
        let resource = active.fold(Resource::default(), |sum, node| sum + &node.size - &node.allocated);
        Op::SetAvailableResources { queue: "root".into(), partition: "".into(), user: None, resource }
    }
}

impl Node {
    pub(super) fn update<'a>(&'a self, name: &'a str) -> NodeUpdate<'a> {
        let update = NodeUpdate::new(name).state(self.state).resource(self.size.clone());
        update.utilized(self.allocated.clone()).report(&*self.reason)
    }
}

/// From a base and its flags, such as `mixed+drain`.
fn state(text: &str) -> NodeState {
    let has = |words: &[&str]| text.split('+').any(|word| words.contains(&word.trim_end_matches('*')));
    if has(&["future", "powered_down", "powering_down", "powering_up"]) {
        NodeState::Shutdown
    } else if has(&["reboot_issued"]) {
        NodeState::Rebooted
    } else if has(&["down", "not_responding", "unknown"]) {
        NodeState::Lost
    } else if has(&["drain", "fail"]) && has(&["mixed", "allocated", "completing"]) {
        NodeState::Decommissioning
    } else if has(&["drain", "fail", "invalid_reg"]) {
        NodeState::Unhealthy
    } else {
        NodeState::Active
    }
}

/// Adds a list such as `gpu:a100:4(S:0-1),gpu:v100:2`. A GPU of a model counts under that and among all GPUs, as in a job.
fn with_gres(mut resource: Resource, text: &str, is_tracked: &dyn Fn(&str) -> bool) -> Result<Resource> {
    let outside_brackets: String = text.split(['(', ')']).step_by(2).collect();
    for item in outside_brackets.split(',').filter(|item| !is_missing(item)) {
        let (kind, count) = item.rsplit_once(':').context("expected a list such as gpu:a100:4")?;
        let mut words = kind.split(':').filter(|word| !["", "no_consume"].contains(word));
        let (name, model) = (words.next().unwrap_or_default(), words.next());
        let names =
            [format!("gres/{name}")].into_iter().chain(model.map(|model| format!("gres/{name}:{model}")));
        for name in names.map(|name| name.to_ascii_lowercase()).filter(|name| is_tracked(name)) {
            resource += &Resource::default().with_exact_name(&name, Amount::parse(count)?.count());
        }
    }
    Ok(resource)
}

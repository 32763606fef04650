//! Which partition each node was in when, and how new each of its other fields is.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use slab::Slab;

use super::lives::Key;
use super::{Date, FIRST_THINNING, Stamp, thin};
use crate::events::event::NodeUpdate;

/// More than the tree remembers of the nodes that have left.
const REMEMBERED: usize = 20_000;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Nodes {
    nodes: Slab<NodePast>,
    #[serde(skip)]
    by_id: HashMap<Arc<str>, Key>,
    /// The number of nodes that were left when the unused ones were last forgotten.
    kept: usize,
    departures: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct NodePast {
    pub(crate) id: Arc<str>,
    first_at: Date,
    /// Each line that gave a partition, by its time.
    partitions: Vec<(Stamp, Arc<str>)>,
    thin_at: u32,
    /// The times of `state`, `resource`, `rack`, `report` and `utilized`.
    fields: [Date; 5],
    /// When the restatement began that left it out.
    swept_from: Option<Date>,
    /// The number of its departure, once it has left.
    departure: Option<u64>,
}

impl Nodes {
    pub(crate) fn find(&self, id: &str) -> Option<Key> {
        self.by_id.get(id).copied()
    }

    pub(crate) fn get(&self, key: Key) -> &NodePast {
        &self.nodes[key as usize]
    }

    /// Returns the node, what is left of the update once the fields that a newer line has given are taken out, and
    /// whether it undoes a sweep.
    pub(crate) fn add<'a>(&mut self, update: &NodeUpdate<'a>, stamp: Stamp) -> (Key, NodeUpdate<'a>, bool) {
        let key = self.find(&update.id).unwrap_or_else(|| self.begin(&update.id, stamp.at));
        let (node, mut news) = (&mut self.nodes[key as usize], update.clone());
        node.first_at = node.first_at.min(stamp.at);
        let [state, resource, rack, report, utilized] = &mut node.fields;
        keep_if_newest(&mut news.state, state, stamp.at);
        keep_if_newest(&mut news.resource, resource, stamp.at);
        keep_if_newest(&mut news.rack, rack, stamp.at);
        keep_if_newest(&mut news.report, report, stamp.at);
        keep_if_newest(&mut news.utilized, utilized, stamp.at);
        news.partition.take_if(|label| !node.add_partition(stamp, label));
        (key, news, node.swept_from.take_if(|from| *from <= stamp.at).is_some())
    }

    pub(crate) fn sweep(&mut self, key: Key, from: Date) {
        self.nodes[key as usize].swept_from = Some(from);
        self.set_has_left(key, true);
    }

    pub(crate) fn set_has_left(&mut self, key: Key, has_left: bool) {
        self.departures += u64::from(has_left);
        self.nodes[key as usize].departure = has_left.then_some(self.departures);
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.nodes.len() > 2 * self.kept.max(REMEMBERED)
    }

    /// Forgets those that left long ago, unless a remembered container was on them.
    pub(super) fn forget_unused(&mut self, used: impl Iterator<Item = Key>) {
        let (used, oldest) = (HashSet::from_iter(used), self.departures.saturating_sub(REMEMBERED as u64));
        self.nodes
            .retain(|key, node| used.contains(&(key as Key)) || node.departure.is_none_or(|it| it >= oldest));
        self.by_id.retain(|_, key| self.nodes.contains(*key as usize));
        self.kept = self.nodes.len();
    }

    /// For nodes that have been restored.
    pub(super) fn index(&mut self) {
        self.by_id = self.nodes.iter().map(|(key, node)| (Arc::clone(&node.id), key as Key)).collect();
    }

    pub(super) fn redate(&mut self, shift: impl Fn(&mut Date)) {
        for (_, NodePast { first_at, partitions, fields, swept_from, .. }) in &mut self.nodes {
            let of_partitions = partitions.iter_mut().map(|(stamp, _)| &mut stamp.at);
            let given = fields.iter_mut().filter(|date| **date != Date::default());
            of_partitions.chain(given).chain(swept_from).chain([first_at]).for_each(&shift);
        }
    }

    fn begin(&mut self, id: &str, first_at: Date) -> Key {
        let id = Arc::<str>::from(id);
        let node = NodePast {
            id: Arc::clone(&id),
            first_at,
            partitions: Vec::new(),
            thin_at: FIRST_THINNING,
            fields: Default::default(),
            swept_from: None,
            departure: None,
        };
        let key = self.nodes.insert(node) as Key;
        self.by_id.insert(id, key);
        key
    }
}

impl NodePast {
    /// Its partition at `date`, and when that next changes. Before its first line it was as that line says.
    pub(super) fn partition_at(&self, date: Date) -> (&str, Option<Date>) {
        let given = self.partitions.partition_point(|(stamp, _)| stamp.at <= date.max(self.first_at));
        let label = self.partitions[..given].last().map_or("", |(_, label)| label);
        (label, self.partitions.get(given).map(|(stamp, _)| stamp.at))
    }

    /// Returns whether it is the newest.
    fn add_partition(&mut self, stamp: Stamp, label: &str) -> bool {
        let position = self.partitions.partition_point(|(own, _)| own.at <= stamp.at);
        let same = self.partitions[..position].last().map(|(_, own)| own).filter(|own| ***own == *label);
        self.partitions.insert(position, (stamp, same.cloned().unwrap_or_else(|| label.into())));
        let is_newest = position + 1 == self.partitions.len();
        if self.partitions.len() >= self.thin_at as usize {
            let later = self.partitions.windows(2).map(|pair| pair[0].1 == pair[1].1);
            let repeats: Vec<bool> = std::iter::once(false).chain(later).collect();
            self.thin_at = thin(&mut self.partitions, &repeats, |(stamp, _)| *stamp);
        }
        is_newest
    }
}

/// Takes a field out of a line that is older than the field's `newest`.
pub(crate) fn keep_if_newest<T>(field: &mut Option<T>, newest: &mut Date, at: Date) {
    if at < *newest {
        *field = None;
    } else if field.is_some() {
        *newest = at;
    }
}

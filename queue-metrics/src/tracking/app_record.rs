//! What one tracked app holds, and where. Its lock is taken before the ledger's gate.

use std::sync::Arc;

use slab::Slab;

use super::app_info::{AppInfo, Story};
use super::frozen::Frozen;
use super::node_info::NodeLoad;
use super::node_record::NodeRecord;
use crate::figures::{Starts, Sum, Usage};
use crate::ledger::{Attempt, CellId, QueueNode};
use crate::timeline::Moment;
use crate::{AppState, FinalState};

/// The position of the default partition among an app's.
pub(super) const DEFAULT: usize = 0;

/// Here and in [`Held`], what every write needs comes first, so that it shares a cache line with the lock.
#[repr(C)]
pub(super) struct Standing {
    /// `None` once nothing more may be written. Until then the app counts as tracked there, which keeps the queue.
    pub(super) queue: Option<Arc<QueueNode>>,
    pub(super) frozen: Frozen<Option<AppInfo>>,
    pub(super) held: Held,
}

#[repr(C)]
pub(super) struct Held {
    pub(super) partitions: Vec<Holdings>,
    /// Whether the app counts as active.
    pub(super) asking: bool,
    pub(super) placements: Slab<Placement>,
    pub(super) story: Story,
    pub(super) attempt: Option<Attempt>,
    pub(super) end: Option<End>,
    /// With timing, when it was submitted, until it first runs.
    pub(super) waits_since: Option<Moment>,
    /// With timing, until the attempt has a container.
    pub(super) first_container: Option<FirstContainer>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Finished(FinalState),
    /// Let go of, for another scheduler to recover.
    Detached,
}

#[derive(Clone, Copy)]
pub(super) struct FirstContainer {
    pub(super) attempted: Moment,
    pub(super) requested: Option<Moment>,
}

/// What an app has in one partition.
pub(super) struct Holdings {
    pub(super) label: Box<str>,
    pub(super) cell: CellId,
    pub(super) usage: Usage,
    pub(super) waiting: Starts<Moment>,
}

/// The containers of one allocation or reservation on a node. They also count in their partition's holdings.
pub(super) struct Placement {
    pub(super) node: Arc<NodeRecord>,
    /// Its place in the node's list.
    pub(super) resident: usize,
    pub(super) partition: usize,
    pub(super) load: NodeLoad,
}

/// Where containers count, as a position in their app's partitions or placements.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Partition(usize),
    Node(usize),
}

impl Held {
    /// `None` for an app that was let go of. Its `now` is yet to be filled in.
    pub(super) fn info(&self) -> Option<AppInfo> {
        let state = match (self.end, self.attempt) {
            (Some(End::Detached), _) => return None,
            (Some(End::Finished(state)), _) => AppState::Ended(state),
            (None, None) => AppState::New,
            (None, Some(Attempt::Pending)) => AppState::Pending,
            (None, Some(Attempt::Running(_))) => AppState::Running,
        };
        let mut usage = Usage::default();
        for holdings in &self.partitions {
            usage.add(&holdings.usage);
        }
        let oldest_pending = self.partitions.iter().filter_map(|holdings| holdings.waiting.earliest()).min();
        Some(AppInfo { story: self.story.clone(), state, usage, oldest_pending, now: Moment::default() })
    }

    /// The position of a partition in which the app has had anything.
    #[inline]
    pub(super) fn find_partition(&self, label: &str) -> Option<usize> {
        if label.is_empty() {
            return Some(DEFAULT);
        }
        self.partitions.iter().position(|holdings| *holdings.label == *label)
    }

    #[inline]
    pub(super) fn partition_of(&self, place: Place) -> usize {
        match place {
            Place::Partition(partition) => partition,
            Place::Node(placement) => self.placements[placement].partition,
        }
    }

    /// The app's cell for what is not about a partition.
    #[inline]
    pub(super) fn plain_cell(&self) -> CellId {
        self.partitions[DEFAULT].cell
    }
}

impl Holdings {
    pub(super) fn new(label: &str, cell: CellId) -> Self {
        Self { label: label.into(), cell, usage: Usage::default(), waiting: Starts::default() }
    }
}

use std::time::SystemTime;

use crate::figures::Holding;
use crate::ledger::RoomCorrection;
use crate::model::{Node, NodeState, Resource, Scheduler};

/// A node as it stood at one moment, from [`QueueTree::node`](crate::QueueTree::node).
#[derive(Clone, Debug)]
pub struct NodeInfo {
    pub(crate) node: Node,
    pub(super) heard_at: SystemTime,
    pub(super) load: NodeLoad,
}

/// The containers on a node.
#[derive(Clone, Debug, Default)]
pub(crate) struct NodeLoad {
    pub(super) allocated: Holding,
    pub(super) reserved: Holding,
}

/// How a node holds containers.
#[derive(Clone, Copy)]
pub(crate) enum Hold {
    Allocated,
    Reserved,
}

impl NodeLoad {
    #[inline(always)]
    pub(super) fn of(&mut self, hold: Hold) -> &mut Holding {
        match hold {
            Hold::Allocated => &mut self.allocated,
            Hold::Reserved => &mut self.reserved,
        }
    }
}

impl NodeInfo {
    /// The node's id.
    pub fn id(&self) -> &str {
        &self.node.id
    }

    /// Its state.
    pub fn state(&self) -> NodeState {
        self.node.state
    }

    /// Its partition's label; `""` is the default partition.
    pub fn partition(&self) -> &str {
        &self.node.partition
    }

    /// Its rack.
    pub fn rack(&self) -> Option<&str> {
        self.node.rack.as_deref()
    }

    /// What it offers while it is active or decommissioning.
    pub fn capability(&self) -> &Resource {
        &self.node.capability
    }

    /// Resources in the containers that were allocated on it, and have not ended.
    pub fn allocated(&self) -> &Resource {
        &self.load.allocated.resource
    }

    /// The number of those containers.
    pub fn allocated_containers(&self) -> i64 {
        self.load.allocated.containers
    }

    /// Resources in the containers that are reserved on it.
    pub fn reserved(&self) -> &Resource {
        &self.load.reserved.resource
    }

    /// What it offers now, less what is allocated. That is below zero if it has shrunk or left under its containers.
    pub fn available(&self) -> Resource {
        let offered = if self.state().offers() { self.capability().clone() } else { Resource::default() };
        offered - self.allocated()
    }

    /// `None` for an active node that holds no more than it offers, and for one that offers and holds nothing.
    pub(super) fn room_correction(&self, scheduler: Scheduler) -> Option<RoomCorrection> {
        let correction = |used: &Resource| {
            let excess = if self.state().offers() { used - self.capability() } else { used.clone() };
            let free =
                excess.by_type().filter(|&(_, amount)| amount < 0 && self.state() == NodeState::Active);
            free.fold(excess.clone(), |excess, (name, _)| excess.with_exact_name(name, 0))
        };
        let of_allocated = correction(self.allocated());
        let room = match scheduler {
            Scheduler::Capacity => correction(&(self.allocated() + self.reserved())),
            Scheduler::Fifo | Scheduler::Fair => of_allocated.clone(),
        };
        let correction = RoomCorrection { over_reserved: &room - of_allocated, room };
        (correction != RoomCorrection::default()).then_some(correction)
    }

    /// What it last measured as in use.
    pub fn utilized(&self) -> Option<&Resource> {
        self.node.utilized.as_ref()
    }

    /// What it last said about its health.
    pub fn health_report(&self) -> Option<&str> {
        self.node.report.as_deref()
    }

    /// When its handle was last told anything.
    pub fn last_heard_at(&self) -> SystemTime {
        self.heard_at
    }
}

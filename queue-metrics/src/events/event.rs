//! What a line of a log says, as data. Names borrow from the line unless they hold an escape.

use std::borrow::Cow;
use std::time::Duration;

use super::statement::Statement;
use crate::api::{AppStep, CSQueueMetrics, FSQueueMetrics, Partition, QueueMetrics};
use crate::ledger::ClusterMetrics;
use crate::model::{AppKey, Containers, Latency, NodeState, Resource};

pub(super) type Name<'a> = Cow<'a, str>;

/// The call of `Q` that replaces one of its figures.
pub(super) type Setter<Q> = fn(&Q, &Resource);

pub(super) type LimitSetter = fn(Partition<'_>, &Resource);

pub(super) enum Event<'a> {
    /// A call that a queue of any scheduler takes.
    Queue(Name<'a>, QueueCall<'a>),
    Fair(Name<'a>, FairCall<'a>),
    Capacity(Name<'a>, CapacityCall<'a>),
    Resources {
        queue: Name<'a>,
        partition: Name<'a>,
        call: ResourceCall<'a>,
    },
    FinishAttempt(Attempt<'a>),
    MoveApp {
        attempt: Attempt<'a>,
        to: Name<'a>,
    },
    RemoveQueue(Name<'a>),
    AddNode(NodeState),
    MoveNode {
        from: NodeState,
        to: NodeState,
    },
    RemoveNode(NodeState),
    SetCluster(Setter<ClusterMetrics>, Resource),
    AddDelay(fn(&ClusterMetrics, Duration), Duration),
    AddLatency(Latency, Duration),
    State(Statement<'a>),
    Snapshot {
        label: Option<Name<'a>>,
    },
}

pub(super) enum QueueCall<'a> {
    Add,
    App(AppName<'a>, AppStep),
    ActivateApp { user: Name<'a> },
    DeactivateApp { user: Name<'a> },
    IncrActiveUsers,
    DecrActiveUsers,
    Preempt { size: Resource, ran_for: Duration },
    AddFirstAllocationDelay(Duration),
    Set(Setter<QueueMetrics>, Resource),
    SetMaxApps(i64),
}

pub(super) enum FairCall<'a> {
    Set(Setter<FSQueueMetrics>, Resource),
    SetPolicy(Name<'a>),
}

pub(super) enum CapacityCall<'a> {
    AmLimit { user: Option<Name<'a>>, limit: Resource },
    AmUsed { user: Option<Name<'a>>, used: Resource },
    Ratio(fn(&CSQueueMetrics, f32), f32),
}

/// A call about one partition. The name is the user's.
pub(super) enum ResourceCall<'a> {
    IncrPending(Name<'a>, Containers),
    DecrPending(Name<'a>, Containers),
    Allocate(Name<'a>, Containers),
    Release(Name<'a>, Containers),
    Reserve(Name<'a>, Resource),
    Unreserve(Name<'a>, Resource),
    SetAvailable(Option<Name<'a>>, Resource),
    SetLimit(LimitSetter, Resource),
}

pub(super) struct AppName<'a> {
    pub(super) id: Name<'a>,
    pub(super) user: Name<'a>,
    pub(super) unmanaged: bool,
}

impl AppName<'_> {
    pub(super) fn key(&self) -> AppKey<'_> {
        AppKey { id: &self.id, shared_id: None, user: &self.user, unmanaged: self.unmanaged }
    }
}

/// An attempt that is under way.
pub(super) struct Attempt<'a> {
    pub(super) queue: Name<'a>,
    pub(super) app: AppName<'a>,
    /// Whether the line says that it is pending, if it says.
    pub(super) pending: Option<bool>,
}

impl Event<'_> {
    /// The label that it names, unless that is the default partition's.
    pub(super) fn partition(&self) -> Option<&str> {
        let label = match self {
            Self::Resources { partition, .. } => partition,
            Self::State(statement) => statement.partition()?,
            _ => return None,
        };
        (!label.is_empty()).then_some(label)
    }

    /// The paths of the queues that it makes, if they are new.
    pub(super) fn queues(&self) -> [Option<&str>; 2] {
        match self {
            Self::Queue(queue, _)
            | Self::Fair(queue, _)
            | Self::Capacity(queue, _)
            | Self::Resources { queue, .. }
            | Self::FinishAttempt(Attempt { queue, .. }) => [Some(queue), None],
            Self::MoveApp { attempt, to } => [Some(&attempt.queue), Some(to)],
            Self::State(Statement::App(app)) => [app.queue.as_deref(), None],
            Self::RemoveQueue(_)
            | Self::State(_)
            | Self::AddDelay(..)
            | Self::AddLatency(..)
            | Self::AddNode(_)
            | Self::MoveNode { .. }
            | Self::RemoveNode(_)
            | Self::SetCluster(..)
            | Self::Snapshot { .. } => [None; 2],
        }
    }
}

//! What a scheduler tells a replay, as plain data. Each variant is an op of the event log.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::model::{AppKey, Containers, FinalState, Latency, Locality, NodeState, Resource};

/// An id, a name or other text. It can borrow from a line of a log.
pub type Text<'a> = Cow<'a, str>;

/// One thing that has happened in a cluster. It prints as its line in an event log.
///
/// ```
/// use std::time::{Duration, UNIX_EPOCH};
/// use queue_metrics::events::{AppStatus, AppUpdate, Event};
///
/// let app = AppUpdate::new("a1").state(AppStatus::Running).queue("root.etl").user("ann");
/// let event = Event::new(app).at(UNIX_EPOCH + Duration::from_secs(1_767_254_400));
///
/// let line = event.to_string();
/// assert_eq!(
///     line,
///     r#"{"op":"set_app","app":"a1","state":"running","queue":"root.etl","user":"ann","at":"2026-01-01T08:00:00Z"}"#
/// );
/// assert_eq!(Event::parse(&line)?, event);
/// # Ok::<(), queue_metrics::events::EventError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Event<'a> {
    /// When it happened. Without a time, it has that of the event before it.
    pub at: Option<SystemTime>,
    /// What happened.
    pub op: Op<'a>,
}

impl<'a> Event<'a> {
    /// An event with no time.
    pub fn new(op: impl Into<Op<'a>>) -> Self {
        Self { at: None, op: op.into() }
    }

    /// Gives it a time.
    #[must_use]
    pub fn at(self, time: SystemTime) -> Self {
        Self { at: Some(time), ..self }
    }
}

/// What an [`Event`] says.
///
/// The first five say what a thing now is. The others are Hadoop's plain calls, and are named after the methods of
/// [`QueueMetrics`](crate::QueueMetrics) that they stand for. A `queue` is a dotted path, and the `partition` `""` is
/// the default one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "a field is named as in the log, and its variant says the rest")]
pub enum Op<'a> {
    /// What a node now is.
    SetNode(NodeUpdate<'a>),
    /// What an app now is.
    SetApp(AppUpdate<'a>),
    /// What a container now is.
    SetContainer(ContainerUpdate<'a>),
    /// Every node, app and container is about to be stated.
    BeginRestate,
    /// Whatever has not been named since the beginning is gone.
    EndRestate,
    /// Makes a queue.
    AddQueue { queue: Text<'a> },
    /// Removes a queue.
    RemoveQueue { queue: Text<'a> },
    /// Counts an app as submitted.
    SubmitApp(AppCall<'a>),
    /// Counts an app as rejected.
    RejectApp(AppCall<'a>),
    /// Counts a new attempt as pending.
    SubmitAppAttempt(AppCall<'a>),
    /// Counts the pending attempt as running.
    RunAppAttempt(AppCall<'a>),
    /// Ends the attempt. It is refused if `pending` is wrong about whether that never ran.
    FinishAppAttempt { app: AppCall<'a>, pending: Option<bool> },
    /// Moves the attempt to another queue. `pending` is checked in the same way.
    MoveApp { app: AppCall<'a>, pending: Option<bool>, to: Text<'a> },
    /// Counts an app as ended.
    FinishApp { app: AppCall<'a>, state: FinalState },
    /// Counts one more of the user's apps as asking for resources.
    ActivateApp { queue: Text<'a>, user: Text<'a> },
    /// Counts one fewer.
    DeactivateApp { queue: Text<'a>, user: Text<'a> },
    /// Counts one more user as active.
    IncrActiveUsers { queue: Text<'a> },
    /// Counts one fewer.
    DecrActiveUsers { queue: Text<'a> },
    /// Adds to what a user waits for.
    IncrPendingResources(ContainersCall<'a>),
    /// Subtracts from what a user waits for.
    DecrPendingResources(ContainersCall<'a>),
    /// Counts containers as allocated.
    AllocateResources(ContainersCall<'a>),
    /// Counts containers as released.
    ReleaseResources(ContainersCall<'a>),
    /// Counts one container as reserved.
    ReserveResource { queue: Text<'a>, partition: Text<'a>, user: Text<'a>, resource: Resource },
    /// Counts it as reserved no longer.
    UnreserveResource { queue: Text<'a>, partition: Text<'a>, user: Text<'a>, resource: Resource },
    /// Replaces what is available to a queue, or to one user in it.
    SetAvailableResources { queue: Text<'a>, partition: Text<'a>, user: Option<Text<'a>>, resource: Resource },
    /// Counts a container as preempted.
    PreemptContainer { queue: Text<'a>, resource: Resource, ran_for: Duration },
    /// Adds a sample of how long an attempt waited for its first container.
    AddFirstAllocationDelay { queue: Text<'a>, delay: Duration },
    /// Replaces one of a queue's resources. [`ResourceKind`] says which kinds take a partition or a user.
    SetResource {
        queue: Text<'a>,
        kind: ResourceKind,
        partition: Text<'a>,
        user: Option<Text<'a>>,
        resource: Resource,
    },
    /// Replaces a queue's limit, in which 0 of a type means none of it.
    SetLimit { queue: Text<'a>, partition: Text<'a>, resource: Resource },
    /// Replaces one of the capacity scheduler's ratios.
    SetRatio { queue: Text<'a>, kind: RatioKind, value: f32 },
    /// Replaces the limit on running apps.
    SetMaxApps { queue: Text<'a>, value: i64 },
    /// Replaces a fair queue's policy.
    SetSchedulingPolicy { queue: Text<'a>, policy: Text<'a> },
    /// Counts a node in another state. A new one has no `from`, and one that is forgotten no `to`.
    MoveNode { from: Option<NodeState>, to: Option<NodeState> },
    /// Replaces one of the cluster's resources.
    SetClusterResource { kind: ClusterResourceKind, resource: Resource },
    /// Adds a sample of how long something took.
    AddLatency { kind: LatencyKind, time: Duration },
    /// Publishes, and so ends the averaging interval.
    Snapshot { label: Option<Text<'a>> },
}

/// Declares what a state event says about one thing. Each field but the id may be left out, and has a setter.
macro_rules! update {
    ($(#[$doc:meta])* $name:ident => $op:ident { $($(#[$field_doc:meta])* $field:ident: $kind:ty,)* }) => {
        $(#[$doc])*
        ///
        /// A field that is `None` keeps its value.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct $name<'a> {
            /// Its id.
            pub id: Text<'a>,
            $($(#[$field_doc])* pub $field: Option<$kind>,)*
        }

        impl<'a> $name<'a> {
            /// An update that changes nothing yet.
            pub fn new(id: impl Into<Text<'a>>) -> Self {
                Self { id: id.into(), $($field: None,)* }
            }

            $(
                #[doc = concat!("Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
                #[must_use]
                pub fn $field(self, value: impl Into<$kind>) -> Self {
                    Self { $field: Some(value.into()), ..self }
                }
            )*
        }

        impl<'a> From<$name<'a>> for Op<'a> {
            fn from(update: $name<'a>) -> Self {
                Self::$op(update)
            }
        }
    };
}

update! {
    /// What a node now is. The first update needs `resource`, unless the node offers nothing.
    NodeUpdate => SetNode {
        /// Its state, which is active at first.
        state: NodeState,
        /// What it offers.
        resource: Resource,
        /// Its partition's label.
        partition: Text<'a>,
        /// Its rack.
        rack: Text<'a>,
        /// What it says about its health.
        report: Text<'a>,
        /// What it measures as in use.
        utilized: Resource,
    }
}

update! {
    /// What an app now is. The first update needs `state`, `queue` and `user`.
    AppUpdate => SetApp {
        /// Where it is in its life.
        state: AppStatus,
        /// Its queue's path.
        queue: Text<'a>,
        /// The user who submitted it.
        user: Text<'a>,
        /// Its name, for people to read.
        name: Text<'a>,
        /// What kind of program it is.
        app_type: Text<'a>,
        /// Its tags.
        tags: Vec<String>,
        /// Its priority.
        priority: i32,
        /// How far it has come, from 0 to 1.
        progress: f32,
        /// What it says about itself.
        diagnostics: Text<'a>,
        /// The address of its own status page.
        url: Text<'a>,
        /// Whether its master runs outside the cluster.
        unmanaged: bool,
        /// When it was submitted, if it is stated after a failover.
        since: SystemTime,
        /// When such an app began to run. The default is `since`.
        started: SystemTime,
        /// The time before which it is held, and does not wait.
        eligible: SystemTime,
        /// The partition in which the accounts count it and its wait, in place of the default one.
        billed_partition: Text<'a>,
    }
}

update! {
    /// What the identical containers under one id now are. The first update needs `state`, `app` and `resource`.
    ContainerUpdate => SetContainer {
        /// Where they are in their life.
        state: ContainerStatus,
        /// Their app's id.
        app: Text<'a>,
        /// The size of each.
        resource: Resource,
        /// Their node's id. `""` takes them off their node.
        node: Text<'a>,
        /// Their partition while they are on no node.
        partition: Text<'a>,
        /// How many they are, which is 1 at first.
        count: u64,
        /// How many under this id have been preempted so far. `count` has those that are left.
        preempted: u64,
        /// The partition in which the accounts charge them, whichever the live figures have them in.
        billed_partition: Text<'a>,
        /// How near their data they were placed.
        locality: Locality,
        /// Since when they have been in this state, if they are stated after a failover.
        since: SystemTime,
    }
}

/// The `state` of an [`AppUpdate`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AppStatus {
    /// It has been submitted, and has no attempt under way.
    New,
    /// It waits to start.
    Pending,
    /// It runs.
    Running,
    /// It has ended.
    Ended(FinalState),
    /// Its scheduler has let go of it, for another to recover.
    Detached,
}

/// The `state` of a [`ContainerUpdate`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ContainerStatus {
    /// It has been asked for.
    Pending,
    /// Room is set aside for it. It is also still pending.
    Reserved,
    /// It has been allocated.
    Running,
    /// It has been released or given up.
    Finished,
    /// It has been taken from its app.
    Preempted,
}

/// The app that a plain call is about.
#[derive(Clone, Debug, PartialEq)]
pub struct AppCall<'a> {
    /// Its queue's path.
    pub queue: Text<'a>,
    /// The user who submitted it.
    pub user: Text<'a>,
    /// Its id. Only the calls about a running attempt need one.
    pub id: Text<'a>,
    /// Whether its master runs outside the cluster.
    pub unmanaged: bool,
}

impl AppCall<'_> {
    pub(super) fn key(&self) -> AppKey<'_> {
        AppKey { id: &self.id, shared_id: None, user: &self.user, unmanaged: self.unmanaged }
    }
}

/// The containers that a plain call is about.
#[derive(Clone, Debug, PartialEq)]
pub struct ContainersCall<'a> {
    /// Their queue's path.
    pub queue: Text<'a>,
    /// Their partition's label.
    pub partition: Text<'a>,
    /// Whose they are.
    pub user: Text<'a>,
    /// Their number and size.
    pub containers: Containers,
}

/// Which of a queue's resources [`Op::SetResource`] replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ResourceKind {
    /// Its guarantee. It takes a partition.
    Guaranteed,
    /// Its maximum, in which 0 of a type means no limit. It takes a partition.
    Max,
    /// What is marked for preemption.
    Preempting,
    /// A fair queue's share among the active queues.
    FairShare,
    /// A fair queue's share among all queues.
    SteadyFairShare,
    /// A fair queue's guarantee.
    MinShare,
    /// A fair queue's maximum.
    MaxShare,
    /// The most that a fair queue's application masters may hold.
    MaxAmShare,
    /// What a fair queue's application masters hold.
    AmResourceUsage,
    /// The most that a capacity queue's application masters may hold. It takes a user.
    AmLimit,
    /// What a capacity queue's application masters hold. It takes a user.
    AmUsed,
}

/// Which ratio [`Op::SetRatio`] replaces. Each is named after its getter on [`CSQueueMetrics`](crate::CSQueueMetrics).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the getters say what each is")]
pub enum RatioKind {
    UsedCapacity,
    AbsoluteUsedCapacity,
    GuaranteedCapacity,
    GuaranteedAbsoluteCapacity,
    MaxCapacity,
    MaxAbsoluteCapacity,
}

/// Which of the cluster's resources [`Op::SetClusterResource`] replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ClusterResourceKind {
    /// What all nodes offer.
    Capability,
    /// What the nodes measure as in use.
    Utilized,
}

/// What [`Op::AddLatency`] has a sample of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LatencyKind {
    /// An application master's launch.
    AmLaunch,
    /// Its registration.
    AmRegister,
    /// Its wait for a container.
    AmContainerAllocation,
    /// A part of the scheduler's own work.
    Scheduler(Latency),
}

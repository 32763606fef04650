use std::fmt;

/// Why a call on the queue tree was refused. Nothing was changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The path cannot name a queue.
    #[error("the queue path {path:?} {reason}")]
    #[non_exhaustive]
    InvalidPath {
        /// The path, or its start if it is long.
        path: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The tree has as many queues as it can hold.
    #[error("a tree holds at most {0} queues")]
    TooManyQueues(usize),
    /// There is no such queue to remove.
    #[error("there is no queue `{0}`")]
    NoSuchQueue(String),
    /// The queue cannot be removed yet.
    #[error("the queue `{path}` cannot be removed while it has {reason}")]
    #[non_exhaustive]
    QueueInUse {
        /// The queue.
        path: String,
        /// What it still has.
        reason: InUse,
    },
    /// An app can move only between queues of one tree.
    #[error("the queue `{0}` belongs to another tree")]
    OtherTree(String),
    /// A node with this id is tracked already, and has not left.
    #[error("the node `{0}` is tracked already")]
    NodeIsLive(String),
    /// The system refused the tree, because it already has one.
    #[error(transparent)]
    System(#[from] metrics2::Error),
}

/// What keeps a queue from being removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InUse {
    /// Child queues.
    Children,
    /// Apps that have not ended, or active users.
    Apps,
    /// Pending, reserved or allocated resources, or those of application masters.
    Resources,
}

impl fmt::Display for InUse {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Children => "child queues",
            Self::Apps => "apps",
            Self::Resources => "pending, reserved or allocated resources",
        })
    }
}

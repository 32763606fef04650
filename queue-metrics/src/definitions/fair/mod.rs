//! The queues of `fair-scheduler.xml`.

mod document;
mod read;
mod shares;
mod spelling;

#[cfg(test)]
pub(crate) use self::shares::FairShare;
use self::spelling::Resources;
use super::Outline;
use super::amounts::CustomTypes;

#[derive(Debug)]
pub(crate) struct FairQueues {
    pub(crate) outline: Outline,
    pub(crate) queues: Vec<FairQueue>,
    pub(super) types: CustomTypes,
}

/// What holds for a queue in a cluster of any size.
#[derive(Debug)]
pub(crate) struct FairQueue {
    /// A parent may have no children yet.
    pub(crate) is_leaf: bool,
    pub(crate) weight: f32,
    pub(crate) policy: Policy,
    /// Running apps. `None` for no limit.
    pub(crate) max_apps: Option<u32>,
    minimum: Option<Resources>,
    maximum: Option<Resources>,
}

/// How a queue divides what it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Policy {
    Fair,
    DominantResource,
    Fifo,
}

impl Policy {
    /// As `/ws/v1/cluster/scheduler` spells it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Fair => "fair",
            Self::DominantResource => "DRF",
            Self::Fifo => "FIFO",
        }
    }
}

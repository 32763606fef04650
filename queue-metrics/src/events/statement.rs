//! What a state line says that a thing now is. A field that is `None` was left out, and keeps its value.

use std::borrow::Cow;
use std::time::SystemTime;

use crate::model::{FinalState, Locality, NodeState, Resource};

type Text<'a> = Cow<'a, str>;

pub(super) enum Statement<'a> {
    Node(NodeLine<'a>),
    App(AppLine<'a>),
    Container(ContainerLine<'a>),
    BeginRestate,
    EndRestate,
}

pub(super) struct NodeLine<'a> {
    pub(super) id: Text<'a>,
    pub(super) state: Option<NodeState>,
    pub(super) resource: Option<Resource>,
    pub(super) partition: Option<Text<'a>>,
    pub(super) rack: Option<Text<'a>>,
    pub(super) report: Option<Text<'a>>,
    pub(super) utilized: Option<Resource>,
}

pub(super) struct AppLine<'a> {
    pub(super) id: Text<'a>,
    pub(super) state: Option<AppPhase>,
    pub(super) queue: Option<Text<'a>>,
    pub(super) user: Option<Text<'a>>,
    pub(super) name: Option<Text<'a>>,
    pub(super) app_type: Option<Text<'a>>,
    pub(super) tags: Option<Vec<String>>,
    pub(super) priority: Option<i32>,
    pub(super) progress: Option<f32>,
    pub(super) diagnostics: Option<Text<'a>>,
    pub(super) url: Option<Text<'a>>,
    pub(super) unmanaged: Option<bool>,
    pub(super) since: Option<SystemTime>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AppPhase {
    New,
    Pending,
    Running,
    Ended(FinalState),
    Detached,
}

pub(super) struct ContainerLine<'a> {
    pub(super) id: Text<'a>,
    pub(super) state: Option<ContainerState>,
    pub(super) app: Option<Text<'a>>,
    pub(super) resource: Option<Resource>,
    /// `""` takes it off its node.
    pub(super) node: Option<Text<'a>>,
    pub(super) partition: Option<Text<'a>>,
    pub(super) count: Option<u64>,
    pub(super) locality: Option<Locality>,
    pub(super) since: Option<SystemTime>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ContainerState {
    Live(ContainerPhase),
    Finished,
    Preempted,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ContainerPhase {
    Pending,
    Reserved,
    Running,
}

impl Statement<'_> {
    pub(super) fn partition(&self) -> Option<&str> {
        match self {
            Self::Node(NodeLine { partition, .. }) | Self::Container(ContainerLine { partition, .. }) => {
                partition.as_deref()
            }
            Self::App(_) | Self::BeginRestate | Self::EndRestate => None,
        }
    }
}

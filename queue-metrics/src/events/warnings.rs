//! Looks out for events that are valid, but unlikely to say what was meant.

use std::fmt;
use std::mem::{Discriminant, discriminant};

use super::error::excerpt;
use super::event::{NodeUpdate, Op};
use super::fields::Value;
use crate::api::QueueTree;

/// The default partition, as people and YARN's pages spell it.
const DEFAULT_LABELS: [&str; 3] = ["default", "DEFAULT_PARTITION", "<DEFAULT_PARTITION>"];

#[derive(Debug, Default)]
pub(super) struct WarningChecks {
    given: Vec<Discriminant<Warning>>,
    has_undefined_queue: bool,
}

impl WarningChecks {
    /// Adds what is suspect about `event`, before it is applied.
    pub(super) fn check_event(&self, op: &Op<'_>, tree: &QueueTree, warnings: &mut Vec<Warning>) {
        if let Op::RunAppAttempt(app) = op
            && tree.get(&app.queue).is_some_and(|queue| queue.is_running(&app.id))
        {
            warnings.push(Warning::RunningAlready { app: app.id.to_string() });
        }
        if let Op::SetNode(NodeUpdate { id, state: Some(state), resource: None, .. }) = op
            && state.offers()
            && tree.node(id).is_some_and(|node| node.capability().is_zero())
        {
            warnings.push(Warning::NodeWithoutResource { node: id.to_string() });
        }
        if let Some(partition) = op.partition()
            && DEFAULT_LABELS.iter().any(|label| label.eq_ignore_ascii_case(partition))
        {
            warnings.push(Warning::PartitionCalledDefault { label: partition.to_owned() });
        }
    }

    /// Adds what is suspect about an event that has been applied.
    pub(super) fn note(&mut self, op: &Op<'_>, tree: &QueueTree, warnings: &mut Vec<Warning>) {
        match op {
            Op::SetContainer(_) | Op::SetNode(_) => {}
            Op::RemoveQueue { queue } => {
                warnings.extend(
                    tree.get(queue).map(|_| Warning::DefinedParentStays { queue: queue.to_string() }),
                );
            }
            _ => op.describe(|_, value| {
                if let Value::Path(path) = value {
                    warnings.extend(self.note_undefined(path, tree));
                }
            }),
        }
    }

    /// Whether no warning of this kind has been given.
    pub(super) fn is_first(&mut self, warning: &Warning) -> bool {
        let is_first = !self.given.contains(&discriminant(warning));
        self.given.extend(is_first.then(|| discriminant(warning)));
        is_first
    }

    fn note_undefined(&mut self, path: &str, tree: &QueueTree) -> Option<Warning> {
        if self.has_undefined_queue || !tree.ledger().has_definitions() {
            return None;
        }
        self.has_undefined_queue = !tree.definitions()?.has_queue(path);
        self.has_undefined_queue.then(|| Warning::Undefined { queue: path.to_owned() })
    }
}

/// A replay gives each variant once.
#[derive(Debug)]
pub(crate) enum Warning {
    TinyMemory,
    IgnoredField { name: String, meant: &'static str },
    TimeAhead,
    TimeUnconfirmed,
    EndPostponed,
    NodeWithoutResource { node: String },
    RunningAlready { app: String },
    PartitionCalledDefault { label: String },
    Undefined { queue: String },
    DefinedParentStays { queue: String },
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TinyMemory => formatter.write_str(
                "`memory` is a Kubernetes quantity in bytes, and this is less than 1 MB; \
                 for megabytes, end it in Mi or write `memory-mb`",
            ),
            Self::IgnoredField { name, meant } => {
                write!(
                    formatter,
                    "the field `{}` is ignored; if it stands for `{meant}`, spell it so",
                    excerpt(name)
                )
            }
            Self::TimeAhead => formatter.write_str(
                "`at` is more than five minutes ahead of this machine's clock, whose time is taken in its place; \
                 set both clocks right",
            ),
            Self::TimeUnconfirmed => formatter.write_str(
                "`at` is over a day ahead of the lines before and after it, so the line is taken without it; \
                 set its writer's clock right",
            ),
            Self::EndPostponed => formatter.write_str(
                "this end is dated over a day ahead of the lines before and after it, and the log is taken to last until then; \
                 if the job did not run so long, set its writer's clock right",
            ),
            Self::NodeWithoutResource { node } => write!(
                formatter,
                "the node `{}` has never been given any resources, and so offers nothing; add `resource` to its line",
                excerpt(node)
            ),
            Self::RunningAlready { app } => write!(
                formatter,
                "the app `{}` is running already, so it counts as running twice and AppsPending falls again; \
                 write finish_app_attempt and submit_app_attempt between two runs",
                excerpt(app)
            ),
            Self::PartitionCalledDefault { label } => write!(
                formatter,
                "the partition `{label}` is a node label like any other, and outside the cluster's figures; \
                 for the default partition, leave `partition` out"
            ),
            Self::Undefined { queue } => write!(
                formatter,
                "the queue `{}` is not in the queue file, and so has no guarantee; correct its path",
                excerpt(queue)
            ),
            Self::DefinedParentStays { queue } => write!(
                formatter,
                "the queue `{}` stays, because it has children in the queue file; remove them first",
                excerpt(queue)
            ),
        }
    }
}

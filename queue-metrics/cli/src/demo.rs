//! A made-up morning on a small cluster.

use queue_metrics::{QueueTree, QueueTreeBuilder, Scheduler};

use crate::input::Input;

pub(crate) fn tree() -> QueueTreeBuilder {
    QueueTree::builder().scheduler(Scheduler::Capacity).user_metrics(true).resource_types(["yarn.io/gpu"])
}

pub(crate) fn log() -> Input {
    Input::new("demo.jsonl", &include_bytes!("demo.jsonl")[..])
}

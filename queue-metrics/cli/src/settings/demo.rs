//! A made-up morning on a small cluster.

use queue_metrics::{QueueTree, Scheduler};

use crate::feed::input::Input;
use crate::settings::Settings;

pub(crate) fn settings() -> Settings {
    let tree = QueueTree::builder()
        .scheduler(Scheduler::Capacity)
        .user_metrics(true)
        .resource_types(["yarn.io/gpu"]);
    Settings { tree, ..Settings::default() }
}

pub(crate) fn log() -> Input {
    Input::new("demo.jsonl", &include_bytes!("demo.jsonl")[..])
}

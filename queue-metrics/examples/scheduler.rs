//! A small scheduler whose books are kept by tracking handles: `cargo run --example scheduler`.
//!
//! It never subtracts anything. A container is released by dropping it, and an app's end returns the rest.

use std::time::Duration;

use metrics2::MetricsSystem;
use queue_metrics::{
    Allocation, App, Error, FinalState, GB, QueueMetrics, QueueTree, Request, Resource, TrackedApp,
};

const CLUSTER_MB: i64 = 16 * GB;

struct Job {
    app: TrackedApp,
    request: Request,
    containers: Vec<Allocation>,
}

impl Job {
    fn submit(queue: &QueueMetrics, app: App, containers: u64, size: &Resource) -> Self {
        let mut app = queue.track(app);
        app.submit_attempt();
        Self { request: app.request(containers, size), app, containers: Vec::new() }
    }

    /// Takes as many containers as fit.
    fn schedule(&mut self, root: &QueueMetrics) {
        while root.allocated_mb() + self.request.size().memory_mb() <= CLUSTER_MB
            && let Some(container) = self.request.allocate(1)
        {
            self.app.run_attempt();
            self.containers.push(container);
        }
    }
}

fn main() -> Result<(), Error> {
    let system = MetricsSystem::new("ResourceManager");
    let tree = QueueTree::builder().user_metrics(true).register(&system)?;
    let (root, batch, urgent) = (tree.queue("root")?, tree.queue("root.batch")?, tree.queue("root.urgent")?);
    let show = |step: &str| {
        let (in_batch, in_urgent, pending) = (batch.allocated_mb(), urgent.allocated_mb(), root.pending_mb());
        println!("{step:<22} batch {in_batch:>5} MB   urgent {in_urgent:>5} MB   pending {pending:>5} MB");
    };

    let mut nightly = Job::submit(&batch, App::new("app_1", "etl"), 6, &Resource::new(4 * GB, 1));
    nightly.schedule(&root);
    let mut report = Job::submit(&urgent, App::new("app_2", "finance"), 2, &Resource::new(2 * GB, 1));
    show("the cluster is full");

    if let Some(victim) = nightly.containers.pop() {
        victim.preempt(Duration::from_secs(90));
    }
    report.schedule(&root);
    show("after a preemption");

    report.app.finish(FinalState::Completed);
    nightly.app.move_to(&urgent)?;
    nightly.schedule(&root);
    show("after a move");

    // As after an early return or a panic: the app counts as killed, and all that it held comes back.
    drop(nightly);
    show("at the end");
    assert!(tree.audit().is_empty());
    Ok(())
}

//! A small scheduler whose books are kept by tracking handles: `cargo run --example scheduler`.
//!
//! It never adds or subtracts anything. It asks the tree where there is room, and an operator's questions too.

use std::time::Duration;

use metrics2::{ManualClock, MetricsSystem};
use queue_metrics::{
    Allocation, App, Error, FinalState, GB, Node, QueueMetrics, QueueTree, Request, Resource, TrackedApp,
    TrackedNode,
};

const GPU: &str = "yarn.io/gpu";
const MINUTE: Duration = Duration::from_secs(60);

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
    fn schedule(&mut self, nodes: &[TrackedNode]) {
        while let Some(node) = nodes.iter().find(|node| self.request.size().fits_in(&node.info().available()))
            && let Some(container) = self.request.allocate_on(node, 1)
        {
            self.app.run_attempt();
            self.containers.push(container);
        }
    }
}

fn answers(tree: &QueueTree) -> Result<Vec<String>, Error> {
    let now = tree.snapshot();
    let starved = now.queues.iter().filter(|queue| queue.is_starved).map(|queue| queue.path.as_str());
    let holders = now.apps.iter().filter(|app| app.allocated().get(GPU) > 0);
    let holders = holders.map(|app| format!("{} has {}", app.id(), app.allocated().get(GPU)));
    let (oldest, mean) = (now.queues[0].oldest_pending, tree.usage()[0].mean_container_wait);
    let minutes = |wait: Option<Duration>| wait.unwrap_or_default().as_secs() / 60;
    Ok(vec![
        format!("Starved queues: {:?}", starved.collect::<Vec<_>>()),
        format!(
            "Requests wait {} minutes on average, and the oldest has waited {}",
            minutes(mean),
            minutes(oldest)
        ),
        format!("GPUs: {}", holders.collect::<Vec<_>>().join(", ")),
        format!("GPU-hours of root.vision: {}", tree.queue("root.vision")?.resource_seconds().hours(GPU)),
    ])
}

/// The answers before a preemption, and after it.
fn run() -> Result<[Vec<String>; 2], Error> {
    let clock = ManualClock::new(); // A real scheduler would call MetricsSystem::new.
    let system = MetricsSystem::with_clock("ResourceManager", clock.clone());
    let tree = QueueTree::builder().user_metrics(true).register(&system)?;
    let (machine, worker) = (Resource::new(64 * GB, 16).with(GPU, 4), Resource::new(16 * GB, 4).with(GPU, 2));
    let nodes = [
        tree.track_node(Node::new("n1:8041", machine.clone()))?,
        tree.track_node(Node::new("n2:8041", machine))?,
    ];
    let (vision, speech) = (tree.queue("root.vision")?, tree.queue("root.speech")?);
    speech.set_guaranteed_resources(&worker);

    let mut training = Job::submit(&vision, App::new("app_1", "alice"), 4, &worker);
    training.schedule(&nodes);
    clock.advance(40 * MINUTE);
    let mut decoding = Job::submit(&speech, App::new("app_2", "bob"), 1, &worker);
    decoding.schedule(&nodes);
    clock.advance(20 * MINUTE);
    let before = answers(&tree)?;

    if let Some(victim) = training.containers.pop() {
        victim.preempt(60 * MINUTE);
    }
    decoding.schedule(&nodes);
    clock.advance(30 * MINUTE);
    let after = answers(&tree)?;

    decoding.app.finish(FinalState::Completed);
    // As after an early return or a panic: the app counts as killed, and all that it held comes back.
    drop(training);
    assert!(tree.queue("root")?.allocated_resources().is_zero() && tree.audit().is_empty());
    Ok([before, after])
}

fn main() -> Result<(), Error> {
    let [before, after] = run()?.map(|answers| answers.join("\n"));
    println!("The cluster is full.\n{before}\n\nHalf an hour after a preemption:\n{after}");
    Ok(())
}

#[test]
fn the_tree_answers_the_four_questions() {
    let [before, after] = run().unwrap();
    assert_eq!(
        before,
        [
            r#"Starved queues: ["root.speech"]"#,
            "Requests wait 0 minutes on average, and the oldest has waited 20",
            "GPUs: app_1 has 8",
            "GPU-hours of root.vision: 8",
        ]
    );
    assert_eq!(
        after,
        [
            "Starved queues: []",
            "Requests wait 4 minutes on average, and the oldest has waited 0",
            "GPUs: app_2 has 2, app_1 has 6",
            "GPU-hours of root.vision: 11",
        ]
    );
}

//! The servers that sinks send to, set up by a properties file.

mod carbon;
mod gmond;
mod statsd;

use std::fs;

use metrics2::config::MetricsConfig;
use metrics2::{MetricsSystem, Snapshot};
use parking_lot::{Mutex, MutexGuard};
use queue_metrics::{App, Containers, QueueTree, Resource};

use crate::AWKWARD_USER;

const FEW_METRICS: &str =
    "record.filter.include=QueueMetrics metric.filter.include=*{ContainersAllocated,MB}";

const QUEUES: usize = 20;
const USERS: usize = 300;

struct Publisher {
    system: MetricsSystem,
    tree: QueueTree,
    /// Servers that start and work side by side on a small machine would keep each other from reading.
    _turn: MutexGuard<'static, ()>,
}

impl Publisher {
    fn new(options: &str) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let folder = tempfile::tempdir().unwrap();
        let lines: String = format!("{options} period=3600 retry.count=0")
            .split_whitespace()
            .map(|it| format!("resourcemanager.sink.s.{it}\n"))
            .collect();
        fs::write(folder.path().join("hadoop-metrics2.properties"), lines).unwrap();
        let system = MetricsSystem::new("ResourceManager");
        system.set_hostname("rm1.example");
        let config = MetricsConfig::find_in(system.prefix(), &[&folder]).unwrap();
        assert!(system.start(&config).unwrap().is_empty());
        let tree = QueueTree::builder().user_metrics(true).register(&system).unwrap();
        Self { system, tree, _turn: TURN.lock() }
    }

    /// Nothing was pending, so `PendingMB` goes below zero.
    fn allocate_and_publish(&self, containers: u64) {
        let containers = Containers::each(containers, Resource::new(1024, 1));
        self.tree.queue("root.a").unwrap().allocate_resources(AWKWARD_USER, &containers);
        self.publish();
    }

    /// 500 apps, each with a container, some on labelled nodes. Each user keeps to one queue.
    fn keep_cluster_busy(&self) {
        let container = Containers::each(1, Resource::new(1024, 1)).leave_pending();
        for app in 0..500 {
            let (queue, user) = (format!("root.q{}", app % QUEUES), format!("user{}", app % USERS));
            let queue = self.tree.queue(&queue).unwrap();
            queue.submit_app(&App::new(format!("app{app}"), &*user));
            queue.partition(if app < QUEUES { "gpu" } else { "" }).allocate_resources(&user, &container);
        }
    }

    fn publish(&self) -> Snapshot {
        support::sinks::publish_and_flush(&self.system)
    }
}

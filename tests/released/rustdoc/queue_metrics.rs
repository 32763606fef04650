mod of_app {
    fn main() {
        let app = queue_metrics::App::new("application_1700000000_0001", "alice").unmanaged();
        assert!(app.is_unmanaged());
        assert_eq!(app.clone().with_priority(0), app);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_cluster {
    fn main() -> Result<(), queue_metrics::Error> {
        use queue_metrics::{NodeState, QueueTree};

        let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
        tree.cluster().add_node(NodeState::Active);
        tree.cluster().move_node(NodeState::Active, NodeState::Lost);
        assert_eq!(tree.cluster().num_nodes(NodeState::Lost), 1);
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_containers {
    fn main() {
        use queue_metrics::{Containers, GB, Locality, Resource};

        let three = Containers::each(3, Resource::new(2 * GB, 1)).with_locality(Locality::Node);
        assert_eq!(three.total_resources(), Resource::new(6 * GB, 3));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_definitions {
    fn main() {
        use metrics2::config::Configuration;
        use queue_metrics::QueueDefinitions;

        let mut configuration = Configuration::new();
        configuration.set("yarn.scheduler.capacity.root.queues", "etl, adhoc");
        configuration.set("yarn.scheduler.capacity.root.etl.capacity", "70");
        let error = QueueDefinitions::from_capacity_configuration(&configuration).unwrap_err();
        assert_eq!(error.key(), Some("yarn.scheduler.capacity.root.queues"));

        configuration.set("yarn.scheduler.capacity.root.adhoc.capacity", "30");
        assert!(QueueDefinitions::from_capacity_configuration(&configuration).is_ok());
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_events {
    fn main() -> Result<(), Box<dyn std::error::Error>> {
        use metrics2::{ManualClock, MetricsSystem};
        use queue_metrics::{QueueTree, events::Replay};

        let log = r#"
{"op":"submit_app","queue":"root.batch","user":"alice"}
{"op":"allocate_resources","queue":"root.batch","user":"alice","containers":2,"each":{"memory-mb":512}}
"#;
        let system = MetricsSystem::with_clock("ResourceManager", ManualClock::new());
        let mut replay = Replay::new(QueueTree::builder(), &system)?;
        for step in replay.read(log.as_bytes()) {
            step?;
        }
        assert_eq!(replay.tree().queue("root")?.allocated_mb(), 1024);
        Ok::<(), Box<dyn std::error::Error>>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_figures_wide {
    fn main() -> Result<(), queue_metrics::Error> {
        use metrics2::{ManualClock, MetricsSystem};
        use queue_metrics::{Containers, QueueTree, Resource};
        use std::time::Duration;

        let clock = ManualClock::new();
        let tree =
            QueueTree::builder().timing(true).register(&MetricsSystem::with_clock("Test", clock.clone()))?;
        let queue = tree.queue("root.ml")?;
        queue.allocate_resources("alice", &Containers::each(2, Resource::new(1024, 1).with("gpu", 4)));
        clock.advance(Duration::from_secs(1800));
        let used = queue.resource_seconds();
        assert_eq!((used.hours("gpu"), used.get("gpu"), used.get("vcores")), (4.0, 14_400, 3600));
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_http {
    fn main() -> Result<(), Box<dyn std::error::Error>> {
        use metrics2::http::{Handler, Request};
        use queue_metrics::{QueueTree, http::Routes};

        let system = metrics2::MetricsSystem::new("ResourceManager");
        let tree = QueueTree::builder().register(&system)?;
        let handler = Routes::new(&tree).add_to(Handler::new(&system));

        let response = handler.handle(&Request::get("/ws/v1/cluster/metrics").body(())?);
        assert!(response.body().starts_with(br#"{"clusterMetrics":"#));
        Ok::<(), Box<dyn std::error::Error>>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_http_page {
    fn main() -> Result<(), Box<dyn std::error::Error>> {
        use metrics2::http::{Handler, Request};
        use queue_metrics::{QueueTree, http::Routes};

        let system = metrics2::MetricsSystem::new("ResourceManager");
        let tree = QueueTree::builder().register(&system)?;
        let routes = Routes::new(&tree).with_notices(|| vec!["Recovery is under way.".to_owned()]);

        let page = routes.add_to(Handler::new(&system)).handle(&Request::get("/cluster").body(())?);
        assert!(String::from_utf8(page.into_body())?.contains("Recovery is under way."));
        Ok::<(), Box<dyn std::error::Error>>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_lib {
    fn main() -> Result<(), queue_metrics::Error> {
        use metrics2::MetricsSystem;
        use queue_metrics::{App, FinalState, GB, QueueTree, Resource};

        let system = MetricsSystem::new("ResourceManager");
        let tree = QueueTree::builder().user_metrics(true).register(&system)?;
        let root = tree.queue("root")?;

        let mut app = tree.queue("root.batch")?.track(App::new("app_1", "alice"));
        app.run_attempt();
        let mut request = app.request(5, &Resource::new(2 * GB, 1));
        let containers = request.allocate(3);
        assert_eq!((root.allocated_mb(), root.pending_mb()), (6 * GB, 4 * GB));

        drop(containers);
        app.finish(FinalState::Completed);
        assert_eq!((root.allocated_mb(), root.pending_mb()), (0, 0));
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_node {
    fn main() {
        use queue_metrics::{GB, Node, Resource};

        let node =
            Node::new("n1:8041", Resource::new(512 * GB, 64)).with_partition("highmem").with_rack("/r7");
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_queue_capacity {
    fn main() -> Result<(), queue_metrics::Error> {
        use queue_metrics::{QueueTree, Resource, Scheduler};

        let system = metrics2::MetricsSystem::new("ResourceManager");
        let tree = QueueTree::builder().scheduler(Scheduler::Capacity).register(&system)?;
        let queue = tree.queue("root.a")?.capacity().unwrap();
        queue.set_guaranteed_capacity(0.25);
        queue.incr_am_used("alice", &Resource::new(1024, 1));
        assert_eq!(queue.used_am_resource_mb(), 1024);
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_queue_fair {
    fn main() -> Result<(), queue_metrics::Error> {
        use queue_metrics::{QueueTree, Resource, Scheduler};

        let system = metrics2::MetricsSystem::new("ResourceManager");
        let tree = QueueTree::builder().scheduler(Scheduler::Fair).register(&system)?;
        let queue = tree.queue("root.a")?.fair().unwrap();
        queue.set_fair_share(&Resource::new(2048, 4));
        assert_eq!(queue.fair_share_mb(), 2048);
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_queue {
    fn main() -> Result<(), queue_metrics::Error> {
        use queue_metrics::{Containers, GB, QueueTree, Resource};

        let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
        let leaf = tree.queue("root.leaf")?;
        leaf.incr_pending_resources("alice", &Containers::each(5, Resource::new(2 * GB, 1)));
        leaf.allocate_resources("alice", &Containers::each(3, Resource::new(2 * GB, 1)));

        let root = tree.queue("root")?;
        assert_eq!((root.allocated_mb(), root.pending_containers()), (6 * GB, 2));
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_queue_resources {
    fn main() -> Result<(), queue_metrics::Error> {
        use queue_metrics::{Containers, QueueTree, Resource};
        let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("Test"))?;
        let leaf = tree.queue("root.ml")?;
        leaf.partition("gpu").incr_pending_resources("alice", &Containers::each(2, Resource::new(1024, 1)));
        assert_eq!((leaf.partition("gpu").pending_mb(), leaf.pending_mb()), (2048, 0));
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_queue_user {
    fn main() -> Result<(), queue_metrics::Error> {
        use queue_metrics::{Containers, QueueTree, Resource};
        let tree = QueueTree::builder().user_metrics(true).register(&metrics2::MetricsSystem::new("Test"))?;
        tree.queue("root.ml")?
            .partition("gpu")
            .allocate_resources("alice", &Containers::each(2, Resource::new(1024, 1)));

        let root = tree.queue("root")?;
        assert_eq!(root.user("alice").partition("gpu").allocated_mb(), 2048);
        assert_eq!((root.user("alice").allocated_mb(), root.user("bob").allocated_mb()), (0, 0));
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_resource_1 {
    fn main() {
        use queue_metrics::{GB, Resource};

        let mut size = Resource::new(2 * GB, 1).with("yarn.io/gpu", 1);
        size += &Resource::exact(512 << 20, 1500);
        assert_eq!((size.memory_mb(), size.vcores(), size.millicores()), (2560, 2, 2500));
        assert_eq!((size.get("yarn.io/gpu"), size.with("millicores", 100).millicores()), (1, 100));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_resource_2 {
    fn main() {
        use queue_metrics::{GB, Resource};

        let (node, container) = (Resource::new(8 * GB, 4), Resource::new(6 * GB, 1));
        assert!(container.fits_in(&node) && !container.fits_in(&(&node - &container)));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_rm_info {
    fn main() {
        use queue_metrics::{HaState, RMInfo};

        let system = metrics2::MetricsSystem::new("ResourceManager");
        let info = RMInfo::register(&system, "rm1:8032");
        info.set_state(HaState::Standby);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_tracking_app {
    fn main() -> Result<(), queue_metrics::Error> {
        use queue_metrics::{App, FinalState, QueueTree, Resource};

        let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
        let (adhoc, batch) = (tree.queue("root.adhoc")?, tree.queue("root.batch")?);

        let mut app = adhoc.track(App::new("app_1", "alice"));
        app.run_attempt();
        let mut request = app.request(4, &Resource::new(1024, 1));
        let _container = request.allocate(1);

        app.move_to(&batch)?;
        assert_eq!((adhoc.pending_mb(), batch.pending_mb(), batch.allocated_mb()), (0, 3072, 1024));

        app.finish(FinalState::Completed);
        assert_eq!((batch.pending_mb(), batch.allocated_mb()), (0, 0));
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_tracking_node {
    fn main() -> Result<(), queue_metrics::Error> {
        use queue_metrics::{App, GB, Node, NodeState, QueueTree, Resource};

        let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
        let (root, node) =
            (tree.queue("root")?, tree.track_node(Node::new("n1:8041", Resource::new(8 * GB, 4)))?);
        let app = root.track(App::new("app_1", "alice"));
        let _container = app.request(1, &Resource::new(2 * GB, 1)).allocate_on(&node, 1);
        assert_eq!((node.info().available().memory_mb(), root.available_mb()), (6 * GB, 6 * GB));

        node.set_state(NodeState::Lost);
        assert_eq!(root.available_mb(), 0);
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_tree_1 {
    fn main() -> Result<(), queue_metrics::Error> {
        use metrics2::MetricsSystem;
        use queue_metrics::{QueueTree, Scheduler};

        let system = MetricsSystem::new("ResourceManager");
        let tree = QueueTree::builder().scheduler(Scheduler::Capacity).register(&system)?;
        tree.queue("root.batch")?;
        assert!(system.source("QueueMetrics,q0=root,q1=batch").is_some());

        drop(tree);
        assert!(system.source("QueueMetrics,q0=root,q1=batch").is_none());
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_tree_2 {
    fn main() -> Result<(), queue_metrics::Error> {
        use queue_metrics::{Containers, QueueTree, Resource};
        let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("Test"))?;
        let container = Containers::each(1, Resource::new(1024, 0));
        tree.queue("root.a")?.incr_pending_resources("alice", &container);
        tree.queue("root.b")?.decr_pending_resources("alice", &container);

        let findings: Vec<String> = tree.audit().iter().map(ToString::to_string).collect();
        assert_eq!(findings, ["queue root.b: PendingContainers is -1", "queue root.b: PendingMB is -1024"]);
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_tree_tables {
    fn main() -> Result<(), queue_metrics::Error> {
        use queue_metrics::{App, AppState, QueueTree};

        let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
        let mut app = tree.queue("root.ml.train")?.track(App::new("app_1", "alice"));
        app.submit_attempt();

        let waiting = tree.apps().filter(|app| app.is_in("root.ml") && app.state() == AppState::Pending);
        assert_eq!(waiting.filter(|app| app.user() == "alice").count(), 1);
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_views_rest_cluster {
    fn main() -> Result<(), queue_metrics::Error> {
        use queue_metrics::{ClusterMetricsInfo, QueueTree, Resource};

        let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
        tree.queue("root")?.set_available_resources(&Resource::new(8192, 8));

        let info = ClusterMetricsInfo::new(&tree);
        assert_eq!(info.total_mb, 8192);
        assert!(info.to_json().starts_with(r#"{"clusterMetrics":{"appsSubmitted":0,"#));
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_views_rest_user {
    fn main() -> Result<(), queue_metrics::Error> {
        use queue_metrics::{App, QueueTree, UserMetricsInfo};

        let tree = QueueTree::builder()
            .user_metrics(true)
            .register(&metrics2::MetricsSystem::new("ResourceManager"))?;
        tree.queue("root.a")?.submit_app(&App::new("app_1", "alice"));

        assert_eq!(UserMetricsInfo::new(&tree, "alice").apps_submitted, 1);
        assert!(!UserMetricsInfo::new(&tree, "bob").user_metrics_available);
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_views_yunikorn {
    fn main() -> Result<(), queue_metrics::Error> {
        use queue_metrics::{App, QueueTree, YuniKornEncoder};

        let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
        tree.queue("root.default")?.submit_app(&App::new("app_1", "alice"));

        let text = YuniKornEncoder::new().with_legacy_names().encode(&tree);
        assert!(text.contains(r#"yunikorn_queue_app{queue="root.default",state="new"} 1"#));
        assert!(text.contains(r#"yunikorn_root_default_queue_app{state="new"} 1"#));
        Ok::<(), queue_metrics::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

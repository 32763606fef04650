use metrics2::http::{Handler, Request};
use queue_metrics::http::Routes;
use queue_metrics::{QueueTree, Scheduler};

use crate::{Rig, size, small};

fn ask(handler: &Handler, path: &str, accept: Option<&str>) -> (u16, String) {
    let request =
        accept.into_iter().fold(Request::get(path), |request, accept| request.header("Accept", accept));
    let response = handler.handle(&request.body(()).unwrap());
    (response.status().as_u16(), String::from_utf8(response.into_body()).unwrap())
}

fn get(rig: &Rig, path: &str, accept: Option<&str>) -> (u16, String) {
    ask(&Routes::new(&rig.tree).add_to(Handler::new(&rig.system)), path, accept)
}

#[test]
fn the_cluster_document_is_chosen_by_accept() {
    let rig = Rig::new();
    for (accept, start) in [
        (None, "{\"clusterMetrics\""),
        (Some("*/*"), "{"),
        (Some("application/xml"), "<?xml"),
        (Some("text/html,application/xml;q=0.9,*/*;q=0.8"), "<?xml"),
        (Some("application/xml; q=0.1, Application/JSON"), "{"),
        (Some("application/json;q=0, */*"), "<?xml"),
    ] {
        let (status, body) = get(&rig, "/ws/v1/cluster/metrics", accept);
        assert!(status == 200 && body.starts_with(start), "{accept:?}: {body}");
    }
    assert_eq!(get(&rig, "/ws/v1/cluster/metrics", Some("image/png")).0, 406);
}

#[test]
fn across_partition_fields_sum_roots_partitions() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Capacity));
    for (label, count) in [("", 1), ("x", 2)] {
        rig.queue("root.a").partition(label).allocate_resources("alice", &small(count));
        rig.queue("root").partition(label).set_available_resources(&size(10));
    }
    let document: serde_json::Value =
        serde_json::from_str(&get(&rig, "/ws/v1/cluster/metrics", None).1).unwrap();
    let info = &document["clusterMetrics"];
    assert_eq!([&info["containersAllocated"], &info["totalAllocatedContainersAcrossPartition"]], [1, 3]);
    assert_eq!(info["totalClusterResourcesAcrossPartition"]["vCores"], 23);
}

#[test]
fn routes_follow_a_failover() {
    let Rig { system, tree, .. } = Rig::new();
    let routes = Routes::new(&tree);
    let handler = routes.add_to(Handler::new(&system));
    drop(tree);
    assert_eq!(ask(&handler, "/ws/v1/metrics", None).0, 503);
    let tree = QueueTree::builder().register(&system).unwrap();
    tree.queue("reborn").unwrap();
    routes.set_tree(&tree);
    assert!(ask(&handler, "/ws/v1/metrics", None).1.contains("queue=\"reborn\""));
}

#[test]
fn the_page_folds_a_thousand_queues_and_opens_them_one_branch_at_a_time() {
    let rig = Rig::new();
    (0..1000).for_each(|number| _ = rig.queue(&format!("root.team{}.job{number}", number % 20)));
    let rows = |path| get(&rig, path, None).1.matches("scope=\"row\"").count();
    assert_eq!((rows("/cluster"), rows("/cluster?queue=root.team3")), (21, 51));
    assert!(get(&rig, "/", None).1.contains("+50 below"));
}

#[test]
fn a_rest_document_is_read_back_from_what_serde_writes() {
    use queue_metrics::{ClusterMetricsInfo, UserMetricsInfo};
    let rig = crate::Rig::with(|tree| tree.scheduler(queue_metrics::Scheduler::Capacity));
    rig.queue("root").submit_app(&queue_metrics::App::new("app", "alice"));
    rig.queue("root").allocate_resources("alice", &crate::small(2));
    let (cluster, user) = (ClusterMetricsInfo::new(&rig.tree), UserMetricsInfo::new(&rig.tree, "alice"));
    let json = serde_json::to_string(&cluster).unwrap();
    assert_eq!(serde_json::from_str::<ClusterMetricsInfo>(&json).unwrap(), cluster);
    assert_eq!(quick_xml::de::from_str::<ClusterMetricsInfo>(&cluster.to_xml()).unwrap(), cluster);
    let json = serde_json::to_string(&user).unwrap();
    assert_eq!(serde_json::from_str::<UserMetricsInfo>(&json).unwrap().to_json(), user.to_json());
    assert!(
        serde_json::from_str::<UserMetricsInfo>(&user.to_json()).is_err(),
        "the root key must not read as zeros"
    );
}

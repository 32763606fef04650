//! What a query puts in a report.

use queue_metrics::{App, ClusterMetricsInfo, GB, Query, UserMetricsInfo, YuniKornEncoder};

use crate::{Rig, size, small};

#[test]
fn every_view_of_a_report_is_of_its_moment() {
    let rig = Rig::new();
    let (node, app) = (rig.node("n1", "", 8), rig.queue("root.a").track(App::new("app", "ann")));
    let held = app.on(&node).allocate(&small(2));
    let report = rig.tree.report(Query::new().with_users().with_apps().with_nodes());
    let (time, text) = (report.time(), YuniKornEncoder::new().encode(&rig.tree));

    rig.pass(60);
    rig.queue("root.a").set_max_resources(&size(1));
    rig.tree.cluster().add_latency(queue_metrics::Latency::TryNode, crate::MINUTE);
    drop((held, node));

    let queue = &report.queues()[1];
    assert_eq!((&queue.allocated, queue.effective_limit.get("vcores")), (&size(2), Some(8)));
    assert_eq!([report.apps()[0].allocated(), report.nodes()[0].allocated()], [&size(2); 2]);
    assert_eq!((report.time(), report.cluster_size()), (time, &size(8)));
    assert_eq!(ClusterMetricsInfo::of(&report).available_mb, 6 * GB);
    assert_eq!(["ann", "bob"].map(|user| UserMetricsInfo::of(&report, user).allocated_mb), [2 * GB, 0]);
    assert_eq!(YuniKornEncoder::new().text_of(&report).to_string(), text);
}

#[test]
fn a_report_has_only_what_was_asked_for() {
    let rig = Rig::new();
    let _node = rig.node("n1", "", 8);
    let _apps = [("root.a.x", "ann"), ("root.a", "bob"), ("root.ab", "ann")]
        .map(|(path, user)| rig.queue(path).track(App::new(path, user)));
    rig.queue("root").set_max_resources(&size(4));

    let bare = rig.tree.report(Query::new());
    assert_eq!((bare.usage().len(), bare.apps().len(), bare.nodes().len()), (4, 0, 0));

    let report = rig.tree.report(Query::new().below("root.a").with_user("bob").with_apps());
    let usage = report.usage();
    let lines: Vec<_> = usage.iter().map(|line| (line.queue.as_str(), line.user.as_deref())).collect();
    assert_eq!(lines, [("root.a", None), ("root.a", Some("bob")), ("root.a.x", None)]);
    assert_eq!(report.apps().iter().map(|app| app.id()).collect::<Vec<_>>(), ["root.a", "root.a.x"]);
    assert_eq!(report.queues()[0].effective_limit.get("vcores"), Some(4));
    assert_eq!(ClusterMetricsInfo::of(&report).apps_submitted, 3);
}

#[test]
fn a_listing_of_nodes_leaves_no_stale_copy_of_an_app() {
    let rig = Rig::new();
    let (node, app) = (rig.node("n1", "", 8), rig.queue("root").track(App::new("app", "ann")));
    assert_eq!(rig.tree.nodes().count(), 1);
    let _held = app.on(&node).allocate(&small(1));
    let now = rig.tree.snapshot();
    assert_eq!([now.apps[0].allocated(), now.nodes[0].allocated()], [&size(1); 2]);
}

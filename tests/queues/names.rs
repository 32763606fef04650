//! Any tenant's name comes back whole from every format, and two tenants stay two.

use std::collections::{BTreeMap, BTreeSet};

use metrics2::{jmx, prometheus};
use proptest::collection::btree_set;
use proptest::prelude::*;
use queue_metrics::{ClusterMetricsInfo, Containers, Scheduler, YuniKornEncoder};
use serde_json::Value;
use support::prometheus::parse;
use support::{awkward_name, seeded};

use crate::{Rig, size, small};

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn users_and_labels_come_back_from_prometheus_text_and_jmx(users in btree_set(awkward_name(), 1..4), label in awkward_name()) {
        let rig = Rig::new();
        // To Prometheus an empty label is no label, so the user without a name has a test of their own.
        let held: BTreeMap<String, u64> = users.into_iter().filter(|user| !user.is_empty()).zip(1..).collect();
        for (user, &count) in &held {
            rig.queue("root").partition(&label).allocate_resources(user, &small(count));
        }
        let snapshot = rig.system.snapshot();

        let samples = parse(&prometheus::encode(&snapshot));
        let samples = samples.iter().filter(|it| it.name == "partition_queue_metrics_allocated_containers");
        let samples = samples.filter(|it| it.labels["partition"] == label);
        let scraped: BTreeMap<_, _> = samples.filter_map(|it| Some((it.labels.get("user")?.clone(), it.value as u64))).collect();
        prop_assert_eq!(&scraped, &held);

        let document: Value = serde_json::from_str(&jmx::encode(&snapshot)).unwrap();
        let beans = document["beans"].as_array().unwrap().iter().filter(|it| it["tag.Partition"] == label && it["tag.User"].is_string());
        let mut listed = BTreeMap::new();
        for bean in beans {
            let answer: Value = serde_json::from_str(jmx::query(&snapshot, bean["name"].as_str().unwrap()).body()).unwrap();
            prop_assert_eq!(answer["beans"].as_array().unwrap(), std::slice::from_ref(bean));
            prop_assert!(rig.system.source(bean["modelerType"].as_str().unwrap()).is_some());
            listed.insert(bean["tag.User"].as_str().unwrap().to_owned(), bean["AllocatedContainers"].as_u64().unwrap());
        }
        prop_assert_eq!(listed, held);
    }

    #[test]
    fn queues_stay_apart_in_yunikorns_text(names in btree_set(awkward_name(), 1..5)) {
        let rig = Rig::new();
        for queue in names.iter().filter_map(|name| rig.tree.queue(name).ok()) {
            queue.allocate_resources("alice", &small(1));
        }
        let samples = parse(&YuniKornEncoder::new().with_legacy_names().encode(&rig.tree));
        let labels: BTreeSet<&String> = samples.iter().filter_map(|it| it.labels.get("queue")).collect();
        prop_assert_eq!(labels.len(), rig.tree.queues().count());
        for queue in rig.tree.queues() {
            prop_assert!(labels.contains(&queue.path().to_lowercase()) || labels.contains(&queue.path().to_owned()));
        }
    }

    #[test]
    fn resource_types_stay_apart_in_the_rest_documents(names in btree_set(awkward_name(), 1..4)) {
        let rig = Rig::with(|tree| tree.scheduler(Scheduler::Capacity));
        let size = names.iter().fold(size(1), |size, name| size.with(name, 1));
        rig.queue("root").allocate_resources("alice", &Containers::each(1, size));
        let info = ClusterMetricsInfo::new(&rig.tree);
        let json: Value = serde_json::from_str(&info.to_json()).unwrap();
        prop_assert_eq!(&serde_json::from_value::<ClusterMetricsInfo>(json["clusterMetrics"].clone()).unwrap(), &info);
        prop_assert_eq!(&quick_xml::de::from_str::<ClusterMetricsInfo>(&info.to_xml()).unwrap(), &info);

        let used = info.total_used_resources_across_partition.unwrap();
        let spelled: BTreeSet<&String> = used.resource_informations().iter().map(|it| &it.name).collect();
        prop_assert_eq!(spelled.len(), names.len() + 2);
    }
}

#[test]
fn the_user_without_a_name_never_replaces_the_queues_figure() {
    let rig = Rig::new();
    for user in ["", "alice"] {
        rig.queue("root").allocate_resources(user, &small(1));
    }
    let text = prometheus::encode(rig.system.snapshot());
    let samples = parse(&text).into_iter().filter(|it| it.name == "queue_metrics_allocated_containers");
    assert_eq!(samples.map(|it| it.value).collect::<Vec<_>>(), [2.0, 1.0]);
    assert!(text.contains("# left out \"AllocatedContainers\""));
    assert_eq!(rig.gauge(",user=", "AllocatedContainers"), 1);
}

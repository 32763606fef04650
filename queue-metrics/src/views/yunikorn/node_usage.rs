//! YuniKorn's count of nodes by how full they are.

use std::collections::BTreeMap;

use metrics2::MetricValue;
use metrics2::families::{Families, Kind};

use super::name_prefix;
use super::series::{PODS, amounts};
use crate::report::NodeInfo;

const RANGES: [&str; 10] = [
    "[0,10%]",
    "(10%,20%]",
    "(20%,30%]",
    "(30%,40%]",
    "(40%,50%]",
    "(50%,60%]",
    "(60%,70%]",
    "(70%,80%]",
    "(80%,90%]",
    "(90%,100%]",
];

/// A family for each resource type that some node offers.
pub(super) fn add_node_usage(
    nodes: &[NodeInfo],
    renames: &BTreeMap<String, String>,
    families: &mut Families,
) {
    let mut counts = BTreeMap::<_, [i64; RANGES.len()]>::new();
    for node in nodes.iter().filter(|node| node.state().offers()) {
        for (prefix, (allocated, capacity)) in loads(node, renames) {
            let tenths = (allocated * 10 + capacity - 1) / capacity;
            counts.entry(prefix).or_default()[tenths.clamp(1, 10) as usize - 1] += 1;
        }
    }
    for (prefix, counts) in counts {
        let name = format!("yunikorn_scheduler_{prefix}node_usage_total");
        if let Some(family) =
            families.family(&name, Kind::Gauge, "Nodes by the part of them that is allocated.")
        {
            for (range, count) in RANGES.into_iter().zip(counts) {
                families.add(family, [("range", range)], &MetricValue::GaugeLong(count));
            }
        }
    }
}

/// What is allocated and what is offered, by the type's part of a family's name. ShownTypes that share one add up.
fn loads(node: &NodeInfo, renames: &BTreeMap<String, String>) -> BTreeMap<String, (i128, i128)> {
    let mut loads = BTreeMap::<_, (i128, i128)>::new();
    for (name, capacity) in amounts(node.capability()).filter(|&(_, capacity)| capacity > 0) {
        let shown = renames.get(name).map_or(name, String::as_str);
        let stated = amounts(node.allocated()).find(|&(own, _)| own == name).map_or(0, |(_, amount)| amount);
        // A container is a pod, whether or not it says so.
        let allocated = if shown == PODS && stated == 0 { node.allocated_containers() } else { stated };
        let load = loads.entry(name_prefix(shown)).or_default();
        *load = (load.0 + i128::from(allocated), load.1 + i128::from(capacity));
    }
    loads
}

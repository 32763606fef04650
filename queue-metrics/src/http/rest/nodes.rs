//! `/nodes` and `/nodes/{id}`.

use metrics2::http::Parts;

use super::writer::Writer;
use super::{Call, Fault, list_of, millis, percent};
use crate::model::{NodeState, Resource};
use crate::report::{NodeInfo, Pick, Query, Window};

const STATES: [&str; 8] =
    ["NEW", "RUNNING", "UNHEALTHY", "DECOMMISSIONED", "LOST", "REBOOTED", "DECOMMISSIONING", "SHUTDOWN"];

pub(super) fn list(call: &Call<'_>) -> Result<Parts, Fault> {
    let states = call.parameters.words("states", &STATES).map_err(Fault::IllegalArgument)?;
    let matches = |node: &NodeInfo| states.is_empty() || states.contains(&state(node));
    let report = call
        .tree
        .report(Query { nodes: Pick::Matching(&matches, Window::ALL), ..Query::new().without_queues() });
    let (nodes, types) = (report.nodes.rows, report.types);
    Ok(list_of(call.format, ["nodes", "node"], nodes, move |out, node| write(out, node, &types)))
}

pub(super) fn one(call: &Call<'_>) -> Result<Vec<u8>, Fault> {
    let (id, "") = call.id() else { return Err(Fault::no_such_path()) };
    let report = call.tree.report(Query { nodes: Pick::One(&id), ..Query::new().without_queues() });
    let node =
        report.nodes().first().ok_or_else(|| Fault::NotFound(format!("nodeId, {id}, is not found")))?;
    Ok(Writer::whole(call.format, "node", |out| write(out, node, &report.types)))
}

fn write(out: &mut Writer<'_>, node: &NodeInfo, types: &Resource) {
    out.text("rack", node.rack().unwrap_or("/default-rack")).text("state", state(node));
    out.text("id", node.id()).text("nodeHostName", host(node.id()));
    out.integer("lastHealthUpdate", millis(node.last_heard_at()));
    // Hadoop's own word for a node whose version it does not know.
    out.text("version", "unknown").text("healthReport", node.health_report().unwrap_or_default());

    let (offers, total) = (node.state().offers(), node.capability());
    let (used, available) = (node.allocated(), &node.available());
    for (name, amount) in [
        ("numContainers", node.allocated_containers()),
        ("usedMemoryMB", used.memory_mb()),
        ("availMemoryMB", available.memory_mb()),
        ("usedVirtualCores", used.vcores()),
        ("availableVirtualCores", available.vcores()),
    ] {
        out.integer(name, if offers { amount } else { 0 });
    }
    if let Some(utilized) = node.utilized() {
        out.float("memUtilization", percent(utilized.memory_bytes(), total.memory_bytes()));
        out.float("cpuUtilization", percent(utilized.millicores(), total.millicores()));
    }
    out.texts("nodeLabels", Some(node.partition()).filter(|label| !label.is_empty()).as_slice());
    if offers {
        out.resource("usedResource", used, types).resource("availableResource", available, types);
    }
    out.resource("totalResource", total, types);
}

fn state(node: &NodeInfo) -> &'static str {
    match node.state() {
        NodeState::Active => "RUNNING",
        NodeState::Decommissioning => "DECOMMISSIONING",
        NodeState::Decommissioned => "DECOMMISSIONED",
        NodeState::Lost => "LOST",
        NodeState::Unhealthy => "UNHEALTHY",
        NodeState::Rebooted => "REBOOTED",
        NodeState::Shutdown => "SHUTDOWN",
    }
}

/// The id without its port, if it has one.
fn host(id: &str) -> &str {
    id.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(id, |(host, _)| host)
}

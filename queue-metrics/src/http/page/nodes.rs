//! The tracked nodes, by id.

use maud::{Markup, html};

use super::address::Section;
use super::contents::Contents;
use super::meters::Meters;
use super::table::{Table, TableRow};
use super::words;
use crate::figures::Usage;
use crate::model::{Limit, NodeState};
use crate::report::NodeInfo;

pub(super) fn nodes_table(contents: &Contents<'_>) -> Markup {
    let table = Table {
        section: Section::Nodes,
        titles: ("Node", ["State", "Allocated, of its size"]),
        if_empty: html! { "No node is tracked. Nodes that are only counted have no rows." },
    };
    table.render(contents.address, &contents.report.nodes, |node| TableRow {
        key: node.id().to_owned(),
        head: html! {
            (words::name(node.id()))
            @if !node.partition().is_empty() { " " (words::partition(node.partition())) }
            @if let Some(rack) = node.rack() { p.detail { (words::name(rack)) } }
        },
        cells: [node_state(node), node_meters(node)],
    })
}

fn node_state(node: &NodeInfo) -> Markup {
    let is_unwell = matches!(node.state(), NodeState::Lost | NodeState::Unhealthy);
    html! {
        span.warning[is_unwell] { (words::node_state(node.state())) }
        @if let Some(report) = node.health_report().filter(|report| !report.is_empty()) {
            p.detail { (words::name(report)) }
        }
    }
}

fn node_meters(node: &NodeInfo) -> Markup {
    let mut usage = Usage::default();
    usage.allocated.resource = node.allocated().clone();
    usage.reserved.resource = node.reserved().clone();
    Meters { usage: &usage, limit: Limit::exactly(node.capability()), guaranteed: None, fair_share: None }
        .render()
}

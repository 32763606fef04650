//! The lists of users and of nodes.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::address::{Contents, Section};
use super::widgets::{Meters, Table, TableRow};
use super::words;
use crate::figures::{Figures, Holding, Usage};
use crate::model::Limit;
use crate::report::NodeInfo;

pub(super) fn users_table(contents: &Contents<'_>) -> Markup {
    let table = Table {
        section: Section::Users,
        titles: ("User", &["Apps", "Holds", "Reserved", "Waits for"]),
        if_empty: html! { "No user has been seen here." },
    };
    table.render(contents.address, &contents.report.ranked_users, |user| {
        let partitions = by_partition(contents, user);
        let apps = partitions.get("").map(|figures| figures.activity().apps.clone()).unwrap_or_default();
        let cell = |part: fn(&Usage) -> &Holding| {
            let held = partitions.iter().map(|(label, figures)| (label, &part(&figures.usage).resource));
            html! {
                @for (label, resource) in held.filter(|(_, resource)| !resource.is_zero()) {
                    p { (words::resource(resource)) @if !label.is_empty() { " " (words::partition(label)) } }
                }
            }
        };
        TableRow {
            key: user.to_string(),
            head: words::link(&contents.address.of_user(user), user),
            cells: vec![
                words::app_counts(&apps, &contents.address.of_user(user)),
                cell(|usage| &usage.allocated),
                cell(|usage| &usage.reserved),
                cell(|usage| &usage.pending),
            ],
        }
    })
}

fn by_partition<'a>(contents: &'a Contents<'_>, name: &str) -> BTreeMap<&'a str, Figures> {
    let mut sums: BTreeMap<&str, Figures> = BTreeMap::new();
    let users = contents.heads().flat_map(|(_, queue)| &queue.users);
    for row in users.filter(|user| *user.name == *name).flat_map(|user| user.rows.iter()) {
        sums.entry(&row.partition).or_default().add_rolling(&row.figures);
    }
    sums
}

pub(super) fn nodes_table(contents: &Contents<'_>) -> Markup {
    let table = Table {
        section: Section::Nodes,
        titles: ("Node", &["State", "Allocated, of its size"]),
        if_empty: html! { "No node is tracked. Nodes that are only counted have no rows." },
    };
    table.render(contents.address, &contents.report.nodes, |node| TableRow {
        key: node.id().to_owned(),
        head: html! {
            (words::name(node.id()))
            @if !node.partition().is_empty() { " " (words::partition(node.partition())) }
            @if let Some(rack) = node.rack() { p.detail { (words::name(rack)) } }
        },
        cells: vec![node_state(node), node_meters(node)],
    })
}

fn node_state(node: &NodeInfo) -> Markup {
    html! {
        (words::state(words::node_state(node.state())))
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

//! The totals of the whole cluster. They cover every top queue, as the table does.

use maud::{Markup, html};

use super::address::{Address, Section};
use super::contents::Contents;
use super::meters::Meters;
use super::words;
use crate::model::{DEFAULT_PARTITION, Limit, NodeState};
use crate::report::Row;

pub(super) fn totals(contents: &Contents<'_>) -> Markup {
    let rows = &contents.report.queues[0].rows;
    let apps = &rows.plain().figures.activity().apps;
    let labelled = rows.iter().filter(|row| *row.partition != *DEFAULT_PARTITION);
    let partitions: Vec<&Row> = std::iter::once(rows.plain()).chain(labelled).collect();
    html! {
        section #cards {
            div {
                h3 { "Apps in all queues" }
                p { strong.large { (apps.running) } " running" }
                p.notes.quiet {
                    span.pending[apps.pending != 0] { (apps.pending) " pending" } " "
                    span { (apps.completed) " completed" } " "
                    span { (apps.failed) " failed" } " "
                    span { (apps.killed) " killed" }
                }
            }
            (node_counts(contents))
            @for row in &partitions {
                div.wide data-key=(row.partition) {
                    h3 { "All queues" @if partitions.len() > 1 { ", " (words::partition(&row.partition)) } }
                    @let limit = limit_of_all(contents, &row.partition);
                    (Meters { usage: &row.figures.usage, limit, guaranteed: None, fair_share: None }.render())
                }
            }
        }
    }
}

/// What the nodes offer, or else the sum of the top queues' limits, if each that uses the partition has one.
fn limit_of_all(contents: &Contents<'_>, label: &str) -> Limit {
    if !contents.report.cluster.sizes.is_empty() {
        return contents.report.limit(0, label);
    }
    let limits = contents.heads().filter_map(|(position, top)| {
        let limit = contents.report.limit(position, label);
        let is_used = top.rows.get(label).is_some_and(|row| !row.figures.usage.holds_nothing());
        (is_used || limit != Limit::default()).then_some(limit)
    });
    limits.reduce(|sum, limit| sum.plus(&limit)).unwrap_or_default()
}

fn node_counts(contents: &Contents<'_>) -> Markup {
    let cluster = &contents.report.cluster;
    let counts = NodeState::ALL.map(|state| (state, cluster.nodes(state)));
    let others: Vec<_> =
        counts.into_iter().filter(|&(state, count)| state != NodeState::Active && count != 0).collect();
    html! {
        div {
            h3 { "Nodes" }
            p { strong.large { (cluster.nodes(NodeState::Active)) } " active" }
            p.notes {
                @if others.is_empty() { span.quiet { "none in any other state" } }
                @for (state, count) in others {
                    @let word = words::node_state(state);
                    a.warning[matches!(state, NodeState::Lost | NodeState::Unhealthy)]
                        href=(Address::searching(word).section(Section::Nodes).href()) { (count) " " (word) } " "
                }
            }
        }
    }
}

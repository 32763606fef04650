//! The sections about queues: the cluster's totals, the starved queues and the tree.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::address::{Address, Contents, PAGE_ROWS, Section};
use super::widgets::{Meters, Table, TableRow};
use super::{own_name, words};
use crate::figures::{Ratio, Usage};
use crate::model::{DEFAULT_PARTITION, Limit, NodeState, path};
use crate::report::{QueueReport, Row, Window};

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

/// Nothing on an overview, if no queue is starved.
pub(super) fn starved_queues(contents: &Contents<'_>) -> Markup {
    let Contents { address, report, .. } = contents;
    let mut starved: Vec<(&QueueReport, &Row)> = Vec::new();
    for (_, queue) in contents.report.asked_queues().filter(|(_, queue)| address.finds([&*queue.path])) {
        let starves = |row: &&Row| row.is_starved == Some(true);
        starved.extend(queue.rows.iter().filter(starves).map(|row| (queue, row)));
    }
    if starved.is_empty() && address.view.is_none() {
        return html! {};
    }
    // A parent waits as long as its child, which is the one to look at.
    let wait = |row: &Row| row.oldest_pending.map(|since| report.now.since(since));
    starved.sort_by_key(|(queue, row)| Reverse((wait(row), queue.path.matches('.').count())));

    let table = Table {
        section: Section::Starved,
        titles: ("Queue", ["Holds", "Is due", "Waits for", "Longest wait"]),
        if_empty: html! { "No queue is starved." },
    };
    table.render(address, &Window::of(address.rows(Section::Starved), starved), |&(queue, row)| {
        let (label, usage) = (&*row.partition, queue.usage_under_limits(row));
        let share = queue.settings.fair.fair_share.as_ref().filter(|_| label.is_empty());
        let dues = [("guaranteed", queue.settings.guaranteed_in(label)), ("as fair share", share)];
        TableRow {
            key: format!("{}..{label}", queue.path),
            head: html! { (words::queue_link(&queue.path)) @if !label.is_empty() { " " (words::partition(label)) } },
            cells: [
                words::resource(&usage.allocated.resource),
                html! {
                    @for (word, due) in dues {
                        @if let Some(due) = due.filter(|due| !due.is_zero()) { p { (words::resource(due)) " " (word) } }
                    }
                },
                words::resource(&usage.pending.resource),
                html! {
                    @if let Some(wait) = wait(row) { strong { (words::span(wait)) } } @else { span.quiet { "not timed" } }
                },
            ],
        }
    })
}

/// The style has a class for each indent up to this one.
const MAX_INDENT: usize = 6;

pub(super) fn queue_tree(contents: &Contents<'_>) -> Markup {
    let address = contents.address;
    let top = address.queue.as_deref().map_or(0, depth_of);
    let deepest = if address.search.is_some() { usize::MAX } else { deepest_level(contents, top) };
    let listed = contents
        .report
        .asked_queues()
        .filter(|(_, queue)| depth_of(&queue.path) <= deepest && address.finds([&*queue.path]));
    let window = Window::of(address.rows(Section::Queues), listed);

    let table = Table {
        section: Section::Queues,
        titles: ("Queue", ["Apps", "Allocated, of the limit"]),
        if_empty: html! { "There are no queues yet." },
    };
    table.render(address, &window, |&(position, queue)| {
        let (path, depth) = (&*queue.path, depth_of(&queue.path));
        // A row that may be far from its parent's needs its whole path.
        let is_in_tree = address.search.is_none() && address.page == 0 && depth - top <= MAX_INDENT;
        let (indent, name) = if is_in_tree { (depth - top, own_name(path)) } else { (0, path) };
        let folded = if depth == deepest { count_below(contents, position) } else { 0 };
        let apps = &queue.rows.plain().figures.activity().apps;
        TableRow {
            key: path.to_owned(),
            head: html! {
                div class={ "indent-" (indent) } {
                    (words::link(&Address::of_queue(path), name))
                    @if folded > 0 { " " a.more href=(Address::of_queue(path).href()) { "+" (folded) " below" } }
                    @if queue.is_starved() == Some(true) { " " span.badge { "starved" } }
                    @if let Some(since) = queue.rows.oldest_pending() {
                        p.detail { "longest wait " (words::span(contents.report.now.since(since))) }
                    }
                }
            },
            cells: [
                words::app_counts(apps),
                partitions(contents, queue, |label| contents.report.limit(position, label)),
            ],
        }
    })
}

fn depth_of(path: &str) -> usize {
    path.matches('.').count()
}

/// The top of the page and its children always show. A deeper level shows if all rows then fit on one page.
fn deepest_level(contents: &Contents<'_>, top: usize) -> usize {
    let mut rows_at = [0; path::MAX_DEPTH];
    for (_, queue) in contents.report.asked_queues() {
        rows_at[depth_of(&queue.path)] += 1;
    }
    let fits = |&depth: &usize| rows_at[..=depth].iter().sum::<usize>() <= PAGE_ROWS;
    (top + 2..path::MAX_DEPTH).take_while(fits).last().unwrap_or(top + 1)
}

fn count_below(contents: &Contents<'_>, position: usize) -> usize {
    let after = contents.report.queues[position + 1..].iter();
    after.take_while(|queue| queue.parent >= Some(position)).filter(|queue| queue.live).count()
}

/// The partitions that the queue uses or has figures set in, or else the default one.
fn partitions(contents: &Contents<'_>, queue: &QueueReport, limit_in: impl Fn(&str) -> Limit) -> Markup {
    let settings = &queue.settings;
    let known =
        contents.report.queues[0].rows.iter().map(|row| &*row.partition).filter(|label| !label.is_empty());
    let matters = |label: &&str| {
        queue.rows.get(label).is_some_and(|row| {
            !row.figures.usage.holds_nothing()
                || row.figures.has_available() && (queue.is_root() || !row.derives_available)
        }) || settings
            .limits_in(label)
            .is_some_and(|limits| limits.guaranteed.is_some() || limits.max.is_some())
    };
    let mut labels: Vec<&str> = std::iter::once(DEFAULT_PARTITION).chain(known).filter(matters).collect();
    if labels.is_empty() {
        labels.push(DEFAULT_PARTITION);
    }
    let unused = Usage::default();
    html! {
        @for &label in &labels {
            @if labels != [DEFAULT_PARTITION] { p { (words::partition(label)) } }
            @let meters = Meters {
                usage: queue.rows.get(label).map_or(&unused, |row| &row.figures.usage),
                limit: limit_in(label),
                guaranteed: settings.guaranteed_in(label),
                fair_share: settings.fair.fair_share.as_ref().filter(|_| label.is_empty()),
            };
            (meters.render())
            @if label.is_empty() && meters.limit == Limit::default() { (bare_ratio(queue)) }
        }
    }
}

/// A maximum that is a ratio of something whose size is not known.
fn bare_ratio(queue: &QueueReport) -> Markup {
    html! {
        @if let Some((ratio, part)) = queue.settings.ratios.limiting() {
            @let whole = if matches!(ratio, Ratio::AbsoluteMax) { "the cluster" } else { "its parent's limit" };
            p.detail { "at most " (words::rounded(f64::from(part) * 100.0)) "% of " (whole) }
        }
    }
}

//! The sections about queues: the cluster's totals and the tree.

use maud::{Markup, html};

use super::address::{Address, Contents, PAGE_ROWS, Section};
use super::widgets::{Meters, Table, TableRow};
use super::{own_name, words};
use crate::definitions::capacity::QueueState;
use crate::figures::{Ratio, Usage};
use crate::model::{AppState, DEFAULT_PARTITION, FinalState, Limit, NodeState, path};
use crate::report::{QueueReport, Row, Window};

pub(super) fn totals(contents: &Contents<'_>) -> Markup {
    let rows = &contents.report.queues[0].rows;
    let apps = &rows.plain().figures.activity().apps;
    let labelled = rows.iter().filter(|row| *row.partition != *DEFAULT_PARTITION);
    let partitions: Vec<&Row> = std::iter::once(rows.plain()).chain(labelled).collect();
    let ended = [
        (apps.completed, FinalState::Completed),
        (apps.failed, FinalState::Failed),
        (apps.killed, FinalState::Killed),
    ];
    html! {
        section #cards .cards {
            div {
                h3 { "Apps in all queues" }
                (large_count(apps.running, &contents.address.apps_in(AppState::Running)))
                p.notes.quiet {
                    (words::count_link(apps.pending, &contents.address.apps_in(AppState::Pending))) " "
                    @for (count, outcome) in ended {
                        (words::count_link(count, &contents.address.apps_in(AppState::Ended(outcome)))) " "
                    }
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
            (large_count(cluster.nodes(NodeState::Active), &Address::nodes_in(NodeState::Active)))
            p.notes {
                @if others.is_empty() { span.quiet { "none in any other state" } }
                @for (state, count) in others { (words::count_link(count, &Address::nodes_in(state))) " " }
            }
        }
    }
}

fn large_count(count: i64, address: &Address) -> Markup {
    html! { p { a href=(address.href()) { strong.large { (count) } " " (address.state.unwrap_or_default()) } } }
}

/// The style has a class for each indent up to this one.
const MAX_INDENT: usize = 6;

pub(super) fn queue_tree(contents: &Contents<'_>) -> Markup {
    let address = contents.address;
    let top = address.queue.as_deref().map_or(0, depth_of);
    let deepest = if address.search.is_some() { usize::MAX } else { deepest_level(contents, top) };
    let mut listed: Vec<_> = contents.report.asked_queues().collect();
    listed.retain(|(_, queue)| depth_of(&queue.path) <= deepest && address.finds([&*queue.path]));
    if let Some(search) = &address.search {
        listed.sort_by_cached_key(|(_, queue)| {
            let path = queue.path.to_lowercase();
            (path != *search, own_name(&path) != search)
        });
    }
    let window = Window::of(address.rows(Section::Queues), listed);
    let pooled_limit = contents.report.limits_across_partitions();

    let table = Table {
        section: Section::Queues,
        titles: ("Queue", &["Apps", "Allocated, of the limit"]),
        if_empty: html! { @if address.queue.is_some() { "This queue has been removed." } @else { "There are no queues yet." } },
    };
    table.render(address, &window, |&(position, queue)| {
        let (path, depth) = (&*queue.path, depth_of(&queue.path));
        // A row that may be far from its parent's needs its whole path.
        let is_in_tree = address.search.is_none() && address.page == 0 && depth - top <= MAX_INDENT;
        let (indent, name) = if is_in_tree { (depth - top, own_name(path)) } else { (0, path) };
        let folded = if depth == deepest { count_below(contents, position) } else { 0 };
        let apps = &queue.rows.plain().figures.activity().apps;
        let state = contents.report.nearest_capacity_queue(position).map(|defined| defined.state);
        TableRow {
            key: path.to_owned(),
            head: html! {
                div class={ "indent-" (indent) } {
                    (words::link(&Address::of_queue(path), name))
                    @if folded > 0 { " " a.more href=(Address::of_queue(path).href()) { "+" (folded) " below" } }
                    @if state == Some(QueueState::Stopped) { " " span.badge.stopped { "stopped" } }
                    @if queue.is_starved() == Some(true) { " " span.badge { "starved" } }
                    @if let Some(wait) = queue.rows.longest_wait(contents.report.now) {
                        p.detail { "longest wait " span.amount { (words::span(wait)) } }
                    }
                }
            },
            cells: vec![
                words::app_counts(apps, &Address::of_queue(path)),
                if queue.settings.pools_partitions {
                    pooled(queue, pooled_limit(position))
                } else {
                    partitions(contents, queue, |label| contents.report.limit(position, label))
                },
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
    contents.report.queues[contents.report.branch_at(position)]
        .iter()
        .skip(1)
        .filter(|queue| queue.live)
        .count()
}

/// For a queue whose guarantee and limit are on all partitions together.
fn pooled(queue: &QueueReport, limit: Limit) -> Markup {
    let (settings, usage) = (&queue.settings, &queue.rows.across_partitions().usage);
    let (guaranteed, fair_share) = (settings.limits.guaranteed.as_ref(), settings.fair.fair_share.as_ref());
    let held = queue.rows.iter().map(|row| (&row.partition, &row.figures.usage.allocated.resource));
    html! {
        (Meters { usage, limit, guaranteed, fair_share }.render())
        @for (label, held) in held.filter(|(label, held)| !label.is_empty() && !held.is_zero()) {
            p.detail { "of which " (words::resource(held)) " in " (words::partition(label)) }
        }
    }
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

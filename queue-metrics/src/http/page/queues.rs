//! The queue tree, or the queues that a search finds.

use maud::{Markup, html};

use super::address::{Address, PAGE_ROWS, Section};
use super::contents::Contents;
use super::layout::own_name;
use super::meters::Meters;
use super::table::{Table, TableRow};
use super::words;
use crate::figures::{Ratio, Usage};
use crate::model::{DEFAULT_PARTITION, Limit, path};
use crate::report::{QueueReport, Window};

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
        queue
            .rows
            .get(label)
            .is_some_and(|row| !row.figures.usage.holds_nothing() || row.figures.has_available())
            || settings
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

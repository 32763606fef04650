//! The reasons not to trust the figures.

use maud::{Markup, html};

use super::address::Contents;
use super::words;
use crate::model::path;
use crate::views::Finding;

const MAX_PLACES: usize = 5;

pub(super) fn render(contents: &Contents<'_>, own: &[String]) -> Markup {
    let (of_nodes, in_queues): (Vec<_>, Vec<_>) =
        contents.report.findings().into_iter().partition(|finding| finding.queue().is_empty());
    let places = nearest_places(&in_queues);
    html! {
        div #notices {
            @for notice in own { p.notice { (notice) } }
            @for place in places.iter().take(MAX_PLACES) { (below_zero(place)) }
            @if places.len() > MAX_PLACES { p.notice { "More figures are below zero in other places." } }
            @for finding in of_nodes {
                p.notice { "A figure is below zero in the cluster: " (finding.figure()) " is " (finding.value()) "." }
            }
        }
    }
}

/// The findings of each queue, user and partition, without those that repeat a fault further up the tree. It stops
/// at one more than is shown.
fn nearest_places(findings: &[Finding]) -> Vec<&[Finding]> {
    let mut all: Vec<&[Finding]> = findings
        .chunk_by(|one, next| {
            (one.queue(), one.user(), one.partition()) == (next.queue(), next.user(), next.partition())
        })
        .collect();
    all.sort_by_key(|place| place[0].user().is_none());
    let explains = |near: &Finding, far: &Finding| {
        path::is_within(near.queue(), far.queue())
            && near.partition() == far.partition()
            && far.user().is_none_or(|user| near.user() == Some(user))
    };
    let mut nearest: Vec<&[Finding]> = Vec::new();
    for place in all {
        if nearest.len() <= MAX_PLACES && !nearest.iter().any(|near| explains(&near[0], &place[0])) {
            nearest.push(place);
        }
    }
    nearest
}

fn below_zero(place: &[Finding]) -> Markup {
    let first = &place[0];
    html! {
        p.notice {
            "A figure is below zero in queue " (words::queue_link(first.queue()))
            @if let Some(user) = first.user() { ", for user " (words::name(user)) }
            @if !first.partition().is_empty() { ", in partition " (words::name(first.partition())) }
            ": "
            @for (index, finding) in place.iter().enumerate() {
                @if index > 0 { ", " }
                (words::name(finding.figure())) " is " (finding.value())
            }
            ". More was taken away than had been added, so the sums above it are too low as well."
        }
    }
}

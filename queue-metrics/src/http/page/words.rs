//! Names, amounts and times, as a person reads them.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};

use super::address::Address;
use crate::figures::{Apps, ResourceSeconds};
use crate::model::{
    AppState, FinalState, GB, MEMORY_BYTES, MEMORY_MB, MILLICORES, MILLICORES_PER_VCORE, NodeState, Resource,
    VCORES,
};

/// 10000-01-01, which RFC 3339 cannot write.
const END_OF_DATES: Duration = Duration::from_secs(253_402_300_800);

/// A guarantee or share of this much has no bound.
pub(super) const UNBOUNDED: i64 = i64::MAX;

/// In bytes. A table makes room for a word up to this long, such as YARN's id of an app.
const LONG_WORD: usize = 32;

/// A text from outside, whose direction of writing stays its own.
pub(super) fn name(text: &str) -> Markup {
    html! {
        @if text.is_empty() { i { "no name" } }
        @else if text.chars().all(is_invisible) { i { "blank name" } }
        @else { bdi.long[text.split(' ').any(|word| word.len() > LONG_WORD)] { (text) } }
    }
}

/// Spaces, controls, and the marks and fillers that take no ink.
fn is_invisible(letter: char) -> bool {
    letter.is_whitespace()
        || letter.is_control()
        || matches!(letter, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
        || matches!(letter, '\u{2800}' | '\u{3164}' | '\u{feff}')
}

pub(super) fn link(address: &Address, text: &str) -> Markup {
    html! { a href=(address.href()) { (name(text)) } }
}

pub(super) fn queue_link(path: &str) -> Markup {
    link(&Address::of_queue(path), path)
}

pub(super) fn app_link(id: &str) -> Markup {
    link(&Address::of_app(id), id)
}

/// The style gives some states a colour.
pub(super) fn state(word: &str) -> Markup {
    html! { span.amount data-state=(word) { (word) } }
}

pub(super) fn partition(label: &str) -> Markup {
    html! { span.partition { @if label.is_empty() { "default partition" } @else { "partition " (name(label)) } } }
}

/// The counts of a queue or a user, each a link to those apps.
pub(super) fn app_counts(apps: &Apps, of: &Address) -> Markup {
    html! {
        (count_link(apps.running, &of.apps_in(AppState::Running)))
        @if apps.pending != 0 { ", " (count_link(apps.pending, &of.apps_in(AppState::Pending))) }
    }
}

/// How many are in the address's state. None need no link.
pub(super) fn count_link(count: impl Into<i128>, address: &Address) -> Markup {
    let (count, state) = (count.into(), address.state.unwrap_or_default());
    html! {
        @if count == 0 { span.amount.quiet { "0 " (state) } }
        @else { a.amount data-state=(state) href=(address.href()) { (count) " " (state) } }
    }
}

pub(super) fn type_title(resource_type: &str) -> &str {
    match resource_type {
        MEMORY_BYTES => "Memory",
        MILLICORES => "Virtual cores",
        custom => custom,
    }
}

/// An amount in a type's finest unit.
pub(super) fn amount(resource_type: &str, amount: i64) -> String {
    match resource_type {
        _ if amount == UNBOUNDED => "no limit".to_owned(),
        MEMORY_BYTES => bytes(amount),
        MILLICORES => (amount as f64 / MILLICORES_PER_VCORE as f64).to_string(),
        _ => amount.to_string(),
    }
}

/// Every type that is not 0, such as `4 GB, 2 cores, 1 gpu`.
pub(super) fn resource(resource: &Resource) -> Markup {
    html! {
        @if resource.is_zero() { span.quiet { "nothing" } }
        @for (index, (kind, count)) in resource.by_type().filter(|&(_, count)| count != 0).enumerate() {
            @if index > 0 { ", " }
            span.amount {
                (amount(kind, count))
                @match kind {
                    _ if count == UNBOUNDED => { " on " (name(unbounded_title(kind))) }
                    MEMORY_BYTES => {}
                    MILLICORES => { @if count == MILLICORES_PER_VCORE { " core" } @else { " cores" } }
                    custom => { " " (name(custom)) }
                }
            }
        }
    }
}

/// Every type that is not 0, such as `8 GB-hours, 0.5 core-hours`.
pub(super) fn used(used: &ResourceSeconds) -> Markup {
    let built_in = [("GB", used.hours(MEMORY_MB) / GB as f64), ("core", used.hours(VCORES))];
    let all = built_in.into_iter().chain(used.custom().map(|(kind, _)| (kind, used.hours(kind))));
    html! {
        @if used.is_zero() { span.quiet { "nothing" } }
        @for (index, (unit, hours)) in all.filter(|&(_, hours)| hours > 0.0).enumerate() {
            @if index > 0 { ", " }
            span.amount { @if hours < 0.005 { "under 0.01" } @else { (rounded(hours)) } " " (name(unit)) "-hours" }
        }
    }
}

fn unbounded_title(resource_type: &str) -> &str {
    match resource_type {
        MEMORY_BYTES => "memory",
        MILLICORES => "cores",
        custom => custom,
    }
}

fn bytes(count: i64) -> String {
    let units = [("PB", 50), ("TB", 40), ("GB", 30), ("MB", 20), ("KB", 10), ("B", 0)];
    let (unit, shift) =
        units.into_iter().find(|&(_, shift)| count.unsigned_abs() >> shift > 0).unwrap_or(units[2]);
    format!("{} {unit}", rounded(count as f64 / (1_u64 << shift) as f64))
}

pub(super) fn rounded(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}

/// In its two largest units.
pub(super) fn span(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{} d {} h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// `None` for a time that no calendar date is written for.
pub(super) fn date(time: SystemTime) -> Option<String> {
    let is_writable = time.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|since| since < END_OF_DATES);
    is_writable
        .then(|| humantime::format_rfc3339_seconds(time).to_string().replace('T', " ").replace('Z', " UTC"))
}

pub(super) fn app_state(state: AppState) -> &'static str {
    match state {
        AppState::New => "new",
        AppState::Pending => "pending",
        AppState::Running => "running",
        AppState::Ended(FinalState::Completed) => "completed",
        AppState::Ended(FinalState::Failed) => "failed",
        AppState::Ended(FinalState::Killed) => "killed",
    }
}

pub(super) fn node_state(state: NodeState) -> &'static str {
    match state {
        NodeState::Active => "active",
        NodeState::Decommissioning => "decommissioning",
        NodeState::Decommissioned => "decommissioned",
        NodeState::Lost => "lost",
        NodeState::Unhealthy => "unhealthy",
        NodeState::Rebooted => "rebooted",
        NodeState::Shutdown => "shut down",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_amount_is_not_rounded_to_nothing() {
        assert_eq!([0, -1, 1536, 3 << 29].map(bytes), ["0 GB", "-1 B", "1.5 KB", "1.5 GB"]);
        assert_eq!(amount(MILLICORES, 1), "0.001");
    }

    #[test]
    fn a_time_outside_the_calendar_has_no_date() {
        let (epoch, second) = (SystemTime::UNIX_EPOCH, Duration::from_secs(1));
        assert_eq!(date(epoch + END_OF_DATES - second).unwrap(), "9999-12-31 23:59:59 UTC");
        assert_eq!([epoch - second, epoch + END_OF_DATES].map(date), [None, None]);
    }
}

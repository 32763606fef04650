//! Names, amounts and times, as a person reads them.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};

use super::address::Address;
use crate::figures::Apps;
use crate::model::{MEMORY_BYTES, MILLICORES, MILLICORES_PER_VCORE, NodeState, Resource};

/// 10000-01-01, which RFC 3339 cannot write.
const END_OF_DATES: Duration = Duration::from_secs(253_402_300_800);

/// A text from outside, whose direction of writing stays its own.
pub(super) fn name(text: &str) -> Markup {
    html! { @if text.is_empty() { i { "no name" } } @else { bdi { (text) } } }
}

pub(super) fn link(address: &Address, text: &str) -> Markup {
    html! { a href=(address.href()) { (name(text)) } }
}

pub(super) fn queue_link(path: &str) -> Markup {
    link(&Address::of_queue(path), path)
}

pub(super) fn partition(label: &str) -> Markup {
    html! { span.partition { @if label.is_empty() { "default partition" } @else { "partition " (name(label)) } } }
}

pub(super) fn app_counts(apps: &Apps) -> Markup {
    html! {
        span.amount.quiet[apps.running == 0] { (apps.running) " running" }
        @if apps.pending != 0 { ", " span.amount.pending { (apps.pending) " pending" } }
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
                    MEMORY_BYTES => {}
                    MILLICORES => { @if count == MILLICORES_PER_VCORE { " core" } @else { " cores" } }
                    custom => { " " (name(custom)) }
                }
            }
        }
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

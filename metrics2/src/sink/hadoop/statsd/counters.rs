//! Turns counters' totals into the rises that StatsD adds up, and keeps each rise until it has been sent.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Write};
use std::hash::BuildHasher;

use crate::record::MetricValue;
use crate::sink::BatchInfo;

/// A counter's total is kept for this many batches without it, in case its source has only failed for a while.
const REMEMBERED_BATCHES: u64 = 30;
/// After that it is kept only for an unsent rise, and only so many are.
const MAX_DEPARTED: usize = 100_000;

#[derive(Debug, Default)]
pub(super) struct Counters {
    by_name: HashMap<String, CounterState>,
    /// The number of the batch in hand.
    batch: u64,
    /// What a system has said of the batch in hand.
    info: Option<BatchInfo>,
    /// The sources of groups in the batch in hand.
    sources: HashSet<SourceKey>,
    /// Those whose group has gone. They are forgotten once their batch can no longer be tried again.
    leaving: HashSet<SourceKey>,
    /// The source in hand, if it is one of those.
    source: Option<SourceKey>,
    /// Whether the batch in hand has had a counter yet.
    has_counters: bool,
}

/// A hash of a source's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct SourceKey(u64);

#[derive(Debug, Default)]
struct CounterState {
    /// Two sources may give one name, so there is a total for each time that a batch has it.
    totals: Vec<Amount>,
    source: Option<SourceKey>,
    last_batch: u64,
    times_in_batch: usize,
    unsent: Amount,
    /// Whether its total outlasts the process.
    is_lasting: bool,
}

impl Counters {
    pub(super) fn begin_batch(&mut self, info: &BatchInfo) {
        // The last attempt had no flush: its batch was empty, or a panic cut it short.
        if let Some(last) = &self.info {
            if info.is_retry() || last.is_retry() || self.has_counters {
                // What it lacks need not be gone.
                self.info = None;
            }
            self.end_batch();
        }
        if !info.is_retry() && !self.leaving.is_empty() {
            let gone = std::mem::take(&mut self.leaving);
            Self::forget_sources(&mut self.by_name, |source| gone.contains(source));
        }
        self.info = Some(info.clone());
    }

    pub(super) fn begin_source(&mut self, name: &str) {
        let is_in_group = self.info.as_ref().is_some_and(|info| info.is_in_group(name));
        self.source = is_in_group.then(|| SourceKey(self.sources.hasher().hash_one(name)));
        self.sources.extend(self.source);
        self.leaving
            .extend(self.source.filter(|_| self.info.as_ref().is_some_and(|info| info.is_leaving(name))));
    }

    /// What is to be sent for a counter that now has this total. If sending fails, [give it back](Self::give_back).
    pub(super) fn take_rise(&mut self, name: &str, total: Amount) -> Amount {
        let counter = match self.by_name.get_mut(name) {
            Some(counter) => counter,
            None => self.by_name.entry(name.to_owned()).or_default(),
        };
        if counter.last_batch != self.batch {
            (counter.last_batch, counter.times_in_batch) = (self.batch, 0);
        }
        (counter.source, self.has_counters) = (self.source, true);
        if counter.times_in_batch == counter.totals.len() {
            counter.totals.push(Amount::ZERO);
        }
        let before = std::mem::replace(&mut counter.totals[counter.times_in_batch], total);
        counter.times_in_batch += 1;
        if self.info.as_ref().is_some_and(BatchInfo::is_baseline) {
            return Amount::ZERO;
        }
        // A total that has fallen belongs to a new source under an old name.
        let rise = total.checked_sub(before).unwrap_or(total);
        rise.saturating_add(std::mem::take(&mut counter.unsent))
    }

    /// Keeps the rise of a counter that outlasts the process for [`take_unsent`](Self::take_unsent).
    pub(super) fn hold_back(&mut self, name: &str, rise: Amount) {
        if let Some(counter) = self.by_name.get_mut(name) {
            counter.is_lasting = true;
        }
        self.give_back(name, rise);
    }

    /// A line for each lasting counter: its name, its unsent rise and its totals. A name has no space.
    pub(super) fn to_text(&self) -> String {
        let mut text = String::new();
        for (name, counter) in self.by_name.iter().filter(|(_, counter)| counter.is_lasting) {
            // One that is not known has a total of 0.
            if counter.unsent.is_positive() || counter.totals.iter().any(|total| total.is_positive()) {
                _ = write!(text, "{name} {}", counter.unsent.0);
                counter.totals.iter().for_each(|total| _ = write!(text, " {}", total.0));
                text.push('\n');
            }
        }
        text
    }

    pub(super) fn from_text(text: &str) -> Option<Self> {
        let counter = |line: &str| {
            let mut words = line.split(' ');
            let name = words.next()?.to_owned();
            let mut amounts = words.map(|word| word.parse().ok().map(Amount));
            let (unsent, totals) = (amounts.next()??, amounts.collect::<Option<_>>()?);
            Some((name, CounterState { totals, unsent, is_lasting: true, ..CounterState::default() }))
        };
        Some(Self { by_name: text.lines().map(counter).collect::<Option<_>>()?, ..Self::default() })
    }

    /// The rises that were given back, in this batch or before their counter went.
    pub(super) fn take_unsent(&mut self) -> Vec<(String, Amount)> {
        let unsent = self.by_name.iter_mut().filter(|(_, counter)| counter.unsent.is_positive());
        unsent.map(|(name, counter)| (name.clone(), std::mem::take(&mut counter.unsent))).collect()
    }

    pub(super) fn give_back(&mut self, name: &str, rise: Amount) {
        if let Some(counter) = self.by_name.get_mut(name) {
            counter.unsent = counter.unsent.saturating_add(rise);
        }
    }

    /// A group's source that is gone, as a removed queue is, counts from 0 if it returns.
    fn forget_sources(by_name: &mut HashMap<String, CounterState>, is_gone: impl Fn(&SourceKey) -> bool) {
        for counter in by_name.values_mut().filter(|counter| counter.source.as_ref().is_some_and(&is_gone)) {
            counter.totals.clear();
        }
    }

    pub(super) fn end_batch(&mut self) {
        if self.info.take().is_some_and(|info| !info.has_failed_source()) {
            Self::forget_sources(&mut self.by_name, |source| !self.sources.contains(source));
        }
        let mut departed = 0;
        self.by_name.retain(|_, counter| {
            if self.batch - counter.last_batch < REMEMBERED_BATCHES {
                return true;
            }
            departed += usize::from(counter.unsent.is_positive());
            counter.unsent.is_positive() && departed <= MAX_DEPARTED
        });
        if departed > MAX_DEPARTED {
            let lost = departed - MAX_DEPARTED;
            log::warn!(
                "StatsD has been down so long that the last rises of {lost} removed counters are lost"
            );
        }
        self.sources.clear();
        (self.source, self.has_counters) = (None, false);
        self.batch += 1;
    }
}

const ONE: u128 = 1_000_000_000;

/// Totals and rises as whole billionths, so that the rises of a fractional counter add up to its total.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Amount(u128);

impl Amount {
    pub(super) const ZERO: Self = Self(0);

    /// `None` unless it is a finite counter.
    pub(super) fn of(value: &MetricValue) -> Option<Self> {
        match *value {
            MetricValue::CounterInt(total) | MetricValue::CounterLong(total) => Some(total.into()),
            MetricValue::CounterDouble(total) if total.is_finite() => {
                let fraction = (total.fract() * ONE as f64).round() as u128;
                Some(Self((total as u128).saturating_mul(ONE)).saturating_add(Self(fraction)))
            }
            _ => None,
        }
    }

    pub(super) fn is_positive(self) -> bool {
        self.0 > 0
    }

    pub(super) fn checked_sub(self, other: Self) -> Option<Self> {
        self.0.checked_sub(other.0).map(Self)
    }

    pub(super) fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl From<u64> for Amount {
    fn from(whole: u64) -> Self {
        Self(u128::from(whole) * ONE)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0 / ONE, self.0 % ONE) {
            (whole, 0) => whole.fmt(formatter),
            (whole, fraction) => {
                write!(formatter, "{whole}.{}", format!("{fraction:09}").trim_end_matches('0'))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_outage_keeps_a_bounded_number_of_departed_counters() {
        let mut counters = Counters::default();
        for name in (0..MAX_DEPARTED + 5).map(|number| number.to_string()) {
            let rise = counters.take_rise(&name, 1.into());
            counters.give_back(&name, rise);
        }
        for _ in 0..=REMEMBERED_BATCHES {
            counters.end_batch();
        }
        assert_eq!(counters.take_unsent().len(), MAX_DEPARTED);
        counters.end_batch();
        assert!(counters.by_name.is_empty());
    }
}

//! The history of the cluster and of each queue. It is sampled from reports, so a write pays nothing for it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Query, Report, Reporter};
use crate::figures::{Chart, Levels, QUARTER, Sample, Series, Span};
use crate::model::{Limit, MEMORY_BYTES, MILLICORES, Moment, Resource};

pub(crate) const MINUTE: Duration = Duration::from_secs(60);

/// Past this, further queues get no history.
const MAX_BYTES: usize = 58_000_000;

/// A log earns the sample of one queue with so many lines, which keeps sampling to a small part of its cost.
const LINES_A_SAMPLE: u64 = 100;

/// It has so many samples of a queue before it has to earn them.
const FREE_SAMPLES: u64 = 100_000;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Past {
    pub(crate) is_kept: bool,
    /// The date that the samples have reached.
    known_to: Option<Moment>,
    /// By path. The cluster's is empty.
    queues: BTreeMap<Arc<str>, Series>,
    /// The samples of one queue that have been taken, less those that have been earned, in lines.
    debt: u64,
}

/// What is known of one queue, before the report's own moment is added.
pub(super) struct KeptSeries(Option<Series>, Option<Moment>);

impl Past {
    fn add(&mut self, report: &Report, time: Range<Moment>) {
        let limit_of = report.limits_across_partitions();
        let mut positions = Vec::from_iter((0..report.queues.len()).filter(|&it| report.queues[it].live));
        // Where there is no room for all, the upper levels matter most.
        positions.sort_by_cached_key(|&position| report.lineage(position).count());
        let mut bytes: usize = self.queues.values().map(Series::bytes).sum();
        let mut lacks_room = false;
        for position in positions {
            let (path, sample) = (&report.queues[position].path, report.sample(position, &limit_of));
            let series = self.queues.get(path);
            let more = series
                .map_or(Series::bytes_with(sample.types.len()), |it| it.bytes_after(&sample) - it.bytes());
            if bytes + more > MAX_BYTES {
                lacks_room = true;
                continue;
            }
            bytes += more;
            self.queues.entry(Arc::clone(path)).or_insert_with(Series::new).add(&sample, &time);
        }
        // A queue that has gone keeps its history for the longest span, unless the room is needed.
        let oldest = if lacks_room { time.end } else { time.end.minus(Duration::from_secs(32 * 24 * 3600)) };
        self.queues.retain(|_, series| series.known_to >= oldest);
        self.known_to = Some(time.end);
    }

    pub(crate) fn restore(&mut self, saved: Self) {
        *self = Self { is_kept: self.is_kept || saved.is_kept, ..saved };
    }

    fn begin(&mut self, date: Moment) {
        (self.known_to, self.queues) = (Some(date), BTreeMap::new());
    }
}

impl Reporter {
    /// For a log whose clock has been set to `date`. What came before was on another clock.
    pub(crate) fn begin_past(&self, date: Moment) {
        self.past.lock().begin(date);
    }

    /// For a log whose clock may be about to move `to` a date in a later minute, after so many more `lines`. The sample
    /// is taken before the line changes anything, and [kept](Self::keep_sample) only if the line is not refused.
    ///
    /// Where samples would slow the reading, there is one for each step of the finest chart that reaches back by the
    /// line's `age`. A recording's age says nothing, since its charts end where it does.
    pub(crate) fn sample_log(&self, to: Moment, lines: u64, age: Option<Duration>) -> Option<Box<Report>> {
        let mut past = self.past.lock();
        past.debt = past.debt.saturating_sub(lines);
        let is_affordable = past.debt < FREE_SAMPLES * LINES_A_SAMPLE;
        let period =
            if is_affordable { MINUTE } else { age.map_or(QUARTER, |age| Span::reaching(age).step()) };
        if !past.is_kept || past.known_to.is_some_and(|from| to < from.stretch(period).end) {
            return None;
        }
        let report = self.report(Query::new());
        past.debt += if is_affordable { report.queues.len() as u64 * LINES_A_SAMPLE } else { 0 };
        Some(report.into())
    }

    pub(crate) fn keep_sample(&self, report: &Report, to: Moment) {
        let mut past = self.past.lock();
        let from = past.known_to.filter(|_| !past.queues.is_empty());
        past.add(report, from.unwrap_or(Moment::of(self.ledger.clock.date()))..to);
    }

    /// Takes a sample if a new minute has begun, unless a log moves the clock.
    pub(crate) fn sample_by_clock(&self) {
        let mut past = self.past.lock();
        let now = Moment::of(self.ledger.clock.date());
        if !past.is_kept || self.ledger.clock.is_logged() {
            return;
        }
        match past.known_to {
            Some(from) if from.stretch(MINUTE).end <= now => {
                // Nobody knows what happened while the process stood still.
                let from = if now.since(from) > 2 * MINUTE { now.minus(MINUTE) } else { from };
                past.add(&self.report(Query::new()), from..now);
            }
            // A short step back is waited out.
            Some(from) if from.since(now) <= 60 * MINUTE => {}
            _ => past.begin(now),
        }
    }

    pub(super) fn kept_series(&self, path: &str) -> KeptSeries {
        self.sample_by_clock();
        let past = self.past.lock();
        KeptSeries(past.queues.get(path).cloned(), past.known_to.filter(|_| !past.queues.is_empty()))
    }
}

impl Report {
    /// A queue's chart, up to this report. `silence` is the time since a live log's last line, which is a gap.
    pub(super) fn chart_of(&self, path: &str, kept: KeptSeries, span: Span, silence: Duration) -> Chart {
        let (mut series, now) = (kept.0.unwrap_or_else(Series::new), Moment::of(self.date));
        let position = self.queues.iter().position(|queue| queue.live && *queue.path == *path);
        let to = now.minus(silence).plus(Duration::from_millis(1));
        let from = kept.1.unwrap_or(now.minus(silence));
        if let Some(position) = position.filter(|_| from < to) {
            series.add(&self.sample(position, &self.limits_across_partitions()), &(from..to));
        }
        series.chart(span, now)
    }

    /// Over all partitions. It has memory, CPU and each other type that the queue uses or is due.
    fn sample(&self, position: usize, limit_of: &impl Fn(usize) -> Limit) -> Sample {
        let queue = &self.queues[position];
        let (mut allocated, mut pending) = (Resource::default(), Resource::default());
        for row in queue.rows.iter() {
            allocated += &row.figures.usage.allocated.resource;
            pending += &row.figures.usage.pending.resource;
        }
        let guarantees = || queue.settings.all_limits().filter_map(|(_, limits)| limits.guaranteed.as_ref());
        let limit = if queue.is_cluster() && self.cluster.sizes.is_empty() {
            let tops =
                (0..self.queues.len()).filter(|&it| self.queues[it].live && self.queues[it].heads(None));
            tops.map(limit_of).reduce(|sum, limit| sum.plus(&limit)).unwrap_or_default()
        } else {
            limit_of(position)
        };
        let offered = self.cluster.sizes.values().filter(|_| queue.is_cluster());
        let amounts =
            [&allocated, &pending].into_iter().chain(guarantees()).chain(offered).flat_map(Resource::custom);
        let custom: BTreeSet<_> = amounts.filter(|&(_, amount)| amount != 0).map(|(kind, _)| kind).collect();
        let levels = |kind: &str| {
            let due = guarantees().fold(0_i64, |sum, due| sum.saturating_add(due.get_exact_name(kind)));
            Levels {
                allocated: allocated.get_exact_name(kind) as f32,
                pending: pending.get_exact_name(kind) as f32,
                guaranteed: if (1..i64::MAX).contains(&due) { due as f32 } else { f32::INFINITY },
                limit: limit.get_exact_name(kind).map_or(f32::INFINITY, |most| most as f32),
            }
        };
        let date_of =
            |moment: Moment| Moment::of(self.date).plus(moment.since(self.now)).minus(self.now.since(moment));
        Sample {
            types: [MEMORY_BYTES, MILLICORES]
                .into_iter()
                .chain(custom)
                .map(|it| (it.into(), levels(it)))
                .collect(),
            limit,
            waits_since: queue.rows.oldest_pending().map(date_of),
        }
    }
}

//! A queue's or a user's rolled-up figures.

use std::sync::Arc;

use super::DEFAULT_PARTITION;
use crate::figures::Figures;
use crate::timeline::Moment;

/// A row for each partition that has been written, by label.
#[derive(Default)]
pub(crate) struct Rows(Vec<Row>);

#[derive(Default)]
pub(crate) struct Row {
    pub(crate) partition: Arc<str>,
    pub(crate) figures: Figures,
    /// Running attempts in each running-time bucket. A bucket past the end has none.
    pub(crate) running: Vec<i64>,
    /// When the oldest request that is still pending was made. A user's row does not have it.
    pub(crate) oldest_pending: Option<Moment>,
}

impl Row {
    /// Adds the figures that roll up.
    pub(super) fn add(&mut self, figures: &Figures, running: &[i64], oldest_pending: Option<Moment>) {
        self.figures.add_rolling(figures);
        self.running.resize(self.running.len().max(running.len()), 0);
        for (sum, count) in self.running.iter_mut().zip(running) {
            *sum += count;
        }
        self.oldest_pending = self.oldest_pending.into_iter().chain(oldest_pending).min();
    }
}

impl Rows {
    /// A partition's row, made if need be.
    pub(super) fn open(&mut self, partition: &Arc<str>) -> &mut Row {
        let position =
            self.0.binary_search_by(|row| row.partition.cmp(partition)).unwrap_or_else(|position| {
                // Most have one or two, where a `Vec` would make room for four.
                self.0.reserve_exact(1);
                self.0.insert(position, Row { partition: Arc::clone(partition), ..Row::default() });
                position
            });
        &mut self.0[position]
    }

    /// Adds the figures of a child's row that roll up.
    pub(super) fn add(&mut self, row: &Row) {
        self.open(&row.partition).add(&row.figures, &row.running, row.oldest_pending);
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Row> {
        self.0.iter_mut()
    }

    /// In any partition.
    pub(crate) fn oldest_pending(&self) -> Option<Moment> {
        self.iter().filter_map(|row| row.oldest_pending).min()
    }

    pub(crate) fn as_slice(&self) -> &[Row] {
        &self.0
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Row> {
        self.0.iter()
    }

    pub(crate) fn get(&self, partition: &str) -> Option<&Row> {
        self.iter().find(|row| *row.partition == *partition)
    }

    /// The default partition's row, which also has every figure that is not about a partition.
    pub(crate) fn plain(&self) -> &Row {
        static UNWRITTEN: std::sync::LazyLock<Row> = std::sync::LazyLock::new(Row::default);
        self.get(DEFAULT_PARTITION).unwrap_or_else(|| &UNWRITTEN)
    }

    /// The figures that roll up, summed over partitions.
    pub(crate) fn across_partitions(&self) -> Figures {
        let mut sum = Figures::default();
        for row in self.iter() {
            sum.add_rolling(&row.figures);
        }
        sum
    }
}

//! A queue's or a user's rolled-up figures.

use std::sync::Arc;

use super::DEFAULT_PARTITION;
use crate::Resource;
use crate::figures::Figures;

/// A row for each partition that has been written, by label.
#[derive(Default)]
pub(crate) struct Rows(Vec<Row>);

#[derive(Default)]
pub(crate) struct Row {
    pub(crate) partition: Arc<str>,
    pub(crate) figures: Figures,
    /// Running attempts in each running-time bucket. A bucket past the end has none.
    pub(crate) running: Vec<i64>,
}

impl Rows {
    /// Adds the figures that roll up, and returns the row.
    pub(super) fn add(&mut self, partition: &Arc<str>, figures: &Figures, running: &[i64]) -> &mut Row {
        let position =
            self.0.binary_search_by(|row| row.partition.cmp(partition)).unwrap_or_else(|position| {
                // Most have one or two, where a `Vec` would make room for four.
                self.0.reserve_exact(1);
                self.0.insert(
                    position,
                    Row {
                        partition: Arc::clone(partition),
                        figures: Figures::default(),
                        running: Vec::new(),
                    },
                );
                position
            });
        let row = &mut self.0[position];
        row.figures.add_rolling(figures);
        row.running.resize(row.running.len().max(running.len()), 0);
        for (sum, count) in row.running.iter_mut().zip(running) {
            *sum += count;
        }
        row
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

    /// Available resources, summed over partitions.
    pub(crate) fn available_across_partitions(&self) -> Resource {
        let mut sum = Resource::default();
        for row in self.iter() {
            sum += row.figures.local().available.get();
        }
        sum
    }
}

//! One page of a list.

/// Counts every row that it is offered, and keeps only those of its page.
pub(super) struct Window<T> {
    /// The number of rows before its page.
    pub(super) skipped: usize,
    pub(super) size: usize,
    pub(super) total: usize,
    pub(super) rows: Vec<T>,
}

impl<T> Window<T> {
    pub(super) fn new(page: usize, size: usize) -> Self {
        Self { skipped: page.saturating_mul(size), size, total: 0, rows: Vec::new() }
    }

    pub(super) fn offer(&mut self, row: T) {
        if self.total >= self.skipped && self.rows.len() < self.size {
            self.rows.push(row);
        }
        self.total += 1;
    }

    pub(super) fn filled(mut self, rows: impl IntoIterator<Item = T>) -> Self {
        for row in rows {
            self.offer(row);
        }
        self
    }
}

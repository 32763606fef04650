use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Keeps the greatest of the values that it is offered, each with its name, such as the busiest users.
///
/// ```
/// let mut top = metrics2::TopN::new(2);
/// assert!(top.offer("ann", 5) && top.offer("bob", 9) && !top.offer("cy", 5));
/// assert_eq!((top.pairs(), top.total()), (vec![("bob", 9), ("ann", 5)], 19));
/// ```
#[derive(Clone, Debug)]
pub struct TopN {
    capacity: usize,
    least_first: BinaryHeap<Reverse<(i64, String)>>,
    total: i64,
}

impl TopN {
    /// One that keeps up to `n` pairs.
    pub fn new(n: usize) -> Self {
        Self { capacity: n, least_first: BinaryHeap::new(), total: 0 }
    }

    /// Says whether the pair got in. When all places are taken, it must be greater than the least, which then leaves.
    pub fn offer(&mut self, name: impl Into<String>, value: i64) -> bool {
        self.total = self.total.saturating_add(value);
        if self.len() == self.capacity {
            if self.least_first.peek().is_none_or(|Reverse((least, _))| value <= *least) {
                return false;
            }
            self.least_first.pop();
        }
        self.least_first.push(Reverse((value, name.into())));
        true
    }

    /// The pairs that it keeps, the greatest first.
    pub fn pairs(&self) -> Vec<(&str, i64)> {
        let mut pairs: Vec<_> =
            self.least_first.iter().map(|Reverse((value, name))| (&**name, *value)).collect();
        pairs.sort_unstable_by_key(|&(name, value)| (Reverse(value), name));
        pairs
    }

    /// The sum of every value that was offered, kept or not.
    pub fn total(&self) -> i64 {
        self.total
    }

    /// The number of pairs that it keeps.
    pub fn len(&self) -> usize {
        self.least_first.len()
    }

    /// Whether it keeps none.
    pub fn is_empty(&self) -> bool {
        self.least_first.is_empty()
    }
}

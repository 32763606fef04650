//! The least that any ledger with users can do for a write: one lock, one lookup, and two rows of sums.

use std::hint::black_box;

use foldhash::HashMap;
use parking_lot::Mutex;

/// Containers, MB and virtual cores.
type Amounts = [i64; 3];

#[derive(Default)]
struct Row {
    allocated: Amounts,
    pending: Amounts,
    containers_allocated: u64,
    containers_released: u64,
}

struct Rows {
    queue: Row,
    users: HashMap<String, Row>,
}

pub(crate) struct Floor(Mutex<Rows>);

impl Floor {
    pub(crate) fn new(users: &[&str]) -> Self {
        let users = users.iter().map(|&user| (user.to_owned(), Row::default())).collect();
        Self(Mutex::new(Rows { queue: Row::default(), users }))
    }

    /// Allocates at an even `number`, and releases at an odd one.
    #[inline]
    pub(crate) fn call(&self, user: &str, number: u64, amounts: &Amounts) {
        let amounts = black_box(amounts);
        let Rows { queue, users } = &mut *self.0.lock();
        for row in [users.get_mut(user).expect("a known user"), queue] {
            if number.is_multiple_of(2) {
                shift(&mut row.allocated, amounts, 1);
                shift(&mut row.pending, amounts, -1);
                row.containers_allocated += 1;
            } else {
                shift(&mut row.allocated, amounts, -1);
                row.containers_released += 1;
            }
        }
    }

    pub(crate) fn calls(&self) -> u64 {
        let queue = &self.0.lock().queue;
        queue.containers_allocated + queue.containers_released
    }
}

#[inline]
fn shift(sums: &mut Amounts, amounts: &Amounts, sign: i64) {
    for (sum, amount) in sums.iter_mut().zip(amounts) {
        *sum += sign * amount;
    }
}

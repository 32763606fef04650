use std::sync::{Arc, Weak};

use metrics2::MutableRate;
use parking_lot::Mutex;

/// The queues' stats, so that a publish can end their intervals without a look at the queues.
#[derive(Default)]
pub(crate) struct Rates(Mutex<Vec<Weak<MutableRate>>>);

impl Rates {
    pub(super) fn add(&self) -> Arc<MutableRate> {
        let (rate, mut rates) = (Arc::default(), self.0.lock());
        if rates.len() == rates.capacity() {
            rates.retain(|rate| rate.strong_count() > 0);
            let live = rates.len();
            rates.reserve(live);
        }
        rates.push(Arc::downgrade(&rate));
        rate
    }

    pub(crate) fn live(&self) -> Vec<Arc<MutableRate>> {
        let mut rates = self.0.lock();
        rates.retain(|rate| rate.strong_count() > 0);
        rates.iter().filter_map(Weak::upgrade).collect()
    }
}

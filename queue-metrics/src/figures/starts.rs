use foldhash::HashMap;

/// Running attempts, counted by their start in milliseconds. In a change, a count may be negative.
#[derive(Clone, Default)]
pub(crate) struct Starts(Option<Box<HashMap<u64, i64>>>);

impl Starts {
    pub(crate) fn shift(&mut self, since: u64, step: i64) {
        let counts = self.0.get_or_insert_default();
        let count = counts.entry(since).or_default();
        *count += step;
        if *count == 0 {
            counts.remove(&since);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, i64)> {
        self.0.iter().flat_map(|counts| counts.iter()).map(|(&since, &count)| (since, count))
    }

    pub(crate) fn add(&mut self, change: &Self) {
        for (since, count) in change.iter() {
            self.shift(since, count);
        }
    }

    pub(crate) fn clear(&mut self) {
        if let Some(counts) = &mut self.0 {
            counts.clear();
        }
    }
}

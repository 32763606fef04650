//! One series of a family, and how its labels find it.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;

use crate::metric::Labels;

/// The text of each label.
pub(super) type Values = Arc<[Arc<str>]>;

/// The labels of one series, as [`Family::retain`](crate::Family::retain) shows them.
#[derive(Clone, Copy, Debug)]
pub struct SeriesLabels<'a> {
    pub(super) names: &'static [&'static str],
    pub(super) values: &'a [Arc<str>],
}

impl<'a> SeriesLabels<'a> {
    /// The text of the label `name`, if the family has such a label.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.names.iter().zip(self.values).find_map(|(&own, value)| (own == name).then_some(&**value))
    }
}

pub(super) struct Series<M> {
    pub(super) hash: u64,
    pub(super) values: Values,
    pub(super) metric: Arc<M>,
}

impl<M> Series<M> {
    #[inline]
    pub(super) fn has(&self, labels: &impl Labels) -> bool {
        let (mut values, mut equal) = (self.values.iter(), true);
        labels.visit(&mut |value| equal = equal && values.next().is_some_and(|own| same_text(own, value)));
        equal
    }

    pub(super) fn parts(&self) -> (Values, Arc<M>) {
        (Arc::clone(&self.values), Arc::clone(&self.metric))
    }
}

#[inline]
pub(super) fn hash_of(labels: &impl Labels, hasher: &RandomState) -> u64 {
    let mut hasher = hasher.build_hasher();
    labels.visit(&mut |value| hasher.write(value.as_bytes()));
    hasher.finish()
}

pub(super) fn values_of<L: Labels>(labels: &L) -> Values {
    let mut values = Vec::with_capacity(L::NAMES.len());
    labels.visit(&mut |value| values.push(Arc::from(value)));
    values.into()
}

/// Labels are mostly short, and for those a call to `memcmp` would be a fifth of a lookup.
#[inline]
fn same_text(left: &str, right: &str) -> bool {
    fn ends<const N: usize>(text: &str) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (text.as_bytes().first_chunk(), text.as_bytes().last_chunk())
    }
    left.len() == right.len()
        && match left.len() {
            4..8 => ends::<4>(left) == ends::<4>(right),
            8..=16 => ends::<8>(left) == ends::<8>(right),
            _ => left == right,
        }
}

#[cfg(test)]
mod tests {
    #[test]
    fn texts_that_differ_in_any_one_place_are_not_the_same() {
        for text in (1..20).map(|length| "a".repeat(length)) {
            assert!(super::same_text(&text, &text.clone()) && !super::same_text(&text, &text[1..]));
            for place in 0..text.len() {
                assert!(!super::same_text(&text, &format!("{}b{}", &text[..place], &text[place + 1..])));
            }
        }
    }
}

/// Tells apart things that may share an id. A later one is greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Serial(u64);

impl Serial {
    pub(super) const LAST: Self = Self(u64::MAX);

    pub(super) fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

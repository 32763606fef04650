/// Whether something enters the books or leaves them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sign {
    Plus = 1,
    Minus = -1,
}

impl Sign {
    /// 1 or -1.
    #[inline]
    pub(crate) fn step(self) -> i64 {
        self as i64
    }
}

use super::{Marks, Sign};

/// Which holdings some containers enter or leave.
#[derive(Clone, Copy)]
pub(crate) struct Shift {
    pub(crate) allocated: Option<Sign>,
    pub(crate) pending: Option<Sign>,
    pub(crate) reserved: Option<Sign>,
    pub(super) counted: Counted,
}

/// Whether containers that come or go count as allocated or released. Recovered and detached ones do not.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Counted {
    Yes,
    No,
}

impl Shift {
    const NONE: Self = Self { allocated: None, pending: None, reserved: None, counted: Counted::No };

    /// From pending to allocated.
    pub(crate) const GRANT: Self = Self { pending: Some(Sign::Minus), ..Self::ALLOCATE };
    pub(crate) const ALLOCATE: Self = Self::allocated(Sign::Plus, Counted::Yes);
    pub(crate) const RELEASE: Self = Self::allocated(Sign::Minus, Counted::Yes);

    pub(crate) const fn allocated(sign: Sign, counted: Counted) -> Self {
        Self { allocated: Some(sign), counted, ..Self::NONE }
    }

    pub(crate) const fn pending(sign: Sign) -> Self {
        Self { pending: Some(sign), ..Self::NONE }
    }

    pub(crate) const fn reserved(sign: Sign) -> Self {
        Self { reserved: Some(sign), ..Self::NONE }
    }

    #[inline(always)]
    pub(super) fn marks(self) -> Marks {
        let mark = |sign: Option<Sign>, mark: Marks| if sign.is_some() { mark } else { Marks::default() };
        mark(self.allocated, Marks::ALLOCATED)
            | mark(self.pending, Marks::PENDING)
            | mark(self.reserved, Marks::RESERVED)
    }
}

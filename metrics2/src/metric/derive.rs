//! What `#[derive(Metrics)]` expands to. It is reached through `__private`, and is not part of the API.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use crate::record::{CounterValue, Described, GaugeValue, MetricValue, MetricsInfo, RecordBuilder};

/// A set of metrics that brings its own names.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be flattened",
    label = "not a struct with `#[derive(Metrics)]`, or a `Family` of them"
)]
#[doc(hidden)]
pub trait Flatten {
    fn add_fields(&self, nesting: Nesting<'_>, record: &mut RecordBuilder<'_>, all: bool);
}

#[diagnostic::do_not_recommend]
impl<T: Flatten + ?Sized> Flatten for Arc<T> {
    fn add_fields(&self, nesting: Nesting<'_>, record: &mut RecordBuilder<'_>, all: bool) {
        (**self).add_fields(nesting, record, all);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Flatten + ?Sized> Flatten for Box<T> {
    fn add_fields(&self, nesting: Nesting<'_>, record: &mut RecordBuilder<'_>, all: bool) {
        (**self).add_fields(nesting, record, all);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Flatten + ?Sized> Flatten for &T {
    fn add_fields(&self, nesting: Nesting<'_>, record: &mut RecordBuilder<'_>, all: bool) {
        (**self).add_fields(nesting, record, all);
    }
}

/// `None` emits nothing.
#[diagnostic::do_not_recommend]
impl<T: Flatten> Flatten for Option<T> {
    fn add_fields(&self, nesting: Nesting<'_>, record: &mut RecordBuilder<'_>, all: bool) {
        if let Some(fields) = self {
            fields.add_fields(nesting, record, all);
        }
    }
}

/// Where a derived struct stands in its record.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub enum Nesting<'a> {
    /// It is the record, and gives it its context.
    Record,
    Flattened,
    /// In a field, whose name comes before each of its own.
    Field(&'a MetricsInfo),
}

impl Nesting<'_> {
    #[inline]
    pub fn is_record(self) -> bool {
        matches!(self, Self::Record)
    }

    #[inline]
    pub fn flattened(self) -> Self {
        if self.is_record() { Self::Flattened } else { self }
    }

    #[inline]
    pub fn info(self, field: &'static Described) -> MetricsInfo {
        match self {
            Self::Field(outer) if !outer.name().is_empty() => outer.nested(field),
            _ => field.info(),
        }
    }
}

macro_rules! number_field {
    ($field:ident, $number:ident::$method:ident, $message:literal, $label:literal) => {
        /// A number, or an `Option` of one.
        #[diagnostic::on_unimplemented(message = $message, label = $label)]
        pub trait $field {
            /// `None` if the field is left out.
            fn read(&self) -> Option<MetricValue>;
        }

        #[diagnostic::do_not_recommend]
        impl<T: $number + ?Sized> $field for T {
            #[inline]
            fn read(&self) -> Option<MetricValue> {
                Some(self.$method())
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: $number> $field for Option<T> {
            #[inline]
            fn read(&self) -> Option<MetricValue> {
                self.as_ref().map(T::$method)
            }
        }
    };
}

number_field!(GaugeField, GaugeValue::gauge_value, "`{Self}` cannot be a gauge", "not a number");
number_field!(
    CounterField,
    CounterValue::counter_value,
    "`{Self}` cannot be a counter",
    "not an unsigned integer"
);

/// A `Display` value, or an `Option` of one. The parameter keeps the two impls apart, and is inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be displayed",
    label = "does not implement `Display`"
)]
pub trait DisplayedTag<Marker> {
    /// `None` for an unset tag.
    fn displayed(&self) -> Option<Arc<str>>;
}

#[diagnostic::do_not_recommend]
impl<T: Display + ?Sized> DisplayedTag<()> for T {
    fn displayed(&self) -> Option<Arc<str>> {
        Some(self.to_string().into())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Display> DisplayedTag<Option<()>> for Option<T> {
    fn displayed(&self) -> Option<Arc<str>> {
        self.as_ref().map(|value| value.to_string().into())
    }
}

/// The value of `interval = ..`. A trait's method cannot run at compile time, so each type has an impl of its own.
#[derive(Debug)]
pub struct Interval<T>(pub T);

impl Interval<u64> {
    /// So many seconds.
    pub const fn checked(self) -> Duration {
        Interval(Duration::from_secs(self.0)).checked()
    }
}

impl Interval<Duration> {
    /// Stops the build if it is too short.
    pub const fn checked(self) -> Duration {
        assert!(self.0.as_millis() > 0, "`interval` must be at least a millisecond");
        self.0
    }
}

/// Runs at compile time, on a name that the macro cannot see.
pub const fn checked_name(name: &'static str) -> &'static str {
    let (mut rest, mut is_sound) = (name.as_bytes(), !name.is_empty());
    while let [first, others @ ..] = rest {
        (rest, is_sound) = (others, is_sound && !first.is_ascii_whitespace());
    }
    assert!(is_sound, "a metric needs a name without whitespace");
    name
}

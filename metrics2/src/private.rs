//! What the macros expand to. Not part of the API.

use std::sync::Arc;

pub use inventory;

use crate::config::{ConfigError, SinkConfig};
pub use crate::derived::{CounterField, DisplayedTag, GaugeField, Interval, checked_name};
pub use crate::info::{Described, Options};
use crate::{MetricsInfo, MetricsSink, MetricsSource, RecordBuilder};

/// A set of metrics that brings its own names.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be flattened",
    label = "not a struct with `#[derive(Metrics)]`, or a `Family` of them"
)]
pub trait Flatten {
    fn add_fields(&self, place: Place<'_>, record: &mut RecordBuilder<'_>, all: bool);
}

#[diagnostic::do_not_recommend]
impl<T: Flatten + ?Sized> Flatten for Arc<T> {
    fn add_fields(&self, place: Place<'_>, record: &mut RecordBuilder<'_>, all: bool) {
        (**self).add_fields(place, record, all);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Flatten + ?Sized> Flatten for Box<T> {
    fn add_fields(&self, place: Place<'_>, record: &mut RecordBuilder<'_>, all: bool) {
        (**self).add_fields(place, record, all);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Flatten + ?Sized> Flatten for &T {
    fn add_fields(&self, place: Place<'_>, record: &mut RecordBuilder<'_>, all: bool) {
        (**self).add_fields(place, record, all);
    }
}

/// `None` emits nothing.
#[diagnostic::do_not_recommend]
impl<T: Flatten> Flatten for Option<T> {
    fn add_fields(&self, place: Place<'_>, record: &mut RecordBuilder<'_>, all: bool) {
        if let Some(fields) = self {
            fields.add_fields(place, record, all);
        }
    }
}

/// Where a derived struct stands in its record.
#[derive(Clone, Copy, Debug)]
pub enum Place<'a> {
    /// It is the record, and gives it its context.
    Record,
    Flattened,
    /// In a field, whose name comes before each of its own.
    Field(&'a MetricsInfo),
}

impl Place<'_> {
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

/// What `offer_source!` leaves for `MetricsSystem::register_offered`.
pub struct OfferedSource {
    pub name: &'static str,
    pub source: fn() -> &'static dyn MetricsSource,
}

impl std::fmt::Debug for OfferedSource {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("OfferedSource").field(&self.name).finish()
    }
}

inventory::collect!(OfferedSource);

/// A class name that a properties file may give, and how to make its sink.
#[derive(Debug)]
pub struct SinkClass {
    pub name: &'static str,
    pub build: fn(&SinkConfig) -> Result<Box<dyn MetricsSink>, ConfigError>,
}

inventory::collect!(SinkClass);

pub fn boxed<S: MetricsSink + 'static>(
    sink: Result<S, ConfigError>,
) -> Result<Box<dyn MetricsSink>, ConfigError> {
    Ok(Box::new(sink?))
}

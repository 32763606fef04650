//! The series of one family, packed. Most figures of a real cluster are 0, and such a series takes one byte.
//!
//! A series is the step from the last set of labels to its own with a tag, and then its number unless the tag says
//! it all. Both are written seven bits to a byte.

use std::sync::Arc;

use super::labels::LabelSetId;
use crate::record::{Histogram, MetricValue};

const TAG_BITS: u32 = 3;
const ZERO: u64 = 0;
const POSITIVE: u64 = 1;
const NEGATIVE: u64 = 2;
const FLOAT: u64 = 3;
const DOUBLE: u64 = 4;
const HISTOGRAM: u64 = 5;

#[derive(Debug, Default)]
pub(crate) struct Column {
    bytes: Vec<u8>,
    histograms: Vec<Arc<Histogram>>,
    last_labels: LabelSetId,
}

/// How far a column has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ColumnCursor {
    offset: usize,
    labels: LabelSetId,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Value<'a> {
    Zero,
    Positive(u64),
    Negative(i64),
    Float(f32),
    Double(f64),
    Histogram(&'a Histogram),
}

impl Column {
    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// `labels` must not be before the last one's.
    #[inline]
    pub(super) fn push(&mut self, labels: LabelSetId, value: &MetricValue) {
        let step = (labels.0 - std::mem::replace(&mut self.last_labels, labels).0) as u64;
        match *value {
            MetricValue::CounterInt(0)
            | MetricValue::CounterLong(0)
            | MetricValue::GaugeInt(0)
            | MetricValue::GaugeLong(0) => self.push_number(step << TAG_BITS | ZERO),
            _ => self.push_other(step, value),
        }
    }

    #[inline(never)]
    fn push_other(&mut self, step: u64, value: &MetricValue) {
        let (tag, number) = match *value {
            MetricValue::CounterInt(count) | MetricValue::CounterLong(count) => (POSITIVE, count),
            MetricValue::GaugeInt(level) | MetricValue::GaugeLong(level) => {
                (if level < 0 { NEGATIVE } else { POSITIVE }, level.unsigned_abs())
            }
            MetricValue::GaugeFloat(level) => (FLOAT, level.to_bits().into()),
            MetricValue::GaugeDouble(number) | MetricValue::CounterDouble(number) => {
                (DOUBLE, number.to_bits())
            }
            MetricValue::Histogram(ref histogram) => {
                self.histograms.push(Arc::clone(histogram));
                (HISTOGRAM, self.histograms.len() as u64 - 1)
            }
        };
        self.push_number(step << TAG_BITS | tag);
        self.push_number(number);
    }

    /// The series at `cursor`, which moves on to the next.
    #[inline]
    pub(crate) fn next(&self, cursor: &mut ColumnCursor) -> Option<(LabelSetId, Value<'_>)> {
        let head = self.number_at(&mut cursor.offset)?;
        cursor.labels.0 += (head >> TAG_BITS) as usize;
        let tag = head % (1 << TAG_BITS);
        if tag == ZERO {
            return Some((cursor.labels, Value::Zero));
        }
        let number = self.number_at(&mut cursor.offset)?;
        let value = match tag {
            POSITIVE => Value::Positive(number),
            NEGATIVE => Value::Negative(number.cast_signed().wrapping_neg()),
            FLOAT => Value::Float(f32::from_bits(number as u32)),
            DOUBLE => Value::Double(f64::from_bits(number)),
            _ => Value::Histogram(&self.histograms[number as usize]),
        };
        Some((cursor.labels, value))
    }

    /// Passes on the labels of the series at `cursor`, for as long as they are a 0 of one byte and `take` is true.
    #[inline]
    pub(crate) fn take_zeros(&self, cursor: &mut ColumnCursor, mut take: impl FnMut(LabelSetId) -> bool) {
        for &head in &self.bytes[cursor.offset..] {
            let labels = LabelSetId(cursor.labels.0 + usize::from(head >> TAG_BITS));
            if head >= 0x80 || u64::from(head) % (1 << TAG_BITS) != ZERO || !take(labels) {
                return;
            }
            *cursor = ColumnCursor { offset: cursor.offset + 1, labels };
        }
    }

    #[cfg(any(feature = "http", feature = "otlp", feature = "prometheus-client-0_26"))]
    pub(crate) fn series(&self) -> impl Iterator<Item = (LabelSetId, Value<'_>)> {
        let mut cursor = ColumnCursor::default();
        std::iter::from_fn(move || self.next(&mut cursor))
    }

    #[inline]
    fn push_number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    #[inline]
    fn number_at(&self, offset: &mut usize) -> Option<u64> {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = *self.bytes.get(*offset)?;
            *offset += 1;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
            shift += 7;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_comes_back_with_its_labels() {
        let series = [
            (0, MetricValue::GaugeInt(0), Value::Zero),
            (15, MetricValue::CounterLong(u64::MAX), Value::Positive(u64::MAX)),
            (31, MetricValue::GaugeLong(i64::MIN), Value::Negative(i64::MIN)),
            (31, MetricValue::GaugeLong(128), Value::Positive(128)),
            (1 << 30, MetricValue::GaugeFloat(-0.1), Value::Float(-0.1)),
            (1 << 31, MetricValue::GaugeDouble(f64::MIN), Value::Double(f64::MIN)),
        ];
        let (mut column, mut cursor) = (Column::default(), ColumnCursor::default());
        for (labels, value, _) in &series {
            column.push(LabelSetId(*labels), value);
        }
        for (labels, _, value) in series {
            assert_eq!(column.next(&mut cursor), Some((LabelSetId(labels), value)));
        }
        assert_eq!(column.next(&mut cursor), None);
    }
}

//! Writes families as text 0.0.4, or as OpenMetrics.

use std::fmt::{self, Write};
use std::io;
use std::ops::Range;

#[cfg(feature = "http")]
use super::open_metrics;
use crate::encode::document::{Document, PIECE_BYTES, PIECE_CAPACITY, Piece};
use crate::encode::families::{ColumnCursor, Families, Kind, LabelSetId, PackedFamily, Value};
use crate::record::{Histogram, MetricValue};

/// A longer set of labels is spelled again for each line, so that long names do not multiply the memory of a scrape.
const MAX_KEPT_LABEL_BYTES: usize = 256;

/// [`Families`] as Prometheus text. It is written as it is read, so the whole text need never be in memory.
#[derive(Debug)]
pub struct Text {
    families: Families,
    format: Format,
    /// Each set of labels as it stands in a line, one after another.
    labels: String,
    /// Where each set is. One that is not kept is empty.
    label_spans: Vec<Range<u32>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Prometheus,
    #[cfg(feature = "http")]
    OpenMetrics,
}

impl Format {
    fn header(self, family: &PackedFamily) -> String {
        match self {
            Self::Prometheus => header(family),
            #[cfg(feature = "http")]
            Self::OpenMetrics => open_metrics::header(family),
        }
    }

    fn end(self) -> &'static str {
        match self {
            Self::Prometheus => "",
            #[cfg(feature = "http")]
            Self::OpenMetrics => open_metrics::END,
        }
    }
}

#[derive(Default)]
pub(crate) struct TextCursor {
    family: usize,
    series: ColumnCursor,
}

impl Text {
    /// The text of `families`.
    pub fn new(families: Families) -> Self {
        let mut sets: Vec<_> = families.labels().ids().collect();
        // Every family reads through its sets, and waits for memory. Those of one kind of record have as many labels,
        // and so come to lie together.
        sets.sort_by_key(|&set| families.labels().members(set).len());
        let (mut labels, mut label_spans) = (String::new(), vec![0..0; sets.len()]);
        for set in sets {
            let start = labels.len();
            spell_labels(families.labels().get(set), &mut labels);
            match u32::try_from(labels.len()) {
                Ok(end) if labels.len() - start <= MAX_KEPT_LABEL_BYTES => {
                    label_spans[set.0] = start as u32..end
                }
                _ => labels.truncate(start),
            }
        }
        Self { families, format: Format::Prometheus, labels, label_spans }
    }

    /// The text in `format`, or in 0.0.4 if that alone can hold every series.
    #[cfg(feature = "http")]
    pub(crate) fn preferring(format: Format, families: Families) -> Self {
        let fits = format == Format::Prometheus || open_metrics::can_express(&families);
        Self { format: if fits { format } else { Format::Prometheus }, ..Self::new(families) }
    }

    #[cfg(feature = "http")]
    pub(crate) fn content_type(&self) -> &'static str {
        match self.format {
            Format::Prometheus => super::CONTENT_TYPE,
            Format::OpenMetrics => open_metrics::CONTENT_TYPE,
        }
    }

    /// Writes the text in large pieces, so `writer` needs no buffer.
    ///
    /// # Errors
    ///
    /// Those of `writer`.
    pub fn write_to(&self, writer: impl io::Write) -> io::Result<()> {
        Document::write_to(self, writer)
    }

    pub(super) fn append_to(&self, text: &mut String) {
        self.append_from(&mut TextCursor::default(), usize::MAX, text);
    }

    /// Appends lines until `text` has `length`. True once all are written.
    fn append_from(&self, cursor: &mut TextCursor, length: usize, text: &mut String) -> bool {
        while text.len() < length {
            let family = self.families.get(cursor.family);
            if cursor.series == ColumnCursor::default() {
                for comment in self.families.comments_before(cursor.family) {
                    text.push_str(&format!("# {}\n", comment.replace('\n', " ")));
                }
                if let Some(family) = family.filter(|family| !family.column.is_empty()) {
                    text.push_str(&self.format.header(family));
                }
            }
            let Some(family) = family else {
                text.push_str(self.format.end());
                return true;
            };
            if !self.write_family(family, &mut cursor.series, length, text) {
                return false;
            }
            *cursor = TextCursor { family: cursor.family + 1, series: ColumnCursor::default() };
        }
        false
    }

    /// Appends series until `text` has `length`. True once all are written.
    fn write_family(
        &self,
        family: &PackedFamily,
        cursor: &mut ColumnCursor,
        length: usize,
        text: &mut String,
    ) -> bool {
        loop {
            self.write_zeros(family, cursor, length, text);
            let Some((set, value)) = family.column.next(cursor) else { return true };
            self.write_series(family, set, value, text);
            if text.len() >= length {
                return false;
            }
        }
    }

    /// Nine series in ten are these, in long runs. Out of line, so that the loop stays in registers.
    #[inline(never)]
    fn write_zeros(
        &self,
        family: &PackedFamily,
        cursor: &mut ColumnCursor,
        length: usize,
        text: &mut String,
    ) {
        family.column.take_zeros(cursor, |set| {
            let labels = self.kept_labels(set);
            let is_taken = !labels.is_empty() && text.len() < length;
            if is_taken {
                text.push_str(&family.name);
                text.push_str(labels);
                text.push_str("0\n");
            }
            is_taken
        });
    }

    #[inline]
    fn kept_labels(&self, set: LabelSetId) -> &str {
        let Range { start, end } = self.label_spans[set.0];
        &self.labels[start as usize..end as usize]
    }

    fn write_series(&self, family: &PackedFamily, labels: LabelSetId, value: Value<'_>, text: &mut String) {
        if !matches!(value, Value::Histogram(_)) {
            text.push_str(&family.name);
            self.write_labels(labels, text);
        }
        match value {
            Value::Zero => text.push('0'),
            Value::Positive(count) => text.push_str(itoa::Buffer::new().format(count)),
            Value::Negative(level) => text.push_str(itoa::Buffer::new().format(level)),
            Value::Float(level) => write_fraction(&MetricValue::GaugeFloat(level), text),
            Value::Double(level) => write_fraction(&MetricValue::GaugeDouble(level), text),
            Value::Histogram(histogram) => self.write_histogram(family, labels, histogram, text),
        }
        text.push('\n');
    }

    /// All but the last line break.
    fn write_histogram(
        &self,
        family: &PackedFamily,
        labels: LabelSetId,
        histogram: &Histogram,
        text: &mut String,
    ) {
        let name = family.name.as_str();
        for (bound, count) in histogram.buckets().filter(|_| family.kind == Kind::Histogram) {
            let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".to_owned() };
            text.extend([name, "_bucket"]);
            spell_labels(self.families.labels().get(labels).chain([("le", &*bound)]), text);
            _ = writeln!(text, "{count}");
        }
        text.extend([name, "_sum"]);
        self.write_labels(labels, text);
        write_fraction(&MetricValue::GaugeDouble(histogram.sum()), text);
        text.extend(["\n", name, "_count"]);
        self.write_labels(labels, text);
        _ = write!(text, "{}", histogram.count());
    }

    #[inline]
    fn write_labels(&self, set: LabelSetId, text: &mut String) {
        match self.kept_labels(set) {
            "" => spell_labels(self.families.labels().get(set), text),
            kept => text.push_str(kept),
        }
    }
}

/// The labels in braces, if there are any, and a space.
fn spell_labels<'a>(labels: impl Iterator<Item = (&'a str, &'a str)>, text: &mut String) {
    let mut is_first = true;
    for (name, value) in labels {
        text.push(if std::mem::take(&mut is_first) { '{' } else { ',' });
        text.push_str(name);
        text.push_str("=\"");
        push_label_value(text, value);
        text.push('"');
    }
    text.push_str(if is_first { " " } else { "} " });
}

impl Document for Text {
    type Cursor = TextCursor;

    fn piece(&self, cursor: &mut TextCursor) -> Piece {
        let mut text = String::with_capacity(PIECE_CAPACITY);
        let is_last = self.append_from(cursor, PIECE_BYTES, &mut text);
        Piece { bytes: text.into_bytes(), is_last }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut cursor, mut piece, mut is_last) = (TextCursor::default(), String::new(), false);
        while !is_last {
            piece.clear();
            is_last = self.append_from(&mut cursor, PIECE_BYTES, &mut piece);
            formatter.write_str(&piece)?;
        }
        Ok(())
    }
}

fn header(family: &PackedFamily) -> String {
    let help = family.help.replace('\\', "\\\\").replace('\n', "\\n");
    let kind = family.kind.as_str();
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n", name = family.name)
}

fn write_fraction(value: &MetricValue, text: &mut String) {
    match value.as_f64() {
        Some(f64::INFINITY) => text.push_str("+Inf"),
        Some(f64::NEG_INFINITY) => text.push_str("-Inf"),
        Some(zero) if zero.to_bits() == 0 => text.push_str("0.0"),
        _ => _ = write!(text, "{value}"),
    }
}

/// Appends `value` as it stands between the quotes of a label, for text that is written by hand.
///
/// ```
/// let mut text = String::new();
/// metrics2::prometheus::push_label_value(&mut text, r#"a"b"#);
/// assert_eq!(text, r#"a\"b"#);
/// ```
pub fn push_label_value(text: &mut String, value: &str) {
    if !value.bytes().any(|byte| matches!(byte, b'\\' | b'"' | b'\n')) {
        return text.push_str(value);
    }
    for letter in value.chars() {
        match letter {
            '\n' => text.push_str("\\n"),
            '\\' | '"' => text.extend(['\\', letter]),
            _ => text.push(letter),
        }
    }
}

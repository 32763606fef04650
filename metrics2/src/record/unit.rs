/// What a metric measures in. A count has no unit.
///
/// It describes a figure, and changes neither its name nor its value. OTLP carries it, and OpenMetrics does if the
/// name ends in it. A `Duration` that is added as a sample counts in [milliseconds](Self::Milliseconds).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unit {
    /// Seconds.
    Seconds,
    /// Thousandths of a second.
    Milliseconds,
    /// Millionths of a second.
    Microseconds,
    /// Billionths of a second.
    Nanoseconds,
    /// Bytes.
    Bytes,
    /// 2^10 bytes.
    Kibibytes,
    /// 2^20 bytes, which Hadoop calls MB.
    Mebibytes,
    /// 2^30 bytes.
    Gibibytes,
    /// 2^40 bytes.
    Tebibytes,
    /// Hundredths of a whole.
    Percent,
}

impl Unit {
    /// The word that ends a name in this unit, such as `seconds`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Seconds => "seconds",
            Self::Milliseconds => "milliseconds",
            Self::Microseconds => "microseconds",
            Self::Nanoseconds => "nanoseconds",
            Self::Bytes => "bytes",
            Self::Kibibytes => "kibibytes",
            Self::Mebibytes => "mebibytes",
            Self::Gibibytes => "gibibytes",
            Self::Tebibytes => "tebibytes",
            Self::Percent => "percent",
        }
    }
}

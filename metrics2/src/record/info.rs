//! Names, descriptions and units.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::Readings;

/// The name, description and options of a metric, tag or record. A cheap clone.
///
/// Whatever takes one also takes a name, or a `(name, description)` pair. Those are copied at each call, so a
/// hand-written source that is collected often should keep its `MetricsInfo` values.
///
/// ```
/// use metrics2::MetricsInfo;
///
/// let info = MetricsInfo::new("Read", "Size of a read").with_value_name("Bytes").extended();
/// assert_eq!(info.name(), "Read");
/// ```
#[derive(Clone)]
pub struct MetricsInfo(Storage);

/// The derive's names are statics, so that collecting them touches no reference count.
#[derive(Clone)]
enum Storage {
    Static(&'static Described),
    Shared(Arc<Described>),
}

#[doc(hidden)]
#[derive(Debug)]
pub struct Described {
    name: Cow<'static, str>,
    description: Cow<'static, str>,
    options: Options,
    /// The names made from this one, so that a collection need not make them again.
    parts: OnceLock<Box<DerivedName>>,
    /// They travel with the name, so that the many metrics without any stay small.
    readings: Option<Readings>,
}

#[derive(Debug)]
struct DerivedName {
    suffix: Box<[&'static str]>,
    described: Arc<Described>,
    next: OnceLock<Box<DerivedName>>,
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub sample_name: &'static str,
    pub value_name: &'static str,
    pub interval: Option<Duration>,
    pub buckets: Option<&'static [f64]>,
    pub extended: bool,
    pub inverse: bool,
    pub int: bool,
    pub unit: Option<Unit>,
    /// The name comes from another library, and is already what Prometheus should show.
    pub verbatim: bool,
}

impl Options {
    pub const DEFAULT: Self = Self {
        sample_name: "Ops",
        value_name: "Time",
        interval: None,
        buckets: None,
        extended: false,
        inverse: false,
        int: false,
        unit: None,
        verbatim: false,
    };
}

impl Described {
    pub const fn new(name: &'static str, description: &'static str, options: Options) -> Self {
        Self {
            name: Cow::Borrowed(name),
            description: Cow::Borrowed(description),
            options,
            parts: OnceLock::new(),
            readings: None,
        }
    }

    #[inline]
    pub fn info(&'static self) -> MetricsInfo {
        MetricsInfo(Storage::Static(self))
    }

    fn owned(name: String, description: String, options: Options) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            description: description.into(),
            options,
            parts: OnceLock::new(),
            readings: None,
        })
    }

    fn part(&self, suffix: &[&'static str], make: impl Fn() -> Arc<Self>) -> &Arc<Self> {
        let mut link = &self.parts;
        loop {
            let part = link.get_or_init(|| {
                Box::new(DerivedName { suffix: suffix.into(), described: make(), next: OnceLock::new() })
            });
            // Mostly these are the very same literals, which need not be read.
            let is_same = |own: &&str, word: &&str| std::ptr::eq(*own, *word) || own == word;
            if part.suffix.len() == suffix.len()
                && part.suffix.iter().zip(suffix).all(|(own, word)| is_same(own, word))
            {
                return &part.described;
            }
            link = &part.next;
        }
    }
}

impl MetricsInfo {
    /// A name with its description.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self(Storage::Shared(Described::owned(name.into(), description.into(), Options::DEFAULT)))
    }

    /// The name, as it is emitted.
    #[inline]
    pub fn name(&self) -> &str {
        &self.described().name
    }

    /// The description, which Prometheus shows as help text.
    pub fn description(&self) -> &str {
        &self.described().description
    }

    /// The unit, if one was given.
    pub fn unit(&self) -> Option<Unit> {
        self.options().unit
    }

    /// Sets the unit. For a metric of samples it is that of the samples, and their counts have none.
    #[must_use]
    pub fn with_unit(self, unit: Unit) -> Self {
        self.with_options(Options { unit: Some(unit), ..*self.options() })
    }

    /// Replaces `Ops` in the names that a stat or quantiles emit.
    #[must_use]
    pub fn with_sample_name(self, sample_name: &'static str) -> Self {
        self.with_options(Options { sample_name, ..*self.options() })
    }

    /// Replaces `Time` in the names that a stat, quantiles or rolling averages emit.
    #[must_use]
    pub fn with_value_name(self, value_name: &'static str) -> Self {
        self.with_options(Options { value_name, ..*self.options() })
    }

    /// Sets the window of a stat, quantiles or rolling averages. It is at least a millisecond.
    #[must_use]
    pub fn with_interval(self, interval: Duration) -> Self {
        self.with_options(Options {
            interval: Some(interval.max(Duration::from_millis(1))),
            ..*self.options()
        })
    }

    /// Makes a stat emit its deviation, minimum and maximum too.
    #[must_use]
    pub fn extended(self) -> Self {
        self.with_options(Options { extended: true, ..*self.options() })
    }

    /// Makes quantiles count from the top.
    #[must_use]
    pub fn inverse(self) -> Self {
        self.with_options(Options { inverse: true, ..*self.options() })
    }

    /// The name of one figure of a metric that emits several: this name and the words of `suffix`, each with a
    /// capital, described as this one is with `detail` in brackets. It is made once for each
    /// `suffix`, and then remembered.
    ///
    /// ```
    /// let disk = metrics2::MetricsInfo::new("Disk", "Disk space");
    /// let free = disk.part(&["Free", "MB"], "unused");
    /// assert_eq!((free.name(), free.description()), ("DiskFreeMB", "Disk space (unused)"));
    /// ```
    #[must_use]
    pub fn part(&self, suffix: &[&'static str], detail: &str) -> Self {
        self.part_in(None, suffix, detail)
    }

    /// A [part](Self::part) that has this one's unit.
    pub(crate) fn measured_part(&self, suffix: &[&'static str], detail: &str) -> Self {
        self.part_in(self.unit(), suffix, detail)
    }

    fn part_in(&self, unit: Option<Unit>, suffix: &[&'static str], detail: &str) -> Self {
        self.remembered(suffix, || {
            let name: String = [self.name()].iter().chain(suffix).map(|word| capitalized(word)).collect();
            let description = format!("{} ({detail})", self.description().trim_end_matches('.'));
            Described::owned(name, description, Options { unit, ..Options::DEFAULT })
        })
    }

    /// Whether the derive's `int` option is set, for a metric type that emits integers of either width.
    #[inline]
    pub fn is_int(&self) -> bool {
        self.options().int
    }

    /// The name of a derived struct's `field`, where the struct is itself the field that `self` names.
    pub(crate) fn nested(&self, field: &'static Described) -> Self {
        self.remembered(&[&field.name, &field.description], || {
            let description = format!("{}: {}", self.description().trim_end_matches('.'), field.description);
            Described::owned(format!("{}{}", self.name(), field.name), description, field.options)
        })
    }

    /// A name from another library. Prometheus shows it without its record's name, and in its own letter case.
    #[cfg(any(
        feature = "metrics-0_24",
        feature = "metrics-0_25",
        feature = "process",
        feature = "prometheus-client-0_26"
    ))]
    pub(crate) fn verbatim(name: &str, description: &str, unit: Option<Unit>) -> Self {
        let name = name.replace(|letter: char| letter.is_whitespace() || letter.is_control(), "_");
        let options = Options { unit, verbatim: true, ..Options::DEFAULT };
        Self(Storage::Shared(Described::owned(name, description.to_owned(), options)))
    }

    /// Another name with the same options.
    pub(crate) fn renamed(&self, name: String, description: String) -> Self {
        Self(Storage::Shared(Described::owned(name, description, *self.options())))
    }

    /// This name, for a figure of one collection that some readers see differently.
    pub(crate) fn with_readings(&self, readings: Readings) -> Self {
        let (name, description) = match &self.0 {
            Storage::Static(own) => (Cow::Borrowed(&*own.name), Cow::Borrowed(&*own.description)),
            Storage::Shared(own) => (own.name.clone(), own.description.clone()),
        };
        let (options, parts) = (*self.options(), OnceLock::new());
        Self(Storage::Shared(Arc::new(Described {
            name,
            description,
            options,
            parts,
            readings: Some(readings),
        })))
    }

    pub(crate) fn readings(&self) -> Option<&Readings> {
        self.described().readings.as_ref()
    }

    #[inline]
    pub(crate) fn options(&self) -> &Options {
        &self.described().options
    }

    /// Equal names, which is mostly settled without reading them.
    #[inline]
    pub(crate) fn same_name(&self, other: &Self) -> bool {
        std::ptr::eq(self.described(), other.described()) || self.name() == other.name()
    }

    /// Whether it comes from a derived struct.
    pub(crate) fn is_static(&self) -> bool {
        matches!(self.0, Storage::Static(_))
    }

    fn remembered(&self, suffix: &[&'static str], make: impl Fn() -> Arc<Described>) -> Self {
        Self(match &self.0 {
            Storage::Static(described) => Storage::Static(described.part(suffix, make)),
            Storage::Shared(described) => Storage::Shared(Arc::clone(described.part(suffix, make))),
        })
    }

    fn with_options(&self, options: Options) -> Self {
        Self(Storage::Shared(Described::owned(
            self.name().to_owned(),
            self.description().to_owned(),
            options,
        )))
    }

    #[inline]
    fn described(&self) -> &Described {
        match &self.0 {
            Storage::Static(described) => described,
            Storage::Shared(described) => described,
        }
    }
}

pub(crate) fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

impl PartialEq for MetricsInfo {
    fn eq(&self, other: &Self) -> bool {
        self.same_name(other) && self.description() == other.description()
    }
}

impl Eq for MetricsInfo {}

impl fmt::Debug for MetricsInfo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(formatter)
    }
}

impl From<&str> for MetricsInfo {
    fn from(name: &str) -> Self {
        Self::new(name, name)
    }
}

impl From<String> for MetricsInfo {
    fn from(name: String) -> Self {
        Self::new(name.clone(), name)
    }
}

impl<N: Into<String>, D: Into<String>> From<(N, D)> for MetricsInfo {
    fn from((name, description): (N, D)) -> Self {
        Self::new(name, description)
    }
}

impl From<&MetricsInfo> for MetricsInfo {
    #[inline]
    fn from(info: &MetricsInfo) -> Self {
        info.clone()
    }
}

/// What a metric measures in. A count has no unit.
///
/// A `Duration` that is added as a sample is converted to it, and a histogram's default bounds follow it. OTLP carries
/// it, and OpenMetrics does if the name ends in it.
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

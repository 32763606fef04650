use std::num::NonZeroUsize;
use std::time::Duration;

use crate::config::{ConfigError, DEFAULT_PERIOD, Filter, RecordFilters, SinkConfig};

/// How the system feeds a sink. What is not set here comes from the configuration under the sink's name.
///
/// ```
/// use std::time::Duration;
/// use metrics2::{Filter, sink::SinkOptions};
///
/// let options = SinkOptions::new()
///     .with_period(Duration::from_secs(60))
///     .with_record_filter(Filter::glob().exclude_tag("User", "*")?);
/// # Ok::<(), metrics2::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SinkOptions {
    pub(crate) period: Option<Duration>,
    /// What the timer must keep to. Only `periodMillis` makes it differ from the period.
    pub(crate) tick: Option<Duration>,
    pub(crate) context: Option<String>,
    pub(crate) queue_capacity: Option<NonZeroUsize>,
    pub(crate) retry_delay: Option<Duration>,
    pub(crate) retry_backoff: Option<f64>,
    pub(crate) retry_count: Option<u32>,
    pub(crate) source_filter: Option<Filter>,
    pub(crate) filters: RecordFilters,
    /// Where the configuration sets the context and the filters, as the end of a message.
    pub(super) filter_lines: String,
    /// Only the configuration sets this.
    pub(super) first_batch_is_baseline: bool,
}

impl SinkOptions {
    /// Options with nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how often the sink gets a batch, in whole milliseconds and at least one. The default is 10 seconds.
    pub fn with_period(self, period: Duration) -> Self {
        let period =
            Some(Duration::from_millis(u64::try_from(period.as_millis()).unwrap_or(u64::MAX).max(1)));
        Self { period, tick: period, ..self }
    }

    /// Passes only the records of this context, in any letter case.
    pub fn with_context(self, context: impl Into<String>) -> Self {
        Self { context: Some(context.into()), ..self }
    }

    /// Sets how many batches may be queued, with the one being written: 1 by default, and at least. Any more are dropped.
    pub fn with_queue_capacity(self, batches: usize) -> Self {
        Self { queue_capacity: NonZeroUsize::new(batches.max(1)), ..self }
    }

    /// Sets the longest wait before the first retry; the wait is at least half of it. The default is 10 seconds.
    pub fn with_retry_delay(self, delay: Duration) -> Self {
        Self { retry_delay: Some(delay), ..self }
    }

    /// Sets the factor by which the delay grows with each retry: 2 by default, and at least 1.
    pub fn with_retry_backoff(self, factor: f64) -> Self {
        Self { retry_backoff: Some(factor.max(1.0)), ..self }
    }

    /// Sets how often a batch is tried again before it is dropped. The default is once.
    pub fn with_retry_count(self, retries: u32) -> Self {
        Self { retry_count: Some(retries), ..self }
    }

    /// Passes only the sources whose names `filter` accepts.
    pub fn with_source_filter(self, filter: Filter) -> Self {
        Self { source_filter: Some(filter), ..self }
    }

    /// Passes only the records whose names and tags `filter` accepts.
    pub fn with_record_filter(mut self, filter: Filter) -> Self {
        self.filters.record = Some(filter);
        self
    }

    /// Passes only the metrics whose names `filter` accepts.
    pub fn with_metric_filter(mut self, filter: Filter) -> Self {
        self.filters.metric = Some(filter);
        self
    }

    /// The options that the system applies for any sink.
    pub(crate) fn from_config(config: &SinkConfig) -> Result<Self, ConfigError> {
        let scope = config.scope();
        let above_one =
            |text: &str| text.parse().ok().filter(|factor: &f64| *factor > 1.0 && factor.is_finite());
        Ok(Self {
            period: scope.seconds("period")?,
            tick: Some(scope.tick()?),
            context: scope.get("context").map(str::to_owned),
            queue_capacity: scope.parse("queue.capacity", "a whole number above 0")?,
            retry_delay: scope.seconds("retry.delay")?,
            retry_backoff: scope.read("retry.backoff", "a factor above 1", above_one)?,
            retry_count: scope.parse("retry.count", "a whole number, 0 or more")?,
            source_filter: scope.filter("source")?,
            filters: scope.record_filters()?,
            filter_lines: scope.filter_lines(),
            first_batch_is_baseline: config.get_bool("first_batch_is_baseline")?.unwrap_or(false),
        })
    }

    /// These, with `other` for whatever is not set.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            period: self.period.or(other.period),
            tick: self.tick.or(other.tick),
            context: self.context.or(other.context),
            queue_capacity: self.queue_capacity.or(other.queue_capacity),
            retry_delay: self.retry_delay.or(other.retry_delay),
            retry_backoff: self.retry_backoff.or(other.retry_backoff),
            retry_count: self.retry_count.or(other.retry_count),
            source_filter: self.source_filter.or(other.source_filter),
            filters: self.filters.or(other.filters),
            filter_lines: self.filter_lines + &other.filter_lines,
            first_batch_is_baseline: self.first_batch_is_baseline || other.first_batch_is_baseline,
        }
    }

    pub(crate) fn period(&self) -> Duration {
        self.period.unwrap_or(DEFAULT_PERIOD)
    }

    pub(crate) fn tick(&self) -> Duration {
        self.tick.unwrap_or(self.period())
    }

    pub(super) fn capacity(&self) -> usize {
        self.queue_capacity.map_or(1, NonZeroUsize::get)
    }

    /// The longest wait before each retry.
    pub(super) fn retry_delays(&self) -> impl Iterator<Item = Duration> {
        let factor = self.retry_backoff.unwrap_or(2.0);
        let grow = move |delay: &Duration| {
            Some(Duration::try_from_secs_f64(delay.as_secs_f64() * factor).unwrap_or(*delay))
        };
        let first = self.retry_delay.unwrap_or(Duration::from_secs(10));
        std::iter::successors(Some(first), grow).take(self.retry_count.unwrap_or(1) as usize)
    }
}

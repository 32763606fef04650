//! The traits of each version of the facade. They read alike, but are different types.

use std::sync::Arc;

use super::Recorder;
use crate::error::Error;

type Installer = fn(Arc<Recorder>) -> Result<(), Error>;

pub(super) const INSTALLERS: &[Installer] = &[
    #[cfg(feature = "metrics-0_24")]
    v0_24::install,
    #[cfg(feature = "metrics-0_25")]
    v0_25::install,
];

#[derive(Default)]
pub(super) struct Indexes {
    #[cfg(feature = "metrics-0_24")]
    v0_24: v0_24::Indexes,
    #[cfg(feature = "metrics-0_25")]
    v0_25: v0_25::Indexes,
}

/// A recorder's two methods for one kind of metric.
macro_rules! kind {
    ($version:ident, $table:ident, $describe:ident, $register:ident, $handle:ty, $make:expr) => {
        fn $describe(&self, name: KeyName, unit: Option<facade::Unit>, description: SharedString) {
            self.$table.describe(name.as_str(), &description, unit.and_then(unit_of));
        }

        fn $register(&self, key: &Key, _: &Metadata<'_>) -> $handle {
            let index = &self.indexes.$version.$table;
            index.get(key.get_hash(), key).unwrap_or_else(|| {
                let labels = key.labels().map(|label| (label.key(), label.value()));
                match self.$table.series(key.name(), labels, &self.room, || $make(self, key.name())) {
                    Found::Own(metric) => {
                        let handle = <$handle>::from_arc(metric);
                        index.insert(key.get_hash(), key.to_retained(), handle.clone());
                        handle
                    }
                    Found::Shared(metric) => <$handle>::from_arc(metric),
                    Found::Refused => <$handle>::noop(),
                }
            })
        }
    };
}

macro_rules! version {
    ($version:ident, $facade:ident, $number:literal) => {
        mod $version {
            use std::sync::Arc;
            use std::sync::atomic::Ordering::Relaxed;

            use $facade::{self as facade, Key, KeyName, Metadata, SharedString};

            use crate::bridge::facade::table::Found;
            use crate::bridge::facade::table::Index;
            use crate::bridge::facade::{Counter, Gauge, Histogram, Recorder};
            use crate::error::Error;
            use crate::record::Unit;

            #[derive(Default)]
            pub(super) struct Indexes {
                counters: Index<Key, facade::Counter>,
                gauges: Index<Key, facade::Gauge>,
                histograms: Index<Key, facade::Histogram>,
            }

            pub(super) fn install(recorder: Arc<Recorder>) -> Result<(), Error> {
                facade::set_global_recorder(recorder).map_err(|_| Error::RecorderInstalled($number))
            }

            impl facade::Recorder for Recorder {
                kind!($version, counters, describe_counter, register_counter, facade::Counter, |_, _| {
                    Counter::default()
                });
                kind!(
                    $version,
                    gauges,
                    describe_gauge,
                    register_gauge,
                    facade::Gauge,
                    |_, _| Gauge::default()
                );
                kind!(
                    $version,
                    histograms,
                    describe_histogram,
                    register_histogram,
                    facade::Histogram,
                    Self::new_histogram
                );
            }

            impl facade::CounterFn for Counter {
                fn increment(&self, amount: u64) {
                    self.0.fetch_add(amount, Relaxed);
                }

                fn absolute(&self, total: u64) {
                    self.0.fetch_max(total, Relaxed);
                }
            }

            impl facade::GaugeFn for Gauge {
                fn increment(&self, amount: f64) {
                    self.0.incr_by(amount);
                }

                fn decrement(&self, amount: f64) {
                    self.0.decr_by(amount);
                }

                fn set(&self, value: f64) {
                    self.0.set(value);
                }
            }

            impl facade::HistogramFn for Histogram {
                fn record(&self, sample: f64) {
                    self.0.add(sample);
                }

                fn record_many(&self, sample: f64, times: usize) {
                    self.0.add_many(sample, times as u64);
                }
            }

            /// Counts and rates have none.
            fn unit_of(unit: facade::Unit) -> Option<Unit> {
                Some(match unit {
                    facade::Unit::Seconds => Unit::Seconds,
                    facade::Unit::Milliseconds => Unit::Milliseconds,
                    facade::Unit::Microseconds => Unit::Microseconds,
                    facade::Unit::Nanoseconds => Unit::Nanoseconds,
                    facade::Unit::Bytes => Unit::Bytes,
                    facade::Unit::Kibibytes => Unit::Kibibytes,
                    facade::Unit::Mebibytes => Unit::Mebibytes,
                    facade::Unit::Gibibytes => Unit::Gibibytes,
                    facade::Unit::Tebibytes => Unit::Tebibytes,
                    facade::Unit::Percent => Unit::Percent,
                    _ => return None,
                })
            }
        }
    };
}

#[cfg(feature = "metrics-0_24")]
version!(v0_24, metrics_0_24, "0.24");
#[cfg(feature = "metrics-0_25")]
version!(v0_25, metrics_0_25, "0.25");

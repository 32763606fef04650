//! Starts and stops a system, and keeps its list of sinks.

use std::sync::Arc;
use std::time::Duration;

use super::MetricsSystem;
use super::run::Run;
use crate::clock::Deadline;
use crate::config::{ConfigError, DEFAULT_PERIOD, MetricsConfig, SinkConfig, SourceFilters};
use crate::error::Error;
use crate::sink::{self, MetricsSink, NamedSink, SinkOptions, Worker};

#[derive(Default)]
pub(super) struct Lifecycle {
    pub(super) run: Option<Arc<Run>>,
    sinks: Vec<(Arc<NamedSink>, SinkOrigin)>,
}

#[derive(Clone)]
enum SinkOrigin {
    Code(Box<SinkOptions>),
    /// Kept over a stop, so that a restart with the same options keeps the sink and what it knows.
    Configured(SinkConfig),
}

/// Running.
impl MetricsSystem {
    /// Starts the timer, the sinks that `config` names for this system's prefix, and those added in code.
    ///
    /// Returns what is wrong with `config`, which is also logged. A sink or filter with a fault is left out, and the
    /// rest runs. To apply another configuration, [`stop`](Self::stop) and start again.
    ///
    /// ```no_run
    /// use metrics2::{MetricsSystem, config::MetricsConfig};
    ///
    /// let system = MetricsSystem::new("NameNode");
    /// let config = MetricsConfig::find(system.prefix())?;
    /// for problem in system.start(&config)? {
    ///     eprintln!("{problem}");
    /// }
    /// system.shutdown(std::time::Duration::from_secs(5));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the system is running already, or its timer's thread cannot be started. Nothing has changed then.
    pub fn start(&self, config: &MetricsConfig) -> Result<Vec<ConfigError>, Error> {
        // Making a sink may create a file. No lock is held over that, so this is checked again below.
        if self.0.run().is_some() {
            return Err(Error::AlreadyRunning);
        }
        let mut problems = Vec::new();
        let configured = self.configured_sinks(config, &mut problems);
        let unbuilt = problems.len();
        let idle_tick = config.period(self.prefix()).unwrap_or_else(|problem| {
            problems.push(problem);
            DEFAULT_PERIOD
        });
        let run = Arc::new(Run::new(
            config.clone(),
            SourceFilters::new(config, self.prefix(), &mut problems),
            idle_tick,
        ));

        let mut lifecycle = self.0.lifecycle.lock();
        if lifecycle.run.is_some() {
            return Err(Error::AlreadyRunning);
        }
        let (own, system) = (Arc::clone(&run), Arc::downgrade(&self.0));
        std::thread::Builder::new()
            .name("metrics2-timer".to_owned())
            .spawn(move || own.keep_time(&system))
            .map_err(Error::Thread)?;
        let mut former = std::mem::replace(&mut lifecycle.sinks, configured);
        lifecycle.sinks.extend(former.extract_if(.., |(_, origin)| matches!(origin, SinkOrigin::Code(_))));
        for (named_sink, origin) in &lifecycle.sinks {
            let config = config.sink(self.prefix(), &named_sink.name);
            if let Some(options) = origin.options(&config, &mut problems)
                && let Err(error) = spawn_worker(&run, named_sink, options)
            {
                problems.push(config.invalid("class", error.to_string()));
            }
        }
        self.0.stats.num_all_sinks.set((lifecycle.sinks.len() + unbuilt) as i32);
        lifecycle.run = Some(Arc::clone(&run));
        drop(lifecycle);
        self.count_sinks(&run);

        // Several sinks may share one bad key.
        problems.sort_by_cached_key(|problem| (problem.line(), problem.to_string()));
        problems.dedup_by_key(|problem| problem.to_string());
        for problem in &problems {
            log::error!("{problem}");
        }
        Ok(problems)
    }

    /// Adds a sink, before or after the start. It stays through restarts.
    ///
    /// It takes the place of a sink that the configuration has under this name, from the next start.
    ///
    /// # Errors
    ///
    /// If another sink has the name, whatever its letter case, or if the sink's thread cannot be started.
    pub fn add_sink(
        &self,
        name: &str,
        sink: impl MetricsSink + 'static,
        options: SinkOptions,
    ) -> Result<(), Error> {
        let named_sink = NamedSink::new(name, Box::new(sink), &self.0.stats.dropped_pub_all);
        let origin = SinkOrigin::Code(Box::new(options));
        let mut lifecycle = self.0.lifecycle.lock();
        let is_live = |origin: &SinkOrigin| lifecycle.run.is_some() || matches!(origin, SinkOrigin::Code(_));
        if lifecycle
            .sinks
            .iter()
            .any(|(other, origin)| other.name.eq_ignore_ascii_case(name) && is_live(origin))
        {
            return Err(Error::DuplicateSink(name.to_owned()));
        }
        let (run, mut problems) = (lifecycle.run.clone(), Vec::new());
        if let Some(run) = &run
            && let Some(options) = origin.options(&run.config.sink(self.prefix(), name), &mut problems)
        {
            spawn_worker(run, &named_sink, options).map_err(Error::Thread)?;
        }
        lifecycle.sinks.push((named_sink, origin));
        drop(lifecycle);
        self.0.stats.num_all_sinks.incr();
        if let Some(run) = run {
            self.count_sinks(&run);
        }
        for problem in &problems {
            log::error!("{problem}");
        }
        Ok(())
    }

    /// Removes a sink and frees its name. It still gets what is in its queue. False if there is none.
    pub fn remove_sink(&self, name: &str) -> bool {
        let mut lifecycle = self.0.lifecycle.lock();
        let removed: Vec<(Arc<NamedSink>, SinkOrigin)> = lifecycle
            .sinks
            .extract_if(.., |(named_sink, _)| named_sink.name.eq_ignore_ascii_case(name))
            .collect();
        let run = lifecycle.run.clone();
        drop(lifecycle);
        if let Some(run) = run {
            for (named_sink, _) in &removed {
                drop(run.retire(named_sink));
            }
            self.count_sinks(&run);
        }
        self.0.stats.num_all_sinks.decr_by(removed.len() as i32);
        !removed.is_empty()
    }

    /// Waits until every sink has delivered or given up the batches in its queue. False if one has not within `timeout`.
    pub fn flush(&self, timeout: Duration) -> bool {
        let deadline = Deadline::after(timeout);
        self.0.run().is_none_or(|run| run.all_workers().iter().all(|worker| worker.drain(deadline)))
    }

    /// Publishes a last time, lets the sinks finish and ends the system's threads. Sources and sinks stay registered.
    ///
    /// It returns within `timeout`: false if a source or sink was still busy then, and its thread is left behind.
    pub fn stop(&self, timeout: Duration) -> bool {
        let deadline = Deadline::after(timeout);
        let run = self.0.lifecycle.lock().run.take();
        run.is_none_or(|run| run.stop(deadline))
    }

    /// [Stops](Self::stop), and forgets every source and sink.
    pub fn shutdown(&self, timeout: Duration) -> bool {
        let in_time = self.stop(timeout);
        // Bound to names, so that users' values are dropped after each lock is released.
        let _sources = self.0.sources.lock().take_all();
        *self.0.twins.lock() = Default::default();
        let _sinks = std::mem::take(&mut self.0.lifecycle.lock().sinks);
        let _shown: Vec<Arc<NamedSink>> = std::mem::take(&mut self.0.stats.sinks.0.lock());
        in_time
    }

    /// The sinks that `config` has a class for. No lock is held while they are made.
    fn configured_sinks(
        &self,
        config: &MetricsConfig,
        problems: &mut Vec<ConfigError>,
    ) -> Vec<(Arc<NamedSink>, SinkOrigin)> {
        let former = self.0.lifecycle.lock().sinks.clone();
        let mut sinks = Vec::new();
        let named: Vec<SinkConfig> = config.sinks(self.prefix()).collect();
        // A key for every sink at once does not say that there is one.
        let is_for_a_sink =
            |key: &str| key.to_lowercase().contains(".sink") && !key.to_lowercase().contains(".sink.*.");
        if named.is_empty() && config.keys().any(is_for_a_sink) {
            log::warn!(
                "the configuration starts no sink: no key starts with `{}.sink.`",
                self.prefix().to_lowercase()
            );
        }
        for config in named {
            // A sink added in code comes after a configured one of its name.
            let named_sink = match (
                former.iter().rfind(|(it, _)| it.name.eq_ignore_ascii_case(config.name())),
                config.get("class"),
            ) {
                (Some((_, SinkOrigin::Code(_))), _) => continue,
                (_, None) => {
                    log::warn!(
                        "{}",
                        config.invalid("class", "not set, so these options wait for a sink added in code")
                    );
                    continue;
                }
                (Some((named_sink, SinkOrigin::Configured(old))), _) if old.has_same_values(&config) => {
                    Ok(Arc::clone(named_sink))
                }
                (_, Some(class)) => sink::build(class, &config)
                    .map(|sink| NamedSink::new(config.name(), sink, &self.0.stats.dropped_pub_all)),
            };
            match named_sink {
                Ok(named_sink) => sinks.push((named_sink, SinkOrigin::Configured(config))),
                Err(problem) => problems.push(problem),
            }
        }
        sinks
    }

    fn count_sinks(&self, run: &Run) {
        let _shown_before = run.change_workers(|workers| {
            self.0.stats.num_active_sinks.set(workers.len() as i32);
            let named_sinks: Vec<Arc<NamedSink>> =
                workers.iter().map(|worker| Arc::clone(&worker.named_sink)).collect();
            std::mem::replace(&mut *self.0.stats.sinks.0.lock(), named_sinks)
        });
    }
}

impl SinkOrigin {
    /// With a fault in `config`, a sink from code runs on its own options, and a configured one does not run.
    fn options(&self, config: &SinkConfig, problems: &mut Vec<ConfigError>) -> Option<SinkOptions> {
        let configured = SinkOptions::from_config(config).map_err(|problem| problems.push(problem)).ok();
        match self {
            Self::Code(own) => Some(own.clone().or(configured.unwrap_or_default())),
            Self::Configured(_) => configured,
        }
    }
}

fn spawn_worker(run: &Run, named_sink: &Arc<NamedSink>, options: SinkOptions) -> std::io::Result<()> {
    let worker = Worker::spawn(Arc::clone(named_sink), options, run.filters.sampled.clone())?;
    run.change_workers(|workers| workers.push(worker));
    Ok(())
}

/// A system that is dropped while it runs makes no last publish. Its threads finish what is queued, and end.
impl Drop for Lifecycle {
    fn drop(&mut self) {
        if let Some(run) = &self.run {
            run.begin_stop();
        }
    }
}

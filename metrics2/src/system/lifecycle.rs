//! Starts and stops a system, and keeps its list of sinks.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;

use super::run::Run;
use super::{MetricsSystem, SystemCore};
use crate::clock::Deadline;
use crate::config::{ConfigError, DEFAULT_PERIOD, MetricsConfig, Problems, SinkConfig, SourceFilters};
use crate::error::Error;
use crate::sink::{self, MetricsSink, NamedSink, SinkMemory, SinkOptions, Worker};

/// How long a drop, or a start after a publish, waits for the sinks.
const LAST_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Lifecycle {
    pub(super) run: Option<Arc<Run>>,
    sinks: Vec<(Arc<NamedSink>, SinkOrigin)>,
    /// Whether a sink has been added since the last stop, and so waits for a last batch.
    has_new_sink: bool,
    memory_of: Option<MemoryOf>,
}

type MemoryOf = Arc<dyn Fn(&SinkConfig) -> Box<dyn SinkMemory> + Send + Sync>;

impl Lifecycle {
    /// Whether a stop would publish to a sink.
    pub(super) fn owes_a_batch(&self) -> bool {
        !self.sinks.is_empty() && (self.run.is_some() || self.has_new_sink)
    }

    fn is_started(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.is_started())
    }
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
    /// # #[cfg(feature = "config-files")] {
    /// use metrics2::{MetricsSystem, config::MetricsConfig};
    ///
    /// let system = MetricsSystem::new("NameNode");
    /// let config = MetricsConfig::find(system.prefix())?;
    /// for problem in system.start(&config)? {
    ///     eprintln!("{problem}");
    /// }
    /// if !system.shutdown(std::time::Duration::from_secs(5)) {
    ///     eprintln!("some metrics were not delivered");
    /// }
    /// # }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the system is running already, or its timer's thread cannot be started. Nothing has changed then.
    pub fn start(&self, config: &MetricsConfig) -> Result<Problems, Error> {
        // Making a sink may create a file. No lock is held over that, so this is checked again below.
        if self.0.lifecycle.lock().is_started() {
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
            Some(idle_tick),
        ));

        let mut lifecycle = self.0.lifecycle.lock();
        while let Some(unstarted) = lifecycle.run.take_if(|run| !run.is_started()) {
            MutexGuard::unlocked(&mut lifecycle, || unstarted.give_way(Deadline::after(LAST_WAIT)));
        }
        if lifecycle.run.is_some() {
            return Err(Error::AlreadyRunning);
        }
        self.0.spawn_timer(&run).map_err(Error::Thread)?;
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
        if run.workers().len() < lifecycle.sinks.len() + unbuilt {
            run.note_missing_sink();
        }
        lifecycle.run = Some(Arc::clone(&run));
        drop(lifecycle);
        self.0.count_sinks(&run);

        // Several sinks may share one bad key.
        problems.sort_by_cached_key(|problem| (problem.line(), problem.to_string()));
        problems.dedup_by_key(|problem| problem.to_string());
        for problem in &problems {
            log::error!("{problem}");
        }
        // Reading the file has logged these.
        problems.extend(config.commented_filters(self.prefix()));
        Ok(Problems(problems))
    }

    /// The configuration that the system runs on, as the text of a properties file. It is empty while it is not started.
    pub fn current_config(&self) -> String {
        self.0.run().map(|run| run.config.to_string()).unwrap_or_default()
    }

    /// Adds a sink, before or after the start. It stays through restarts. Without a start it gets a batch at each
    /// [`publish_now`](Self::publish_now), and a last one when the system is stopped or dropped.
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
        let is_live = |origin: &SinkOrigin| lifecycle.is_started() || matches!(origin, SinkOrigin::Code(_));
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
        lifecycle.has_new_sink = true;
        drop(lifecycle);
        self.0.stats.num_all_sinks.incr();
        if let Some(run) = run {
            self.0.count_sinks(&run);
        }
        for problem in &problems {
            log::error!("{problem}");
        }
        Ok(())
    }

    /// Gives a [`SinkMemory`] to each sink that a later [start](Self::start) makes from its configuration. One that
    /// finds something there ignores `first_batch_is_baseline`.
    pub fn set_sink_memory(
        &self,
        memory_of: impl Fn(&SinkConfig) -> Box<dyn SinkMemory> + Send + Sync + 'static,
    ) {
        // Bound to a name, so that it is dropped after the lock is released.
        let _former = self.0.lifecycle.lock().memory_of.replace(Arc::new(memory_of));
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
            self.0.count_sinks(&run);
        }
        self.0.stats.num_all_sinks.decr_by(removed.len() as i32);
        !removed.is_empty()
    }

    /// Waits for the sinks to empty their queues, and says whether the records were delivered.
    ///
    /// False if a sink is still busy after `timeout`, could not be started, has lost its latest batch, or has lost any
    /// since the last flush or stop. The log has the cause.
    #[must_use = "false means that records were not delivered"]
    pub fn flush(&self, timeout: Duration) -> bool {
        self.0.run().is_none_or(|run| run.flush(Deadline::after(timeout)))
    }

    /// Publishes a last time, lets the sinks finish and ends the system's threads. Sources and sinks stay registered.
    ///
    /// It returns within `timeout`, and says what [`flush`](Self::flush) would. It is also false if a source was still
    /// busy then. The thread of a busy source or sink is left behind.
    #[must_use = "false means that records were not delivered"]
    pub fn stop(&self, timeout: Duration) -> bool {
        self.0.stop(timeout)
    }

    /// [Stops](Self::stop), and forgets every source and sink.
    #[must_use = "false means that records were not delivered"]
    pub fn shutdown(&self, timeout: Duration) -> bool {
        let is_delivered = self.stop(timeout);
        // Bound to names, so that users' values are dropped after each lock is released.
        let _sources = self.0.sources.lock().take_all();
        *self.0.twins.lock() = Default::default();
        let _sinks = std::mem::take(&mut self.0.lifecycle.lock().sinks);
        let _shown: Vec<Arc<NamedSink>> = std::mem::take(&mut self.0.stats.sinks.0.lock());
        is_delivered
    }

    /// The sinks that `config` has a class for. No lock is held while they are made.
    fn configured_sinks(
        &self,
        config: &MetricsConfig,
        problems: &mut Vec<ConfigError>,
    ) -> Vec<(Arc<NamedSink>, SinkOrigin)> {
        let former = self.0.lifecycle.lock().sinks.clone();
        let memory_of = self.0.lifecycle.lock().memory_of.clone();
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
                (_, Some(class)) => sink::build(class, &config).map(|sink| {
                    let named_sink = NamedSink::new(config.name(), sink, &self.0.stats.dropped_pub_all);
                    if let Some(memory_of) = &memory_of {
                        named_sink.resume(memory_of(&config));
                    }
                    named_sink
                }),
            };
            match named_sink {
                Ok(named_sink) => sinks.push((named_sink, SinkOrigin::Configured(config))),
                Err(problem) => problems.push(problem),
            }
        }
        sinks
    }
}

impl SystemCore {
    /// The run. If there is none and sinks have been added in code, it begins one for them that has no ticks.
    pub(super) fn run_for_publish(self: &Arc<Self>) -> Option<Arc<Run>> {
        let mut lifecycle = self.lifecycle.lock();
        let own_options = |(named_sink, origin): &(Arc<NamedSink>, SinkOrigin)| match origin {
            SinkOrigin::Code(options) => Some((Arc::clone(named_sink), SinkOptions::clone(options))),
            SinkOrigin::Configured(_) => None,
        };
        let sinks: Vec<_> = lifecycle.sinks.iter().filter_map(own_options).collect();
        if lifecycle.run.is_some() || sinks.is_empty() {
            return lifecycle.run.clone();
        }
        let run = Arc::new(Run::new(MetricsConfig::new(), SourceFilters::default(), None));
        let spawn = |(named_sink, options)| spawn_worker(&run, &named_sink, options);
        if let Err(error) = self.spawn_timer(&run).and_then(|()| sinks.into_iter().try_for_each(spawn)) {
            log::error!("a sink gets no records, since a thread cannot be started: {error}");
            run.note_missing_sink();
        }
        lifecycle.run = Some(Arc::clone(&run));
        drop(lifecycle);
        self.count_sinks(&run);
        Some(run)
    }

    fn spawn_timer(self: &Arc<Self>, run: &Arc<Run>) -> std::io::Result<()> {
        let (run, system) = (Arc::clone(run), Arc::downgrade(self));
        std::thread::Builder::new()
            .name("metrics2-timer".to_owned())
            .spawn(move || run.keep_time(&system))
            .map(drop)
    }

    fn stop(self: &Arc<Self>, timeout: Duration) -> bool {
        let deadline = Deadline::after(timeout);
        if std::mem::take(&mut self.lifecycle.lock().has_new_sink) {
            self.run_for_publish();
        }
        let run = self.lifecycle.lock().run.take();
        run.is_none_or(|run| run.stop(deadline))
    }

    fn count_sinks(&self, run: &Run) {
        let _shown_before = run.change_workers(|workers| {
            self.stats.num_active_sinks.set(workers.len() as i32);
            let named_sinks: Vec<Arc<NamedSink>> =
                workers.iter().map(|worker| Arc::clone(&worker.named_sink)).collect();
            std::mem::replace(&mut *self.stats.sinks.0.lock(), named_sinks)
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

/// Shared by the clones of a system, and stops it when the last has gone. Its threads do not hold this.
pub(super) struct StopOnDrop(pub(super) Arc<SystemCore>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        // With no sink there is nothing to wait for.
        let wait = if self.0.lifecycle.lock().owes_a_batch() { LAST_WAIT } else { Duration::ZERO };
        if !self.0.stop(wait) && !wait.is_zero() {
            log::warn!(
                "the system `{}` was dropped, and not all of its records were delivered",
                self.0.prefix
            );
        }
    }
}

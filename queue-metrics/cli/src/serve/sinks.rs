//! Starts the sinks so that none takes the past for new, and keeps what each has been sent.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use anyhow::{Result, bail};
use metrics2::MetricsSystem;
use metrics2::config::{ConfigError, MetricsConfig, SinkConfig};
use metrics2::sink::SinkMemory;
use parking_lot::Mutex;

use crate::messages::report;
use crate::settings::Service;
use crate::state::Store;

/// A paced sink needs seconds for one batch of a large tree.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);

/// With it, a sink that sends the rises of counters, and has no memory of them, only notes those of its first batch.
const BASELINE_KEY: &str = "resourcemanager.sink.*.first_batch_is_baseline";

/// The options that are part of a series' name. Under new names, every total would look like a rise.
const NAMING_OPTIONS: [&str; 4] = ["class", "service.name", "host.name", "skip.hostname"];

pub(super) struct Sinks {
    system: MetricsSystem,
    config: MetricsConfig,
    /// `None` until they run. Then it is what was wrong with the configuration.
    problems: Option<Vec<String>>,
}

pub(super) fn read_config(service: &Service) -> Result<MetricsConfig> {
    Ok(service.metrics_config.as_ref().map(MetricsConfig::from_file).transpose()?.unwrap_or_default())
}

impl Sinks {
    pub(super) fn new(
        system: &MetricsSystem,
        config: MetricsConfig,
        store: Option<Arc<Mutex<Store>>>,
    ) -> Self {
        if let Some(store) = store {
            let host = gethostname::gethostname();
            system.set_sink_memory(move |sink: &SinkConfig| {
                let options = NAMING_OPTIONS.map(|option| sink.get(option).unwrap_or_default());
                let naming = format!("{}\n{}", host.display(), options.join("\n"));
                Box::new(Memory { store: Arc::clone(&store), sink: sink.name().to_owned(), naming })
            });
        }
        Self { system: system.clone(), config, problems: None }
    }

    /// For a feed that is all new.
    pub(super) fn start(&mut self) -> Result<()> {
        self.start_with(&self.config.clone())
    }

    /// Starts them on the figures so far, which an earlier process has most likely sent, unless they run already.
    pub(super) fn start_from_baseline(&mut self) -> Result<()> {
        if self.problems.is_none() {
            let mut config = self.config.clone();
            if config.get(BASELINE_KEY).is_none() {
                config.set(BASELINE_KEY, ["true"]);
            }
            self.start_with(&config)?;
            self.system.publish_now();
        }
        Ok(())
    }

    fn start_with(&mut self, config: &MetricsConfig) -> Result<()> {
        // The logger has shown each of them.
        let problems = self.system.start(config)?;
        self.problems = Some(problems.iter().map(without_line).collect());
        Ok(())
    }

    /// The old sinks get a last batch, and the new ones go on from there. If the new configuration has a fault that the
    /// old one did not have, the old one is started again. Otherwise that is returned.
    pub(super) fn reconfigure(&mut self, config: MetricsConfig) -> Result<MetricsConfig> {
        let is_same = config.to_string() == self.config.to_string();
        let former = std::mem::replace(&mut self.config, config);
        let Some(known) = self.problems.take_if(|problems| !is_same || !problems.is_empty()) else {
            return Ok(former);
        };
        self.stop();
        self.start_from_baseline()?;
        if let Some(new) = self.problems.iter().flatten().find(|problem| !known.contains(problem)).cloned() {
            self.stop();
            (self.config, self.problems) = (former, None);
            self.start_from_baseline()?;
            bail!(new);
        }
        Ok(former)
    }

    pub(super) fn stop(&self) {
        if !self.system.stop(STOP_TIMEOUT) {
            report("a sink has not received all of the metrics");
        }
    }
}

/// An old fault is the same one on another line.
fn without_line(problem: &ConfigError) -> String {
    let text = problem.to_string();
    problem.line().map_or(text.clone(), |line| text.replacen(&format!(":{line}:"), ":", 1))
}

struct Memory {
    store: Arc<Mutex<Store>>,
    sink: String,
    naming: String,
}

impl SinkMemory for Memory {
    /// The others tell of this process.
    fn keeps(&self, context: &str) -> bool {
        context == "yarn"
    }

    fn load(&mut self) -> Option<String> {
        let warn =
            |error| report(format_args!("warning: the sink `{}` starts from a baseline: {error}", self.sink));
        let (naming, sent) = self.store.lock().sent_to(&self.sink).map_err(warn).ok()??;
        (naming == self.naming).then_some(sent)
    }

    fn store(&mut self, text: &str) -> io::Result<()> {
        self.store.lock().set_sent_to(&self.sink, &self.naming, text).map_err(io::Error::other)
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Memory").field("sink", &self.sink).finish_non_exhaustive()
    }
}

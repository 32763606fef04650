//! The arguments and the files of `--conf`, resolved once. `replay` and `serve` see nothing else of them.

mod conf;
mod queue_files;
mod usage;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use metrics2::MetricsSystem;
use queue_metrics::events::{Replay, TimeUnit};
use queue_metrics::{Error, QueueTree, QueueTreeBuilder, Scheduler, UsageQuery};

use crate::args::{self, Command, LogArgs, OutputArgs, ServiceArgs};
pub(crate) use crate::args::{By, Format};

/// The service in `/jmx`, and the prefix in `hadoop-metrics2.properties`.
pub(crate) const SERVICE: &str = "ResourceManager";

pub(crate) struct Settings {
    pub(crate) log: Log,
    pub(crate) task: Task,
    /// Whether to look for a figure below zero after every line.
    pub(crate) checks: bool,
    /// What `--by` names.
    pub(crate) usage_keys: Vec<By>,
    usage: UsageQuery,
    tree: QueueTreeBuilder,
    time_unit: Option<TimeUnit>,
    ignores_unknown_fields: bool,
}

pub(crate) enum Log {
    /// A made-up morning on a small cluster.
    Demo,
    /// Oldest first. With `follows`, the last is read as it grows.
    Files { paths: Vec<PathBuf>, follows: bool },
}

pub(crate) enum Task {
    Print(Format),
    Serve(Service),
}

pub(crate) struct Service {
    pub(crate) address: SocketAddr,
    pub(crate) metrics_config: Option<PathBuf>,
    pub(crate) jmx_exporter: Option<PathBuf>,
    pub(crate) has_yunikorn_legacy_names: bool,
}

impl Settings {
    pub(crate) fn resolve(command: Command) -> anyhow::Result<Self> {
        match command {
            Command::Demo { output, listen } => {
                let service = listen.map(|address| Service::of(address, ServiceArgs::default()));
                Ok(Self::demo(service.map_or(Task::Print(output.format), Task::Serve), output))
            }
            Command::Replay { log, output, usage: asked } => {
                let usage = usage::query(&asked, output.format);
                let settings = Self::of_log(log, false, Task::Print(output.format), output.check)?;
                Ok(Self { usage, usage_keys: asked.by, ..settings })
            }
            Command::Serve { log, follow, listen, service } => {
                if follow && log.files.last().is_some_and(|last| is_packed(last)) {
                    args::refuse(
                        "--follow cannot follow a packed file; name the file that is being written last",
                    );
                }
                let checks = service.check;
                Self::of_log(log, follow, Task::Serve(Service::of(listen, service)), checks)
            }
        }
    }

    fn demo(task: Task, output: OutputArgs) -> Self {
        let tree = QueueTree::builder().scheduler(Scheduler::Capacity).user_metrics(true);
        Self {
            log: Log::Demo,
            task,
            checks: output.check,
            tree: tree.resource_types(["yarn.io/gpu"]),
            usage_keys: Vec::new(),
            usage: UsageQuery::default(),
            time_unit: None,
            ignores_unknown_fields: false,
        }
    }

    fn of_log(log: LogArgs, follows: bool, task: Task, checks: bool) -> anyhow::Result<Self> {
        let mut tree = if log.conf.is_empty() {
            QueueTree::builder().user_metrics(true)
        } else {
            conf::load(&log.conf)?
        };
        // A report of usage has every user. Only `--max-users` can still merge them.
        let is_usage = matches!(task, Task::Print(format) if format.is_usage());
        if is_usage {
            tree = tree.max_users(usize::MAX);
        }
        if let Some(max_users) = log.max_users {
            tree = tree.max_users(max_users);
        }
        if let Some(idle) = log.user_expiry.filter(|_| !is_usage) {
            tree = tree.user_expiry(idle);
        }
        let is_lean = log.lean || (log.conf.is_empty() && !log.all_series);
        Ok(Self {
            log: Log::Files { paths: log.files, follows },
            task,
            checks,
            tree: tree.lean(is_lean),
            usage_keys: Vec::new(),
            usage: UsageQuery::default(),
            time_unit: log.time_unit.map(TimeUnit::from),
            ignores_unknown_fields: log.ignore_unknown_fields,
        })
    }

    pub(crate) fn register(&self, system: &MetricsSystem) -> Result<Replay, Error> {
        let replay = Replay::new(self.tree.clone(), system)?.with_usage(self.usage.clone());
        let replay = self.time_unit.into_iter().fold(replay, Replay::with_time_unit);
        Ok(if self.ignores_unknown_fields { replay.ignoring_unknown_fields() } else { replay })
    }
}

impl Service {
    fn of(address: SocketAddr, args: ServiceArgs) -> Self {
        let ServiceArgs { metrics_config, jmx_exporter, yunikorn_legacy, check: _ } = args;
        Self { address, metrics_config, jmx_exporter, has_yunikorn_legacy_names: yunikorn_legacy }
    }
}

pub(crate) fn is_packed(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"))
}

//! The arguments and the files of `--conf`, resolved once. `replay` and `serve` see nothing else of them.

mod conf;
mod queue_files;
mod rules;
mod usage;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail, ensure};
use metrics2::MetricsSystem;
use queue_metrics::events::{Replay, TimeUnit};
use queue_metrics::{QueueDefinitions, QueueTree, QueueTreeBuilder, Scheduler, UsageQuery};

pub(crate) use self::rules::Rules;
pub(crate) use self::usage::QUARTER;
use crate::args::{self, LogArgs, OutputArgs, ServiceArgs, Work};
pub(crate) use crate::args::{By, Format};
use crate::messages::report;

/// The service in `/jmx`, and the prefix in `hadoop-metrics2.properties`.
pub(crate) const SERVICE: &str = "ResourceManager";

/// A year, and the month in which it is looked back on.
const KEEP_APPS: Duration = Duration::from_secs(400 * 24 * 3600);

pub(crate) struct Settings {
    pub(crate) log: Log,
    pub(crate) task: Task,
    /// Whether to look for a figure below zero after every line.
    pub(crate) checks: bool,
    /// What `--by` names.
    pub(crate) usage_keys: Vec<By>,
    /// What `--from` says.
    pub(crate) usage_from: Option<SystemTime>,
    pub(crate) rules: Rules,
    usage: UsageQuery,
    conf: Vec<PathBuf>,
    /// `None` if the rules say all.
    tree: Option<QueueTreeBuilder>,
    /// `None` leaves it to whether there is a configuration.
    is_lean: Option<bool>,
}

pub(crate) enum Log {
    /// A made-up day on a small cluster.
    Demo,
    /// Oldest first. With `follows`, the last is read as it grows.
    Files {
        paths: Vec<PathBuf>,
        follows: bool,
    },
    Slurm(Slurm),
}

pub(crate) enum Slurm {
    Dumps(Vec<PathBuf>),
    Period { from: SystemTime, to: Option<SystemTime>, timeout: Duration },
    Live { period: Duration, timeout: Duration },
}

pub(crate) enum Task {
    Print(Format),
    /// From the state in this folder, in place of the log.
    PrintState(Format, PathBuf),
    Serve(Service),
}

pub(crate) struct Service {
    pub(crate) address: SocketAddr,
    pub(crate) state: StateChoice,
    pub(crate) keeps_apps_for: Duration,
    pub(crate) metrics_config: Option<PathBuf>,
    pub(crate) jmx_exporter: Option<PathBuf>,
    pub(crate) has_yunikorn_legacy_names: bool,
}

pub(crate) enum StateChoice {
    /// A feed that outlasts the command has a folder of its own.
    ByFeed,
    Folder(PathBuf),
    Off,
}

impl Settings {
    pub(crate) fn resolve(work: Work) -> Result<Self> {
        match work {
            Work::Demo { output, listen } => {
                let service = listen.map(|address| Service::of(address, ServiceArgs::default()));
                Ok(Self::demo(service.map_or(Task::Print(output.format), Task::Serve), output))
            }
            Work::Replay { log, state, output, usage: asked } => {
                if asked.from.or(asked.to).is_some()
                    || asked.by.iter().any(|by| matches!(by, By::Day | By::Month))
                {
                    check_zone()?;
                }
                let asks_slurm = log.slurm && log.files.is_empty();
                let usage = usage::query(&asked, output.format, asks_slurm);
                let source = if asks_slurm {
                    let from = asked.from.unwrap_or_else(|| {
                        args::refuse("--slurm needs files of dumps, or --from to ask Slurm")
                    });
                    Log::Slurm(Slurm::Period {
                        from: usage::time(from),
                        to: asked.to.map(usage::time),
                        timeout: log.slurm_timeout,
                    })
                } else {
                    Log::of_files(&log, false)
                };
                let task = match state {
                    Some(folder) => {
                        usage::check_against_state(&asked);
                        Task::PrintState(output.format, folder)
                    }
                    None => Task::Print(output.format),
                };
                let settings = Self::of_log(log, source, task, output.check)?;
                Ok(Self { usage, usage_from: asked.from.map(usage::time), usage_keys: asked.by, ..settings })
            }
            Work::Serve { log, follow, slurm_period, listen, service } => {
                if follow && log.files.last().is_some_and(|last| is_packed(last)) {
                    args::refuse(
                        "--follow cannot follow a packed file; name the file that is being written last",
                    );
                }
                let checks = service.check;
                let source = if log.slurm && log.files.is_empty() {
                    Log::Slurm(Slurm::Live { period: slurm_period, timeout: log.slurm_timeout })
                } else if log.slurm && service.state.is_some() {
                    args::refuse("dumps are read whole at each start, so they take no --state");
                } else {
                    Log::of_files(&log, follow)
                };
                Self::of_log(log, source, Task::Serve(Service::of(listen, service)), checks)
            }
        }
    }

    fn demo(task: Task, output: OutputArgs) -> Self {
        let tree = QueueTree::builder().scheduler(Scheduler::Capacity).user_metrics(true);
        Self {
            log: Log::Demo,
            task,
            checks: output.check,
            usage_keys: Vec::new(),
            usage_from: None,
            rules: Rules::default(),
            usage: UsageQuery::default(),
            conf: Vec::new(),
            tree: Some(tree.resource_types(["yarn.io/gpu"])),
            is_lean: Some(false),
        }
    }

    fn of_log(log: LogArgs, source: Log, task: Task, checks: bool) -> Result<Self> {
        if matches!(source, Log::Slurm(Slurm::Dumps(_))) {
            check_zone()?;
        }
        let (values, tree) = (!log.conf.is_empty()).then(|| conf::load(&log.conf)).transpose()?.unzip();
        Ok(Self {
            log: source,
            task,
            checks,
            usage_keys: Vec::new(),
            usage_from: None,
            rules: Rules {
                conf: values,
                max_users: log.max_users,
                user_expiry: log.user_expiry,
                time_unit: log.time_unit.map(TimeUnit::from),
                ignores_unknown_fields: log.ignore_unknown_fields,
            },
            usage: UsageQuery::default(),
            conf: log.conf,
            tree,
            is_lean: (log.lean || log.all_series).then_some(log.lean),
        })
    }

    /// Takes the rules of a stored state, but for what `--conf` says.
    pub(crate) fn adopt(&mut self, stored: &Rules) {
        self.rules = Rules { conf: self.rules.conf.take().or_else(|| stored.conf.clone()), ..stored.clone() };
    }

    pub(crate) fn register(&self, system: &MetricsSystem) -> Result<Replay> {
        let tree = self.tree.clone().map_or_else(|| self.rules.tree(), Ok)?;
        let tree = tree.lean(self.is_lean.unwrap_or(self.rules.conf.is_none()));
        Ok(self.rules.register(tree, system)?.with_usage(self.usage.clone()))
    }

    /// The queues that the files of `--conf` define now, for `tree`. It warns of changes that need a restart.
    pub(crate) fn definitions_now(&self, tree: &QueueTree) -> Result<Option<QueueDefinitions>> {
        let Some(before) = &self.rules.conf else { return Ok(None) };
        let (configuration, definitions) = conf::read(&self.conf)?;
        // The next start must not be the first to find a bad value.
        _ = QueueTree::builder().configure(&configuration)?;
        ensure!(
            definitions.is_some() || tree.definitions().is_none(),
            "the files of --conf no longer define any queue"
        );
        let now = Rules::values_in(&configuration)?;
        let keys = before.keys().chain(now.keys().filter(|&key| !before.contains_key(key)));
        for key in keys.filter(|&key| before.get(key) != now.get(key)) {
            report(format_args!("warning: {key} has changed, which takes effect at the next start"));
        }
        Ok(definitions)
    }
}

impl Log {
    fn of_files(args: &LogArgs, follows: bool) -> Self {
        let paths = if args.files.is_empty() { vec!["-".into()] } else { args.files.clone() };
        if args.slurm { Self::Slurm(Slurm::Dumps(paths)) } else { Self::Files { paths, follows } }
    }
}

impl Service {
    fn of(address: SocketAddr, args: ServiceArgs) -> Self {
        let ServiceArgs {
            state,
            no_state,
            keep_apps,
            metrics_config,
            jmx_exporter,
            yunikorn_legacy,
            check: _,
        } = args;
        let state =
            state.map_or(if no_state { StateChoice::Off } else { StateChoice::ByFeed }, StateChoice::Folder);
        Self {
            address,
            state,
            keeps_apps_for: keep_apps.unwrap_or(KEEP_APPS),
            metrics_config,
            jmx_exporter,
            has_yunikorn_legacy_names: yunikorn_legacy,
        }
    }
}

/// A zone that is misspelled would count as UTC, and move every midnight.
fn check_zone() -> Result<()> {
    let zone =
        std::env::var_os("TZ").filter(|zone| !zone.is_empty() && jiff::tz::TimeZone::try_system().is_err());
    zone.map_or(Ok(()), |zone| {
        bail!("TZ is `{}`, which is no time zone that this machine knows", zone.display())
    })
}

pub(crate) fn is_packed(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"))
}

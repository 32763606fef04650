//! The command line.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use queue_metrics::events::TimeUnit;

const AFTER_HELP: &str = r#"An event log has one JSON object a line:
  {"op":"set_node","node":"n1:8041","resource":{"memory-mb":65536,"vcores":16}}
  {"op":"set_app","app":"a1","queue":"root.batch","user":"alice","state":"running"}
  {"op":"set_container","container":"c1","app":"a1","resource":{"memory-mb":2048},"state":"running","node":"n1:8041"}

The exit status is 0 for success, 1 for bad input, 2 for bad usage, and 3 if replay --check finds a figure below zero."#;

/// A stored state has been read already.
const READING_ARGUMENTS: [&str; 7] =
    ["files", "slurm", "time_unit", "ignore_unknown_fields", "max_users", "user_expiry", "check"];

/// Turns a scheduler's event log, or Slurm's records, into YARN's queue metrics.
#[derive(Debug, Parser)]
#[command(name = "queue-metrics", version, after_help = AFTER_HELP)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    Work(Box<Work>),
    /// Print the script that completes this command's arguments in a shell
    Completions {
        /// The shell that is to read it
        #[arg(value_enum, ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print the manual page, for man
    Manual,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Work {
    /// Replay a small built-in log
    Demo {
        #[command(flatten)]
        output: OutputArgs,
        /// Serve the result at HOST:PORT, or at a PORT of 127.0.0.1, instead of printing it
        #[arg(long, value_name = "ADDR", value_parser = address, conflicts_with_all = ["format", "check"])]
        listen: Option<SocketAddr>,
    },
    /// Print the metrics at each snapshot of a log, and at its end
    #[command(after_help = AFTER_HELP)]
    Replay {
        #[command(flatten)]
        log: LogArgs,
        /// Read the state that serve keeps in this folder, in place of a log; serve may be running
        #[arg(long, value_name = "DIR", conflicts_with_all = READING_ARGUMENTS)]
        state: Option<PathBuf>,
        #[command(flatten)]
        output: OutputArgs,
        #[command(flatten)]
        usage: UsageArgs,
    },
    /// Apply events as they arrive, and serve the metrics until SIGINT or SIGTERM; SIGHUP reloads the configuration
    Serve {
        #[command(flatten)]
        log: LogArgs,
        /// Keep reading the last file as it grows and is rotated
        #[arg(long, conflicts_with = "slurm")]
        follow: bool,
        /// The pause between two polls of a live Slurm
        #[arg(long, value_name = "TIME", value_parser = positive, default_value = "30s", requires = "slurm")]
        slurm_period: Duration,
        /// HOST:PORT, or a PORT of 127.0.0.1; port 0 takes a free one
        #[arg(long, value_name = "ADDR", value_parser = address, default_value = "127.0.0.1:8088")]
        listen: SocketAddr,
        #[command(flatten)]
        service: ServiceArgs,
    },
}

#[derive(Debug, Args)]
pub(crate) struct LogArgs {
    /// The files of the event log, oldest first; - is standard input, and a name that ends in .gz is unpacked [default: -]
    #[arg(value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    /// Read Slurm in place of an event log: the files are dumps of sacct and sacctmgr, and with none Slurm is asked
    ///
    /// With no file, replay asks for the jobs since --from, and serve follows the live cluster.
    #[arg(long, conflicts_with_all = ["conf", "time_unit", "ignore_unknown_fields"])]
    pub(crate) slurm: bool,
    /// How long one of Slurm's commands may take
    #[arg(long, value_name = "TIME", value_parser = positive, default_value = "2m", requires = "slurm")]
    pub(crate) slurm_timeout: Duration,
    /// Hadoop's XML configuration, such as capacity-scheduler.xml, or its folder; may be repeated, and later files win
    ///
    /// It gives the scheduler, the resource types and the running-time buckets, and capacity-scheduler.xml or
    /// fair-scheduler.xml makes the queues. Without --conf, users have series, as with --lean. With it, Hadoop's
    /// defaults hold: the capacity scheduler, and no series for users unless
    /// yarn.scheduler.capacity.user-metrics.enable is true. The table and the page show users either way.
    #[arg(long, value_name = "FILE|DIR")]
    pub(crate) conf: Vec<PathBuf>,
    /// Keep this many users apart, and count any more as __overflow__ [default: 10000]
    #[arg(long, value_name = "COUNT")]
    pub(crate) max_users: Option<usize>,
    /// Forget a user who has held nothing for this long, such as 30m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub(crate) user_expiry: Option<Duration>,
    /// Leave out the series that say nothing new, which are most of those of users [default without --conf]
    #[arg(long)]
    pub(crate) lean: bool,
    /// Publish every series that Hadoop would, zeros and copies too [default with --conf]
    #[arg(long, conflicts_with = "lean")]
    pub(crate) all_series: bool,
    /// The unit of the log's "at" times, where they are numbers [default: the one that makes them dates, or else ms]
    #[arg(long, value_name = "UNIT", value_enum, ignore_case = true)]
    pub(crate) time_unit: Option<Unit>,
    /// Skip the fields that an op does not have, such as those that a log shipper adds
    #[arg(long)]
    pub(crate) ignore_unknown_fields: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Unit {
    #[value(name = "s", alias = "seconds")]
    Seconds,
    #[value(name = "ms", alias = "milliseconds")]
    Milliseconds,
    #[value(name = "us", alias = "microseconds")]
    Microseconds,
    #[value(name = "ns", alias = "nanoseconds")]
    Nanoseconds,
}

#[derive(Clone, Copy, Debug, Args)]
pub(crate) struct OutputArgs {
    /// What to print
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Table)]
    pub(crate) format: Format,
    /// Stop at the first line that is refused, or that takes a figure below zero
    #[arg(long)]
    pub(crate) check: bool,
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "The usage report")]
pub(crate) struct UsageArgs {
    /// Charge nothing before this date, or date and time, which is in the local zone unless it names one
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub(crate) from: Option<Timestamp>,
    /// Charge nothing from this date or time on
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub(crate) to: Option<Timestamp>,
    /// What tells the rows apart, as a list with commas [default: queue,user]
    #[arg(long, value_name = "KEYS", value_enum, value_delimiter = ',', ignore_case = true)]
    pub(crate) by: Vec<By>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum By {
    Queue,
    User,
    Partition,
    App,
    Day,
    Month,
}

#[derive(Debug, Default, Args)]
pub(crate) struct ServiceArgs {
    /// Keep the figures, the accounts and the place in the log in this folder, and go on from there after a restart
    ///
    /// With --follow, for a named pipe and for a live Slurm, the default is a folder for that feed, in $STATE_DIRECTORY or else in
    /// $XDG_STATE_HOME/queue-metrics or ~/.local/state/queue-metrics. Other input has no state by default.
    #[arg(long, value_name = "DIR")]
    pub(crate) state: Option<PathBuf>,
    /// Keep nothing on disk, so that each start reads the log from its beginning
    #[arg(long, conflicts_with = "state")]
    pub(crate) no_state: bool,
    /// For how long the state keeps an app after its end [default: 400d]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, conflicts_with = "no_state")]
    pub(crate) keep_apps: Option<std::time::Duration>,
    /// A hadoop-metrics2.properties file; its sinks for the prefix resourcemanager are run
    #[arg(long, value_name = "FILE")]
    pub(crate) metrics_config: Option<PathBuf>,
    /// The YAML file of Prometheus's jmx_exporter, whose rules name the series of /jmx/metrics
    #[arg(long, value_name = "FILE")]
    pub(crate) jmx_exporter: Option<PathBuf>,
    /// Add YuniKorn's old per-queue names to /ws/v1/metrics
    #[arg(long)]
    pub(crate) yunikorn_legacy: bool,
    /// Report the first line that takes a figure below zero, and go on
    #[arg(long)]
    pub(crate) check: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Format {
    /// The queue tree, with usage bars
    Table,
    /// What Hadoop's /jmx serves, one document a line
    Jmx,
    /// What Hadoop's /prom serves
    Prometheus,
    /// What YuniKorn's /ws/v1/metrics serves
    Yunikorn,
    /// The same, with the old per-queue names
    YunikornLegacy,
    /// /ws/v1/cluster/metrics as JSON, one document a line
    ClusterJson,
    /// /ws/v1/cluster/metrics as XML, one document a line
    ClusterXml,
    /// What each queue and user consumed, once at the end of the log
    Usage,
    /// The same, for a spreadsheet
    UsageCsv,
}

impl Format {
    pub(crate) fn is_usage(self) -> bool {
        matches!(self, Self::Usage | Self::UsageCsv)
    }
}

/// Ends the command as for any other bad usage.
pub(crate) fn refuse(cause: &str) -> ! {
    clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, format!("{cause}\n")).exit()
}

impl From<Unit> for TimeUnit {
    fn from(unit: Unit) -> Self {
        match unit {
            Unit::Seconds => Self::Seconds,
            Unit::Milliseconds => Self::Milliseconds,
            Unit::Microseconds => Self::Microseconds,
            Unit::Nanoseconds => Self::Nanoseconds,
        }
    }
}

fn address(text: &str) -> io::Result<SocketAddr> {
    match text.parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) if text.starts_with(':') || !text.contains(':') => {
            Err(io::Error::other("write HOST:PORT or a PORT alone, such as 127.0.0.1:8088 or 8088"))
        }
        Err(_) => text
            .to_socket_addrs()?
            .min_by_key(SocketAddr::is_ipv6)
            .ok_or(io::ErrorKind::AddrNotAvailable.into()),
    }
}

fn positive(text: &str) -> anyhow::Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    anyhow::ensure!(
        !duration.is_zero() && duration.as_secs() <= 24 * 3600,
        "write a time above 0 and up to a day"
    );
    Ok(duration)
}

fn time(text: &str) -> anyhow::Result<Timestamp> {
    let text = text.trim();
    let pieces = Pieces::parse(text).map_err(|_| {
        anyhow::anyhow!(
            "write a date such as 2026-03-01, or a time such as 2026-03-01T08:00 or 2026-03-01T08:00+01:00"
        )
    })?;
    if pieces.time_zone_annotation().is_some() {
        return Ok(text.parse::<ZonedDateTime>()?.timestamp());
    } else if pieces.offset().is_some() {
        return Ok(text.parse()?);
    }
    let zone = TimeZone::system();
    let Some(time) = pieces.time() else { return Ok(pieces.date().to_zoned_datetime(zone)?.timestamp()) };
    let local = zone.to_ambiguous_timestamp(pieces.date().to_datetime(time)).unambiguous();
    local.map_err(|_| {
        anyhow::anyhow!(
            "the clocks change then, so that time comes twice or never; add its offset, such as +01:00"
        )
    })
}

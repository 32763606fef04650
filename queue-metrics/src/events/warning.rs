//! What is suspect about a line that is applied all the same.

use std::fmt;
use std::time::Duration;

use super::error::excerpt;
use super::times::TimeUnit;

/// A replay gives each variant once.
#[derive(Debug)]
pub(super) enum Warning {
    TinyMemory,
    IgnoredField { name: String, meant: &'static str },
    OtherTimeUnit { likely: TimeUnit, read_as: TimeUnit },
    RanBeforeFirstTime,
    LongJump { days: u64 },
    StepBack(Duration),
    NodeWithoutResource { node: String },
    RunningAlready { app: String },
    PartitionCalledDefault { label: String },
    OutsideRoot { queue: String },
    Undefined { queue: String },
    DefinedParentStays { queue: String },
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TinyMemory => formatter.write_str(
                "`memory` is a Kubernetes quantity in bytes, and this is less than 1 MB; \
                 for megabytes, end it in Mi or write `memory-mb`",
            ),
            Self::IgnoredField { name, meant } => {
                write!(
                    formatter,
                    "the field `{}` is ignored; if it stands for `{meant}`, spell it so",
                    excerpt(name)
                )
            }
            Self::OtherTimeUnit { likely, read_as } => write!(
                formatter,
                "`at` looks like {} but is read as {}, which makes running times wrong; \
                 use --time-unit {} if every line has that unit",
                likely.name(),
                read_as.name(),
                likely.symbol()
            ),
            Self::RanBeforeFirstTime => formatter.write_str(
                "an app began to run before the first `at`, which moves the clock by more than 30 days, \
                 so its running time is wrong; give the log's first line an `at`",
            ),
            Self::LongJump { days } => write!(
                formatter,
                "`at` jumps ahead by {days} days, which count in resource-seconds and waits; \
                 if no such time has passed, correct it and read the log again"
            ),
            Self::StepBack(step) => write!(
                formatter,
                "`at` steps back by {} seconds, which count again in resource-seconds and waits as it catches up; \
                 write lines in the order of their times",
                step.as_secs()
            ),
            Self::NodeWithoutResource { node } => write!(
                formatter,
                "the node `{}` has never been given any resources, and so offers nothing; add `resource` to its line",
                excerpt(node)
            ),
            Self::RunningAlready { app } => write!(
                formatter,
                "the app `{}` is running already, so it counts as running twice and AppsPending falls again; \
                 write finish_app_attempt and submit_app_attempt between two runs",
                excerpt(app)
            ),
            Self::PartitionCalledDefault { label } => write!(
                formatter,
                "the partition `{label}` is a node label like any other, and outside the cluster's figures; \
                 for the default partition, leave `partition` out"
            ),
            Self::Undefined { queue } => write!(
                formatter,
                "the queue `{}` is not in the queue file, and so has no guarantee; unless it is made on demand, correct its path",
                excerpt(queue)
            ),
            Self::DefinedParentStays { queue } => write!(
                formatter,
                "the queue `{}` stays, because it has children in the queue file; remove them first",
                excerpt(queue)
            ),
            Self::OutsideRoot { queue } => {
                let (top, below) = queue.split_once('.').unwrap_or((queue, ""));
                let rest = if top.eq_ignore_ascii_case("root") { below } else { queue };
                write!(
                    formatter,
                    "the queue `{}` is not below `root`, and so is outside the cluster's figures; \
                     write its whole path, such as `{}`",
                    excerpt(queue),
                    excerpt(format!("root.{rest}").trim_end_matches('.'))
                )
            }
        }
    }
}

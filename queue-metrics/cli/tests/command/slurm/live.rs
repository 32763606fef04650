//! A live cluster, whose commands are scripts that print files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::SystemTime;

use support::eventually;
use support::process::Serving;
use tempfile::TempDir;

use super::{bill, figures};
use crate::COMMAND;

/// It notes how it was called. Then it runs `NAME.sh` if that exists, and prints `NAME` or `NAME.SECOND-ARGUMENT`.
const SCRIPT: &str = r#"#!/bin/sh
echo "$TZ $SLURM_TIME_FORMAT ${SQUEUE_USERS-unset} ${0##*/} $*" >> "${0%/*}/../calls"
name=${0%/*}/../${0##*/}
[ ! -e "$name.sh" ] || . "$name.sh"
for word in "$@"; do [ ! -e "$name.$word" ] || name=$name.$word; done
cat "$name"
"#;

const SQUEUE: &str =
    "JOBID|ACCOUNT|USER|PARTITION|STATE|SUBMIT_TIME|ELIGIBLE_TIME|START_TIME|END_TIME|TIME|TRES_ALLOC|NAME\n";
const SACCT: &str = "JobID|Account|User|Partition|State|Submit|Eligible|Start|End|ElapsedRaw|Suspended|ReqTRES|AllocTRES|JobName\n";

const NODES: &str = "NODELIST|STATECOMPLETE|CPUS(A/I/O/T)|MEMORY|ALLOCMEM|GRES|GRES_USED|REASON
g1|mixed|4/12/0/16|8000|400|gpu:a100:4(S:0,1),mps:400|gpu:a100:1(IDX:0),mps:0|none
g1|mixed|4/12/0/16|8000|400|gpu:a100:4(S:0,1),mps:400|gpu:a100:1(IDX:0),mps:0|none
c1|mixed+drain|2/0/6/8|4000|200|(null)|gpu:(null):0(IDX:N/A)|new disk | soon
c2|idle+drain|0/0/8/8|4000|0|(null)|(null)|fan
c3|idle+not_responding|0/8/0/8|4000|0|(null)|(null)|none
c4|idle+powered_down|0/8/0/8|4000|0|(null)|(null)|none
";

const ACCOUNTS: &str = "Account|User|Partition|ParentName|Share|GrpTRES|GrpJobs
root||||1||
earth|||root|3|cpu=20,gres/gpu=0|5
earth|joe|||1||
sea|||earth|2||
space|||root|parent||
moon|||space|1||
";

struct Cluster {
    folder: TempDir,
    now: i64,
}

impl Cluster {
    fn new() -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs().cast_signed();
        let cluster = Self { folder: tempfile::tempdir().unwrap(), now };
        fs::create_dir(cluster.folder.path().join("bin")).unwrap();
        // Written by another process, since a file that this one has open cannot be run by a child of another test.
        cluster.set("script", SCRIPT);
        for name in ["id", "sacct", "sacctmgr", "scontrol", "sinfo", "squeue"] {
            let copy = format!("bin/{name}");
            assert!(
                Command::new("cp")
                    .args(["script", &copy])
                    .current_dir(&cluster.folder)
                    .status()
                    .unwrap()
                    .success()
            );
            fs::set_permissions(cluster.folder.path().join(copy), fs::Permissions::from_mode(0o755)).unwrap();
        }
        for (name, text) in [
            ("id", "ida\n"),
            (
                "scontrol",
                "ClusterName = east\nPrivateData = none\nAccountingStorageTRES = cpu,mem,gres/gpu,gres/gpu:a100\n",
            ),
            ("sacctmgr", ACCOUNTS),
            ("sacctmgr.config", "PrivateData = none\n"),
            ("sacctmgr.user", "None\n"),
            ("sinfo", NODES),
            ("squeue", SQUEUE),
            ("sacct", SACCT),
        ] {
            cluster.set(name, text);
        }
        cluster
    }

    /// `@60` stands for the time 60 seconds before the cluster was made.
    fn set(&self, name: &str, text: &str) {
        let time = |field: &str| {
            field
                .strip_prefix('@')
                .map_or(field.to_owned(), |ago| (self.now - ago.parse::<i64>().unwrap()).to_string())
        };
        let draft = self.folder.path().join("draft");
        fs::write(&draft, text.split('|').map(time).collect::<Vec<_>>().join("|")).unwrap();
        fs::rename(draft, self.folder.path().join(name)).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let path = format!("{}/bin:{}", self.folder.path().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(COMMAND);
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.folder)
            .env("PATH", path)
            .env("SQUEUE_USERS", "ida");
        command.env("STATE_DIRECTORY", self.folder.path());
        command
    }

    fn serve(&self, options: &str) -> Serving {
        let serving = Serving::spawn(&mut self.command(&format!("serve --slurm {options}")));
        serving.wait_until_ready();
        serving
    }

    fn calls(&self) -> String {
        fs::read_to_string(self.folder.path().join("calls")).unwrap()
    }
}

const ROOT: &str = "QueueMetrics,q0=root";

#[test]
fn it_shows_jobs_nodes_limits_and_shares_and_a_scrape_asks_slurm_nothing() {
    let cluster = Cluster::new();
    cluster.set(
        "squeue",
        &format!(
            "{SQUEUE}1|moon|ida|gpu|RUNNING|@90|@90|@60|NONE|1:00|cpu=6,mem=600M,gres/gpu=1|$(reboot)
2_[1-3]|sea|joe|cpu,gpu|PENDING|@90|@80|N/A|N/A|0:00|cpu=2,mem=200M|array
3|sea|joe|cpu|PENDING|@900|N/A|N/A|N/A|0:00|cpu=50|held
"
        ),
    );
    let serving = cluster.serve("");
    assert!(serving.first_message.ends_with("slurm-east"), "{}", serving.first_message);
    let calls = cluster.calls();
    let figure = |queue: &str, name: &str| serving.figure(&format!("{ROOT}{queue}"), name).unwrap();
    let of_root = [
        "AppsRunning",
        "AppsPending",
        "AllocatedVCores",
        "PendingVCores",
        "AvailableVCores",
        "AvailableMB",
        "AvailableResource.gres/gpu",
    ];
    assert_eq!(of_root.map(|name| figure("", name)), [1, 3, 6, 6, 12, 7600, 3]);
    assert!((80..400).contains(&figure("", "OldestPendingSeconds")));
    assert_eq!([",q1=earth,q2=sea", ",q1=space,q2=moon"].map(|queue| figure(queue, "Starved")), [1, 0]);

    let series = serving.get("/ws/v1/metrics");
    for (queue, state, millicores) in [
        ("earth", "guaranteed", 18_000),
        ("earth.sea", "guaranteed", 12_000),
        ("space.moon", "guaranteed", 6000),
        ("earth", "max", 20_000),
    ] {
        let line = format!(r#"queue="root.{queue}",resource="vcore",state="{state}"}} {millicores}"#);
        assert!(series.contains(&line), "{line}: {series}");
    }
    let nodes = [
        "NumActiveNMs",
        "NumDecommissioningNMs",
        "NumUnhealthyNMs",
        "NumLostNMs",
        "NumShutdownNMs",
        "CapabilityVirtualCores",
    ];
    assert_eq!(nodes.map(|name| serving.figure("ClusterMetrics", name).unwrap()), [1, 1, 1, 1, 1, 24]);
    assert!(serving.get("/ws/v1/cluster/nodes").contains("new disk | soon"));

    assert_eq!(cluster.calls(), calls);
    assert!(
        calls.lines().all(|call| call.starts_with("UTC %s unset ") && !call.contains("reboot")),
        "{calls}"
    );
}

#[test]
fn jobs_between_two_polls_and_while_it_was_down_are_charged_once() {
    let cluster = Cluster::new();
    cluster.set("squeue", &format!("{SQUEUE}1|sea|ida|cpu|RUNNING|@200|@200|@200|NONE|3:20|cpu=2|long\n"));
    let mut serving = cluster.serve("--slurm-period 20ms");
    let short = "2|sea|ida|cpu|FAILED|@90|@90|@90|@80|10|00:00:00|cpu=1|cpu=1|short\n";
    cluster.set("sacct", &format!("{SACCT}{short}"));
    serving.wait_for(ROOT, "AppsFailed", 1);
    serving.signal("KILL");

    cluster.set("squeue", SQUEUE);
    let more = "1|sea|ida|cpu|COMPLETED|@200|@200|@200|@0|200|00:00:00|cpu=2|cpu=2|long\n\
                3|new|joe|cpu|COMPLETED|@50|@50|@40|@10|30|00:00:00|cpu=4|cpu=4|unseen\n";
    cluster.set("sacct", &format!("{SACCT}{short}{more}"));
    let serving = cluster.serve("--slurm-period 20ms");
    let counts = ["AppsSubmitted", "AppsFailed", "AppsCompleted", "AppsRunning", "AllocatedVCores"];
    assert_eq!(counts.map(|name| serving.figure(ROOT, name).unwrap()), [3, 1, 2, 0, 0]);
    for source in [
        "--state slurm-east",
        &format!("--slurm --from {}", jiff::Timestamp::from_second(cluster.now - 200_000).unwrap()),
    ] {
        let output = cluster.command(&format!("replay --format usage-csv {source}")).output().unwrap();
        let bill = bill(&String::from_utf8(output.stdout).unwrap());
        assert_eq!(figures(&bill, "root", ["apps", "cpu"]), [3.0, 530.0], "{source}");
        assert_eq!(figures(&bill, "root.earth.sea ida", ["cpu"]), [410.0], "{source}");
    }
}

#[test]
fn a_cancelled_array_counts_each_task_once() {
    let cluster = Cluster::new();
    let waiting =
        |tasks: &str| format!("{SQUEUE}7_[{tasks}]|sea|ida|cpu|PENDING|@90|@90|N/A|N/A|0:00|cpu=2|x\n");
    cluster.set("squeue", &waiting("1-3"));
    let serving = cluster.serve("--slurm-period 20ms");
    cluster.set("squeue", &waiting("1,3"));
    serving.wait_for(ROOT, "AppsPending", 2);
    cluster.set(
        "sacct",
        &format!("{SACCT}7_[1-3]|sea|ida|cpu|CANCELLED by 0|@90|@90|None|@-60|0|00:00:00|cpu=2||x\n"),
    );
    serving.wait_for(ROOT, "AppsKilled", 2);
    cluster.set("squeue", &format!("{SQUEUE}7|sea|ida|cpu|CANCELLED|@90|@90|@0|@0|0:00|cpu=2|x\n8|sea|ida|cpu|PENDING|@9|@9|N/A|N/A|0:00|cpu=2|x\n"));
    serving.wait_for(ROOT, "AppsPending", 1);
    assert_eq!(serving.figure(ROOT, "AppsSubmitted"), Some(4));
}

#[test]
fn a_command_that_fails_or_hangs_leaves_the_last_figures_and_says_so() {
    let cluster = Cluster::new();
    cluster.set("squeue", &format!("{SQUEUE}1|sea|ida|cpu|RUNNING|@200|@200|@200|NONE|3:20|cpu=2|long\n"));
    let serving = cluster.serve("--slurm-period 20ms --slurm-timeout 3s");
    for (program, script, cause) in [
        ("squeue", "echo 'no controller' >&2; exit 1", "no controller"),
        ("sinfo", "exec sleep 60", "sinfo has not answered in 3s"),
        ("sacct", "exit 0", "no header"),
    ] {
        cluster.set(&format!("{program}.sh"), script);
        eventually(cause, || serving.get("/cluster").contains(cause).then_some(()));
        assert_eq!(
            (serving.figure("EventLog", "PollFailed"), serving.figure(ROOT, "AllocatedVCores")),
            (Some(1), Some(2))
        );
        cluster.set(&format!("{program}.sh"), "");
        serving.wait_for("EventLog", "PollFailed", 0);
    }
}

#[test]
fn it_does_not_show_a_part_of_the_cluster_as_the_whole() {
    for (file, text) in [
        ("scontrol", "ClusterName = east\nPrivateData = usage,jobs\n"),
        ("sacctmgr.config", "PrivateData = jobs\n"),
    ] {
        let cluster = Cluster::new();
        cluster.set(file, text);
        for arguments in ["serve --slurm --listen 0", "replay --slurm --from 2026-01-01"] {
            let output = cluster.command(arguments).output().unwrap();
            let message = String::from_utf8(output.stderr).unwrap();
            assert!(
                output.status.code() == Some(1)
                    && message.contains("modify user ida set AdminLevel=Operator"),
                "{message}"
            );
        }
        cluster.set("sacctmgr.user", "Operator\n");
        assert!(cluster.serve("").is_ready());
    }
}

#[test]
fn a_missing_command_and_a_missing_period_are_named() {
    let cluster = Cluster::new();
    for (arguments, status, cause) in
        [("serve --slurm", 1, "cannot run scontrol"), ("replay --slurm", 2, "--from")]
    {
        let output =
            cluster.command(arguments).env("PATH", cluster.folder.path().join("none")).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(status) && message.contains(cause), "{message}");
    }
}

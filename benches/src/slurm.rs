//! A bill from a long dump of Slurm's, against a plain Python script, and the cost of a poll. Linux only.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use support::process::Serving;

use crate::race::{at_least, at_most, median};
use crate::serve::{built_command, cpu_of, peak_bytes_of};

const JOBS: u64 = 1_000_000;
const LIVE_JOBS: u64 = 50_000;
const ROUNDS: usize = 3;
const POLLS: usize = 5;

/// 2026-01-01
const START: u64 = 1_767_225_600;

const SACCT: &str = "JobID|Cluster|Account|User|Partition|State|Submit|Eligible|Start|End|ElapsedRaw|Suspended|ReqTRES|AllocTRES|JobName\n";

pub(crate) fn run() {
    let (command, folder) = (built_command(), tempfile::tempdir().expect("a scratch folder"));
    let [short, long] = [JOBS / 10, JOBS].map(|jobs| {
        let file = folder.path().join(jobs.to_string());
        fs::write(&file, dump(jobs)).expect("room for a dump");
        file
    });
    let bill = |file: &Path| {
        timed(
            Command::new(&command).args(["replay", "--format", "usage-csv", "--slurm"]).arg(file),
            folder.path(),
        )
    };
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("sum_tres.py");
    let round = |_| {
        let (ours, theirs) =
            (bill(&long), timed(Command::new("python3").arg(&script).arg(&long), folder.path()));
        let core_hours = ours.output.lines().nth(1).and_then(|root| root.split(',').nth(4));
        assert_eq!(core_hours, Some(theirs.output.trim()));
        [ours.seconds, theirs.seconds, bill(&short).seconds, ours.peak_bytes]
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let [ours, theirs, tenth, peak] =
        [0, 1, 2, 3].map(|kind| median(rounds.iter().map(|it| it[kind]).collect()));
    println!("\nslurm: {JOBS} jobs take {ours:.2} s, and {theirs:.2} s in Python");
    at_least("lead over the script", theirs / ours, 1.0);
    at_most("peak memory, in MB", peak / 1e6, 500.0);
    at_most("time for ten times the jobs", ours / tenth, 12.0);
    polls(&command, folder.path());
}

struct Run {
    seconds: f64,
    peak_bytes: f64,
    output: String,
}

fn timed(command: &mut Command, folder: &Path) -> Run {
    let (started, output) = (Instant::now(), folder.join("output"));
    let mut child = command
        .stdout(fs::File::create(&output).expect("a scratch file"))
        .stdin(Stdio::null())
        .spawn()
        .expect("a program");
    let mut peak_bytes = 0.0;
    while child.try_wait().expect("a child").is_none() {
        peak_bytes = peak_bytes_of(child.id()).unwrap_or(peak_bytes);
        std::thread::sleep(Duration::from_millis(5));
    }
    Run {
        seconds: started.elapsed().as_secs_f64(),
        peak_bytes,
        output: fs::read_to_string(output).expect("its output"),
    }
}

/// The account, the user and the partition, and then the TRES, of one of 1,000 users' jobs. A fifth have GPUs.
fn owner_and_size(job: u64) -> (String, String) {
    let (user, cpus) = (job * 7919 % 1000, 1 << (job % 6));
    let (partition, gpus) = if job.is_multiple_of(5) { ("gpu", "gres/gpu=2,") } else { ("cpu", "") };
    (
        format!("lab{}|user{user}|{partition}", user % 100),
        format!("billing={cpus},cpu={cpus},{gpus}mem={}M,node=1", 2000 * cpus),
    )
}

/// A job comes every three seconds. Half start at once and the others wait, and each runs for up to two hours.
fn dump(jobs: u64) -> String {
    let mut text = SACCT.to_owned();
    for job in 1..=jobs {
        let ((owner, size), submit, length) = (owner_and_size(job), START + 3 * job, job * 104_729 % 7200);
        let start = submit + job % 2 * (job * 31 % 600);
        let times = format!("{submit}|{submit}|{start}|{}|{length}|00:00:00", start + length);
        _ = writeln!(text, "{job}|east|{owner}|COMPLETED|{times}|{size}|{size}|run{}", job % 5000);
    }
    text
}

/// Slurm's commands are scripts. At each poll a fiftieth of the jobs have ended, and as many are new.
fn polls(command: &Path, folder: &Path) {
    let now = SystemTime::UNIX_EPOCH.elapsed().expect("a time after 1970").as_secs();
    let write = |name: &str, text: &str| fs::write(folder.join(name), text).expect("a scratch file");
    for poll in 0..=POLLS as u64 {
        let (mut queue, mut ended) = ("JOBID|ACCOUNT|USER|PARTITION|STATE|SUBMIT_TIME|ELIGIBLE_TIME|START_TIME|END_TIME|TIME|TRES_ALLOC|NAME\n".to_owned(), SACCT.to_owned());
        let (first, start) = (poll * LIVE_JOBS / 50, now - 3600);
        for job in 0..first + LIVE_JOBS {
            let (owner, size) = owner_and_size(job);
            _ = match job < first {
                true => writeln!(
                    ended,
                    "{job}|east|{owner}|COMPLETED|{start}|{start}|{start}|{now}|3600|00:00:00|{size}|{size}|run"
                ),
                false => writeln!(
                    queue,
                    "{job}|{owner}|RUNNING|{start}|{start}|{start}|NONE|1:00:0{poll}|{size}|run"
                ),
            };
        }
        write(&format!("squeue.{poll}"), &queue);
        write(&format!("sacct.{poll}"), &ended);
    }
    let nodes: String = (0..2000)
        .map(|node| format!("n{node}|mixed|100/156/0/256|512000|200000|gpu:8|gpu:4|none\n"))
        .collect();
    write(
        "nodes",
        &format!("NODELIST|STATECOMPLETE|CPUS(A/I/O/T)|MEMORY|ALLOCMEM|GRES|GRES_USED|REASON\n{nodes}"),
    );
    for (program, script) in [
        ("scontrol", "echo ClusterName = east"),
        ("sacctmgr", "echo 'Account|User|ParentName'"),
        ("sinfo", "cat nodes"),
        ("squeue", "while [ ! -e next ]; do sleep 0.01; done; mv next poll; cat squeue.$(cat poll)"),
        ("sacct", "cat sacct.$(cat poll)"),
    ] {
        write(program, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(folder.join(program), fs::Permissions::from_mode(0o755)).expect("our own file");
    }
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap_or_default());
    let mut serve = Command::new(command);
    let serving = Serving::spawn(
        serve.args(["serve", "--slurm", "--slurm-period", "1ms"]).env("PATH", path).current_dir(folder),
    );
    let cost = |poll: usize| {
        let before = cpu_of(serving.id()).all();
        write("draft", &poll.to_string());
        fs::rename(folder.join("draft"), folder.join("next")).expect("our own file");
        std::thread::sleep(Duration::from_secs(3));
        let cpu = cpu_of(serving.id()).all() - before;
        assert_eq!(
            serving.figure("QueueMetrics,q0=root", "AppsSubmitted"),
            Some((LIVE_JOBS + poll as u64 * LIVE_JOBS / 50) as i64)
        );
        cpu.as_secs_f64()
    };
    at_most(&format!("seconds of CPU for the first poll, of {LIVE_JOBS} new jobs"), cost(0), 1.0);
    at_most("the same for a later poll", median((1..=POLLS).map(cost).collect()), 1.0);
    // The last script ends when it finds its file.
    write("next", "0");
}

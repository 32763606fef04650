//! A real Slurm, which `.ci/slurm-lab` starts.

use std::process::Command;
use std::time::{Duration, Instant};

use support::process::Serving;

use super::{bill, figures};
use crate::COMMAND;

const ROOT: &str = "QueueMetrics,q0=root";

#[track_caller]
fn sh(script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn submit(options: &str, seconds: u64) -> String {
    sh(&format!(
        "sbatch --parsable --uid=daemon --chdir=/ --output=/dev/null {options} --wrap='sleep {seconds}'"
    ))
}

/// Slurm takes longer than `eventually` waits.
#[track_caller]
fn wait(what: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < Duration::from_secs(180), "{what}: {}", sh("squeue --states=all"));
        std::thread::sleep(Duration::from_millis(250));
    }
}

fn wait_until(job: &str, state: &str) {
    wait(state, || sh(&format!("squeue --noheader --states=all --job={job} --format=%T")) == state);
}

/// Apps that run or are suspended, apps that wait and are not held, and the CPUs in use.
fn wait_to_agree_with_squeue(serving: &Serving) -> [i64; 3] {
    let of_squeue = || {
        let rows = sh("squeue --noheader --array --format='%T %C %r'");
        let having = |state: &'static str| {
            rows.lines().filter(move |row| row.starts_with(state) && !row.contains("Held"))
        };
        let cpus = having("RUNNING").map(|row| row.split(' ').nth(1).unwrap().parse::<i64>().unwrap()).sum();
        [having("RUNNING").chain(having("SUSPENDED")).count() as i64, having("PENDING").count() as i64, cpus]
    };
    let own =
        || ["AppsRunning", "AppsPending", "AllocatedVCores"].map(|name| serving.figure(ROOT, name).unwrap());
    wait("the figures of squeue", || own() == of_squeue());
    own()
}

#[test]
#[ignore = "needs .ci/slurm-lab"]
fn a_real_slurm_is_followed_through_a_kill() {
    assert!(std::env::var_os("SLURM_LAB").is_some(), "it submits jobs, so run it only under .ci/slurm-lab");
    sh("sacctmgr -i add account earth GrpTRES=cpu=24; sacctmgr -i add account sea Parent=earth
        sacctmgr -i add user daemon Account=earth,sea");
    wait("the accounts", || {
        sh("scontrol show assoc_mgr flags=assoc").contains("Account=sea UserName=daemon")
    });
    let state = tempfile::tempdir().unwrap();
    let folder = state.path().to_str().unwrap();
    let serve = || Serving::start(COMMAND, &["serve", "--slurm", "--slurm-period", "1s", "--state", folder]);
    let mut serving = serve();

    let resized = submit("--account=earth --nodes=2 --ntasks=4 --ntasks-per-node=2", 600);
    let suspended = submit("--account=sea --partition=accel --gres=gpu:1 --cpus-per-task=3", 600);
    let requeued = submit("--account=sea --job-name='a|b\nc'", 600);
    let held = submit("--account=sea --hold", 1);
    submit("--account=sea --array=1-3 --cpus-per-task=12", 600);
    wait("four jobs to run", || wait_to_agree_with_squeue(&serving) == [4, 2, 20]);
    sh(&format!("sleep 2; scontrol update job={resized} NumNodes=1; scontrol suspend {suspended}; sleep 2"));
    assert_eq!(wait_to_agree_with_squeue(&serving), [4, 2, 15]);
    serving.signal("KILL");

    sh(&format!("scontrol resume {suspended}; scontrol requeue {requeued}; scancel {held}"));
    let unseen = submit("--account=earth", 2);
    wait("squeue to forget a job", || {
        !sh("squeue --noheader --states=all --format=%i").lines().any(|id| id == unseen)
    });
    wait_until(&requeued, "RUNNING");
    let serving = serve();
    assert_eq!(wait_to_agree_with_squeue(&serving), [4, 2, 18]);
    sh("scancel --state=PENDING --user=daemon; scancel --user=daemon");
    wait("all jobs to end", || sh("squeue --noheader").is_empty());
    assert_eq!(wait_to_agree_with_squeue(&serving), [0; 3]);

    let format = "--format=Submit,Start,End,Suspended,AllocCPUS,AllocTRES";
    let (mut cpu, mut gpu) = (0.0, 0.0);
    for row in sh(&format!("SLURM_TIME_FORMAT=%s sacct -naXDP --starttime=now-1hour {format}")).lines() {
        let fields: Vec<_> = row.split('|').collect();
        let number = |text: &str| text.parse::<f64>().unwrap();
        let Ok(start) = fields[1].parse::<f64>() else { continue };
        let length = number(fields[2]) - start.max(number(fields[0]));
        cpu += number(fields[4])
            * (length - fields[3].split(':').fold(0.0, |sum, part| 60.0 * sum + number(part)));
        gpu += if fields[5].contains("gres/gpu=1") { length } else { 0.0 };
    }
    assert!(cpu > 100.0 && gpu > 5.0, "{cpu} {gpu}");
    let usage = |source: &str| bill(&sh(&format!("{COMMAND} replay --format usage-csv {source}")));
    assert_eq!(
        figures(&usage(&format!("--state {folder}")), "root.earth", ["apps", "cpu", "gres/gpu"]),
        [8.0, cpu, gpu]
    );
    assert_eq!(
        figures(&usage("--slurm --from $(date -d yesterday +%F)"), "root.earth", ["cpu", "gres/gpu"]),
        [cpu, gpu]
    );
    assert_eq!(
        (serving.figure(ROOT, "AppsSubmitted"), serving.figure("EventLog", "BadLines")),
        (Some(8), Some(0))
    );
}

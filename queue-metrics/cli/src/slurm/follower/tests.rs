//! Random clusters, polled at random and through restarts, against a plain sum over what really happened.

use std::cell::Cell;
use std::fmt::Write;
use std::rc::Rc;
use std::time::UNIX_EPOCH;

use fastrand::Rng;
use metrics2::{ManualClock, MetricsSystem};
use queue_metrics::events::Replay;

use super::*;

const START: u64 = 1_772_400_000;
const MIN_JOB_AGE: u64 = 300;

/// What becomes a record of `sacct`.
#[derive(Clone)]
struct Run {
    id: u64,
    submit: u64,
    eligible: u64,
    start: Option<u64>,
    end: u64,
    cpus: u64,
    pause: std::ops::Range<u64>,
    state: &'static str,
    /// What `squeue` has as Submit, which a resize does not change.
    queued: u64,
}

impl Run {
    fn begin(&self) -> Option<u64> {
        Some(self.start?.max(self.submit))
    }

    fn paused_by(&self, time: u64) -> u64 {
        self.pause.end.min(time).saturating_sub(self.pause.start)
    }
}

struct Simulated {
    runs: Vec<Run>,
    now: Rc<Cell<u64>>,
    /// How late the database hears of an end.
    lag: u64,
}

fn random_job(rng: &mut Rng, id: u64, mut submit: u64) -> Vec<Run> {
    let (mut runs, mut delay) = (Vec::new(), 0);
    let span = |rng: &mut Rng| [0, rng.u64(1..20), rng.u64(1..400), rng.u64(1..9000)][rng.usize(..4)];
    loop {
        let eligible = submit + delay + span(rng);
        let (start, cpus) = (eligible + span(rng), rng.u64(2..9));
        let end = start + 1 + span(rng);
        let mut run = Run {
            id,
            submit,
            eligible,
            start: Some(start),
            end,
            cpus,
            pause: 0..0,
            state: "COMPLETED",
            queued: submit,
        };
        match rng.u8(..8) {
            0 => (run.start, run.state) = (None, "CANCELLED"),
            1 | 2 => run.state = "REQUEUED",
            3 => {
                runs.push(Run { state: "RESIZING", ..run.clone() });
                run = Run { submit: end, eligible: end, end: end + 1 + span(rng), cpus: cpus - 1, ..run };
            }
            4 | 5 => {
                let from = rng.u64(start..end);
                run.pause = from..rng.u64(from..=end);
            }
            _ => {}
        }
        runs.push(run);
        if runs[runs.len() - 1].state != "REQUEUED" {
            return runs;
        }
        (submit, delay) = (end, 5);
    }
}

impl Simulated {
    /// Each job's present run.
    fn shown(&self) -> impl Iterator<Item = &Run> {
        let now = self.now.get();
        let is_last = |run: &Run| !["REQUEUED", "RESIZING"].contains(&run.state);
        self.runs.iter().filter(move |run| {
            run.submit <= now && now < run.end + if is_last(run) { MIN_JOB_AGE } else { 0 }
        })
    }
}

impl Cluster for Rc<Simulated> {
    fn queue(&self) -> Result<Vec<u8>> {
        let mut text =
            "JOBID|ACCOUNT|USER|STATE|SUBMIT_TIME|ELIGIBLE_TIME|START_TIME|END_TIME|TIME|TRES_ALLOC\n"
                .to_owned();
        let now = self.now.get();
        for run @ &Run { id, end, cpus, queued, .. } in self.shown() {
            let start = run.start.filter(|&start| start <= now);
            let state = match start {
                _ if end <= now => run.state,
                None => "PENDING",
                Some(_) if run.pause.contains(&now) => "SUSPENDED",
                Some(_) => "RUNNING",
            };
            let used = start.map_or(0, |start| now.min(end) - start - run.paused_by(now));
            let eligible = if run.eligible <= now { run.eligible.min(start.unwrap_or(now)) } else { 0 };
            let start = start.unwrap_or(end);
            writeln!(
                text,
                "{id}|a|u{}|{state}|{queued}|{eligible}|{start}|{end}|{used}|cpu={cpus},mem={cpus}M",
                id % 3
            )?;
        }
        Ok(text.into())
    }

    fn ended_jobs(&self, from: Time, to: Time) -> Result<Vec<u8>> {
        let mut text =
            "JobID|Account|User|State|Submit|Eligible|Start|End|ElapsedRaw|Suspended|AllocTRES\n".to_owned();
        let is_known =
            |run: &&Run| (from..=to).contains(&time(run.end)) && run.end + self.lag <= self.now.get();
        for run @ &Run { id, submit, eligible, end, cpus, state, .. } in self.runs.iter().filter(is_known) {
            let (start, paused) = (run.start.unwrap_or(0), run.paused_by(end));
            let used = run.start.map_or(0, |start| end - start - paused);
            writeln!(
                text,
                "{id}|a|u{}|{state}|{submit}|{eligible}|{start}|{end}|{used}|{paused}|cpu={cpus},mem={cpus}M",
                id % 3
            )?;
        }
        Ok(text.into())
    }

    fn nodes(&self) -> Result<Nodes> {
        Ok(Nodes::default())
    }

    fn accounts(&self) -> Result<Accounts> {
        Ok(Accounts::default())
    }
}

fn time(seconds: u64) -> Time {
    Time::of(UNIX_EPOCH + Duration::from_secs(seconds))
}

#[test]
fn each_job_is_charged_once_however_it_was_seen() {
    // In the last two an id is used again after a pause, and `sacct` is late with the second of three runs.
    let seeds = std::env::var("PROPTEST_CASES").map_or(60, |count| count.parse().unwrap());
    for seed in (0..seeds).chain([777, 1851]) {
        let (rng, mut runs) = (&mut Rng::with_seed(seed), Vec::<Run>::new());
        let jobs = rng.u64(1..12);
        for job in 0..jobs {
            let id = job % 8;
            let free = runs.iter().filter(|run| run.id == id).map(|run| run.end + MIN_JOB_AGE).max();
            let submit = free.unwrap_or(START) + rng.u64(1..3000);
            runs.extend(random_job(rng, id, submit));
        }
        let last = runs.iter().map(|run| run.end).max().unwrap();
        let lag = if seed % 3 == 0 { rng.u64(..25) } else { 0 };
        let cluster = Rc::new(Simulated { runs, now: Rc::new(Cell::new(START)), lag });
        let mut replay =
            Replay::new(QueueTree::builder(), &MetricsSystem::with_clock("Test", ManualClock::new()))
                .unwrap();
        let (tree, mut log) = (replay.tree().clone(), String::new());
        let mut follower = Follower::new(Rc::clone(&cluster), None, &tree, time(START).date());
        loop {
            let now = cluster.now.get();
            let mut apply = |event: &Event<'_>| {
                if !matches!(event.op, Op::SetAvailableResources { .. }) {
                    writeln!(log, "{now} {event}")?;
                }
                Ok(replay.apply(event).map(drop)?)
            };
            while !follower.poll(time(now).date(), &mut apply).unwrap().is_current {}

            let (root, live) = (tree.queue("root").unwrap(), || cluster.shown().filter(|run| now < run.end));
            let running = || live().filter(|run| run.start.is_some_and(|start| start <= now));
            let cpus: u64 = running().filter(|run| !run.pause.contains(&now)).map(|run| run.cpus).sum();
            let waiting = live().filter(|run| run.eligible <= now).count() - running().count();
            assert_eq!(
                (root.allocated_vcores(), root.apps_running(), root.apps_pending()),
                (cpus as i64, running().count() as i64, waiting as i64),
                "seed {seed}, at {now}:\n{log}"
            );
            if now > last + 1000 {
                break;
            }
            let is_down = rng.u8(..25) == 0;
            let gap =
                if is_down { [5, 400, 4000, 30_000][rng.usize(..4)] } else { [30, 200][rng.usize(..2)] };
            cluster.now.set(now + gap);
            if is_down {
                follower = Follower::new(
                    Rc::clone(&cluster),
                    Some(follower.memory()),
                    &tree,
                    time(now + gap).date(),
                );
            }
        }
        let sum = |seconds: &dyn Fn(&Run, u64) -> u64| -> u64 {
            cluster.runs.iter().filter_map(|run| Some(run.cpus * seconds(run, run.end - run.begin()?))).sum()
        };
        let bill = &tree.usage()[0];
        assert_eq!(
            (bill.apps_submitted, bill.resource_seconds.vcores(), bill.resource_seconds.memory_mb()),
            (jobs, sum(&|run, length| length - run.paused_by(run.end)), sum(&|_, length| length)),
            "seed {seed}:\n{log}"
        );
    }
}

//! SIGKILL at seeded moments, under a producer that never pauses for it.

use std::collections::VecDeque;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use support::process::Process;

use super::*;
use crate::producers::make_fifo;

const KILLS: usize = 200;

/// The producer writes so many episodes in the life of each process, so that a slow machine has no more to do.
const EPISODES_A_KILL: usize = 4;

#[derive(Default)]
struct Progress {
    /// The episodes that the producer may have written by now.
    allowed: AtomicUsize,
    /// The most lines that a scrape has shown.
    shown: AtomicUsize,
    is_over: AtomicBool,
}

/// Ends the producer also if an assertion fails.
struct Ending<'a>(&'a Progress);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

/// Kills the command again and again while `produce` gets each episode. Returns the last process, and the episodes.
fn kill_often(host: &Host, arguments: &str, mut produce: impl FnMut(&str, usize) + Send) -> (Serving, u64) {
    let (progress, mut rng, mut highest) = (&Progress::default(), Rng::with_seed(23), BTreeMap::new());
    let mut scrape = |serving: &Serving| {
        let now = figures(&serving.get("/metrics"));
        for (series, before) in &highest {
            assert!(now.get(series) >= Some(before), "{series} was {before}, and is {:?}", now.get(series));
        }
        let lines = |name| now.iter().find(|(series, _)| series.starts_with(name)).unwrap().1;
        progress.shown.store((lines("event_log_events") + lines("event_log_bad_lines")) as usize, SeqCst);
        let is_counter =
            |series: &str| ["_total{", "_bucket{", "_sum{", "_count{"].iter().any(|it| series.contains(it));
        highest = now.into_iter().filter(|(series, _)| is_counter(series)).collect();
    };
    let written = std::thread::scope(|scope| {
        let ending = Ending(progress);
        let producer = scope.spawn(move || {
            let (mut rng, mut written) = (Rng::with_seed(32), 0);
            while !progress.is_over.load(SeqCst) {
                sleep(Duration::from_micros(rng.u64(..50_000)));
                if written < progress.allowed.load(SeqCst) {
                    produce(&episode(written as u64), progress.shown.load(SeqCst));
                    written += 1;
                }
            }
            written as u64
        });
        let mut start = Duration::from_millis(30);
        for _ in 0..KILLS {
            progress.allowed.fetch_add(EPISODES_A_KILL, SeqCst);
            if rng.bool() {
                // While it makes, loads or catches up with its state.
                let mut command = host.command(&format!("serve {arguments} --listen 0"));
                let mut process = Process::spawn(command.stderr(Stdio::null()));
                sleep(start.mul_f64(rng.f64()));
                assert_eq!(process.0.try_wait().unwrap(), None);
            } else {
                let started = Instant::now();
                let serving = host.serve(arguments);
                start = started.elapsed();
                (0..rng.u8(1..3)).for_each(|_| scrape(&serving));
                sleep(Duration::from_micros(rng.u64(..30_000) * rng.u64(..2)));
            }
        }
        drop(ending);
        producer.join().unwrap()
    });
    let last = host.serve(arguments);
    scrape(&last);
    assert!(highest.len() > 50 && written > KILLS as u64, "{} counters, {written} episodes", highest.len());
    (last, written)
}

#[track_caller]
fn assert_as_without_a_stop(host: &Host, serving: &Serving, log: &str) {
    wait_for_lines(serving, log);
    host.write("whole", log);
    assert_same_figures(serving, &host.serve("--follow whole --no-state"));
    for options in ["", "--by day,queue,user,partition", "--from 2026-03-01T08:15 --to 2026-03-02"] {
        assert_eq!(host.bill("--state state", options), host.bill("whole", options));
    }
}

#[test]
fn a_file_that_is_rotated_packed_and_deleted_counts_once_through_200_kills() {
    let (host, mut rng) = (Host::new(), Rng::with_seed(5));
    host.append("log", "");
    // The lines up to the end of each rotated file, newest first.
    let (mut lines, mut ends, mut deleted) = (0, VecDeque::new(), 0);
    let (serving, written) = kill_often(&host, FOLLOW, |episode, shown| {
        let (start, end) = episode.split_at(rng.usize(..episode.len()));
        host.append("log", start);
        sleep(Duration::from_millis(rng.u64(..5)));
        host.append("log", end);
        lines += episode.lines().count();
        // The first start reads only the files that are named.
        if shown == 0 || rng.u8(..6) > 0 {
            return;
        }
        // As logrotate does with `delaycompress`.
        if !ends.is_empty() {
            host.pack("log.1", rng.bool());
        }
        for number in (1..=ends.len()).rev() {
            host.rename(&format!("log.{number}.gz"), &format!("log.{}.gz", number + 1));
        }
        host.rename("log", "log.1");
        host.append("log", "");
        ends.push_front(lines);
        while ends.len() > 1 && ends.back().is_some_and(|&end| end < shown) {
            host.remove(&format!("log.{}.gz", ends.len()));
            ends.pop_back();
            deleted += 1;
        }
    });
    assert!(deleted > 20, "{deleted}");
    assert_as_without_a_stop(&host, &serving, &episodes(0..written));
}

#[test]
fn what_is_taken_from_a_pipe_counts_once_through_200_kills() {
    let host = Host::new();
    make_fifo(&host.path("pipe"));
    // Open for reading too, so that the pipe keeps its lines while no command runs.
    let mut pipe = fs::File::options().read(true).write(true).open(host.path("pipe")).unwrap();
    let (serving, written) =
        kill_often(&host, "pipe --state state", |episode, _| pipe.write_all(episode.as_bytes()).unwrap());

    // An episode is one write, and so is taken whole or not at all.
    pipe.write_all(episode(written).as_bytes()).unwrap();
    let taken = support::eventually("the last app", || {
        let apps: Value = serde_json::from_str(&serving.get("/ws/v1/cluster/apps")).unwrap();
        let ids = apps["apps"]["app"]
            .as_array()?
            .iter()
            .map(|app| app["id"].as_str().unwrap()[1..].parse().unwrap());
        Some(ids.collect::<std::collections::BTreeSet<u64>>()).filter(|taken| taken.contains(&written))
    });
    assert!(taken.len() as u64 > written / 2, "{} of {written}", taken.len());
    assert_as_without_a_stop(&host, &serving, &episodes(taken));
}

#[test]
fn a_feed_without_times_goes_on_by_the_clock_and_no_counter_falls() {
    let (host, mut highest) = (Host::new(), 0);
    let held = |op| {
        let mut line = plain(op, "root", "ann", 1000, 0);
        line.as_object_mut().unwrap().remove("at");
        format!("{line}\n")
    };
    for round in 1..=5 {
        let mut serving = host.serve("- --state state");
        assert!(serving.figure(ROOT, "AggregateMemoryMBSeconds").unwrap_or(0) == highest);
        serving.send(&held("allocate_resources"));
        let seconds = |serving: &Serving| serving.figure(ROOT, "AggregateMemoryMBSeconds");
        support::eventually("time to pass", || seconds(&serving).filter(|&now| now > highest));
        serving.send(&held("release_resources"));
        serving.wait_for("EventLog", "Events", 2 * round);
        highest = seconds(&serving).unwrap();
    }
}

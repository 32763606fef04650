//! Runs contestants back to back, round after round, so that the machine's noise hits them alike.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Keeps one thread's value off another's cache lines.
#[repr(align(128))]
struct Padded<T>(T);

pub(crate) struct Contestant<'a> {
    name: &'static str,
    /// Takes the thread's number and how many calls to make.
    run: Box<dyn Fn(usize, u64) + Sync + 'a>,
    /// How many calls its figures say that it has had.
    count: Box<dyn Fn() -> u64 + 'a>,
}

impl<'a> Contestant<'a> {
    /// `call` takes the thread's number and the call's. The loop is compiled for each contestant.
    pub(crate) fn new(
        name: &'static str,
        call: impl Fn(usize, u64) + Sync + 'a,
        count: impl Fn() -> u64 + 'a,
    ) -> Self {
        let run = move |thread: usize, calls: u64| {
            for number in 0..calls {
                call(thread, number);
            }
        };
        Self { name, run: Box::new(run), count: Box::new(count) }
    }

    /// For calls that change what their thread owns. `owned` has a value for each thread, locked once a round.
    pub(crate) fn owning<T: Send + 'a>(
        name: &'static str,
        owned: impl IntoIterator<Item = T>,
        call: impl Fn(&mut T, u64) + Sync + 'a,
        count: impl Fn() -> u64 + 'a,
    ) -> Self {
        let owned: Vec<_> = owned.into_iter().map(|own| Mutex::new(Padded(own))).collect();
        let run = move |thread: usize, calls: u64| {
            let Padded(own) = &mut *owned[thread].lock();
            for number in 0..calls {
                call(own, number);
            }
        };
        Self { name, run: Box::new(run), count: Box::new(count) }
    }

    /// For a call that leaves no figure to check.
    pub(crate) fn uncounted(name: &'static str, call: impl Fn() + Sync + 'a) -> Self {
        let made = Arc::new(AtomicU64::new(0));
        let count = Arc::clone(&made);
        let run = move |_: usize, calls: u64| {
            made.fetch_add(calls, Relaxed);
            for _ in 0..calls {
                call();
            }
        };
        Self { name, run: Box::new(run), count: Box::new(move || count.load(Relaxed)) }
    }

    /// For one thread that replaces a value: each call sets the next number, so the last one counts the calls.
    pub(crate) fn setting(
        name: &'static str,
        set: impl Fn(i64) + Sync + 'a,
        get: impl Fn() -> i64 + 'a,
    ) -> Self {
        set(0);
        let made = AtomicU64::new(0);
        let run = move |_: usize, calls: u64| {
            let before = made.fetch_add(calls, Relaxed);
            for number in before..before + calls {
                set(number.cast_signed() + 1);
            }
        };
        Self { name, run: Box::new(run), count: Box::new(move || get().cast_unsigned()) }
    }

    fn time(&self, threads: usize, calls: u64) -> Duration {
        let (start, run) = (Barrier::new(threads), &self.run);
        let timed = |thread: usize| {
            start.wait();
            let started = Instant::now();
            run(thread, calls);
            started.elapsed()
        };
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|thread| scope.spawn(move || timed(thread))).collect();
            let own = timed(0);
            others
                .into_iter()
                .map(|other| other.join().expect("a contestant panicked"))
                .fold(own, Duration::max)
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Race {
    pub(crate) threads: usize,
    /// For each thread, in each round.
    pub(crate) calls: u64,
    pub(crate) rounds: usize,
}

/// Each contestant's nanoseconds a call, in each round.
pub(crate) struct Results(Vec<(&'static str, Vec<f64>)>);

impl Race {
    pub(crate) const QUICK: Self = Self { threads: 1, calls: 500_000, rounds: 101 };

    /// Prints each contestant's time and allocations, and checks its final total.
    pub(crate) fn run(self, title: &str, contestants: &[Contestant<'_>]) -> Results {
        let Self { threads, calls, rounds } = self;
        let before: Vec<u64> = contestants.iter().map(|contestant| (contestant.count)()).collect();
        let mut results =
            Results(contestants.iter().map(|contestant| (contestant.name, Vec::new())).collect());
        for contestant in contestants {
            _ = contestant.time(threads, calls);
        }
        for round in 0..rounds {
            for place in (0..contestants.len()).map(|turn| (turn + round) % contestants.len()) {
                results.0[place]
                    .1
                    .push(contestants[place].time(threads, calls).as_nanos() as f64 / calls as f64);
            }
        }

        println!("\n{title}, {threads} thread(s)");
        for (contestant, before) in contestants.iter().zip(before) {
            let allocations = allocation_counter::measure(|| (contestant.run)(0, calls)).count_total;
            let made = calls * ((rounds as u64 + 1) * threads as u64 + 1);
            assert_eq!((contestant.count)() - before, made, "the total of {}", contestant.name);
            let (nanos, allocations) = (results.nanos(contestant.name), allocations as f64 / calls as f64);
            let time = if nanos < 1e5 { format!("{nanos:.2} ns") } else { format!("{:.2} ms", nanos / 1e6) };
            println!("  {:<28}{time:>12}{allocations:>14.2} allocations", contestant.name);
        }
        results
    }
}

impl Results {
    pub(crate) fn nanos(&self, name: &str) -> f64 {
        median(self.rounds(name).to_vec())
    }

    /// How many times as fast as `other` the contestant `ours` is: the median over the rounds.
    pub(crate) fn lead(&self, ours: &str, other: &str) -> f64 {
        median(self.rounds(other).iter().zip(self.rounds(ours)).map(|(other, ours)| other / ours).collect())
    }

    /// Its lead over the fastest contestant whose name does not start with `ours`.
    pub(crate) fn lead_over_peers(&self, ours: &str) -> f64 {
        let peers = self.0.iter().filter(|(name, _)| !name.starts_with("ours"));
        peers.map(|(peer, _)| self.lead(ours, peer)).fold(f64::INFINITY, f64::min)
    }

    fn rounds(&self, name: &str) -> &[f64] {
        &self.0.iter().find(|(own, _)| *own == name).expect("no such contestant").1
    }
}

pub(crate) fn median(mut numbers: Vec<f64>) -> f64 {
    numbers.sort_by(f64::total_cmp);
    numbers[numbers.len() / 2]
}

pub(crate) fn at_least(what: &str, figure: f64, target: f64) {
    verdict(what, figure, &format!("at least {target}"), figure >= target);
}

pub(crate) fn at_most(what: &str, figure: f64, target: f64) {
    verdict(what, figure, &format!("at most {target}"), figure <= target);
}

fn verdict(what: &str, figure: f64, target: &str, is_met: bool) {
    println!("  => {what}: {figure:.2} ({target}: {})", if is_met { "met" } else { "MISSED" });
}

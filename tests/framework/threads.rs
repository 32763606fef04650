//! No update is lost, with far more threads than slots and with threads that come and go.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::thread;

use metrics2::testing::{get_counter, get_double_gauge, get_gauge};
use metrics2::{Metrics, MetricsSystem, MutableCounterLong, MutableHistogram, MutableStat};

#[derive(Default, Metrics)]
struct Busy {
    #[metric]
    count: MutableCounterLong,
    #[metric(extended)]
    stat: MutableStat,
    #[metric]
    histogram: MutableHistogram,
}

impl Busy {
    fn update(&self) {
        self.count.incr();
        self.stat.add(3);
        self.histogram.add(3);
    }
}

/// Updates once more while its thread ends.
struct Farewell(Arc<Busy>);

impl Drop for Farewell {
    fn drop(&mut self) {
        self.0.update();
    }
}

thread_local!(static FAREWELL: std::cell::OnceCell<Farewell> = const { std::cell::OnceCell::new() });

#[test]
fn no_update_is_lost_and_no_total_falls() {
    const WAVES: u64 = 4;
    const THREADS: u64 = 200;
    const UPDATES: u64 = 500;
    let (system, done) = (MetricsSystem::new("Test"), AtomicBool::new(false));
    let busy = system.register("Busy", Busy::default()).unwrap();

    let in_intervals = thread::scope(|scope| {
        let publisher = scope.spawn(|| {
            let (mut last, mut in_intervals) = (0, 0);
            while !done.load(Relaxed) {
                let snapshot = system.publish_now();
                assert!(std::mem::replace(&mut last, get_counter("Count", &snapshot)) <= last);
                assert!([0.0, 3.0].contains(&get_double_gauge("StatAvgTime", &snapshot)));
                in_intervals += get_gauge("StatINumOps", &snapshot);
            }
            in_intervals
        });
        for _ in 0..WAVES {
            let all_alive = Arc::new(Barrier::new(THREADS as usize));
            let spawn = |_| {
                let (busy, all_alive) = (Arc::clone(&busy), Arc::clone(&all_alive));
                thread::spawn(move || {
                    FAREWELL.with(|farewell| _ = farewell.set(Farewell(Arc::clone(&busy))));
                    busy.update();
                    all_alive.wait();
                    (2..UPDATES).for_each(|_| busy.update());
                })
            };
            (0..THREADS).map(spawn).collect::<Vec<_>>().into_iter().for_each(|thread| thread.join().unwrap());
        }
        done.store(true, Relaxed);
        publisher.join().unwrap()
    });
    let in_intervals = (in_intervals + get_gauge("StatINumOps", system.publish_now())) as u64;
    assert_eq!(
        [busy.count.value(), busy.stat.count(), busy.histogram.value().count(), in_intervals],
        [WAVES * THREADS * UPDATES; 4]
    );
}

#[test]
fn an_owned_timer_moves_to_another_thread_and_adds_one_sample_unless_discarded() {
    let waits = std::sync::Arc::new(metrics2::MutableHistogram::default());
    let (kept, discarded) = (waits.clone().time_owned(), waits.clone().time_owned());
    discarded.discard();
    assert_eq!(waits.value().count(), 0);
    std::thread::spawn(move || drop(kept)).join().unwrap();
    assert_eq!((waits.value().count(), std::sync::Arc::strong_count(&waits)), (1, 1));
}

#[test]
fn threads_that_write_once_and_in_turn_get_no_slots() {
    const THREADS: usize = 32;
    let system = MetricsSystem::new("Test");
    let busy = system.register("Busy", Busy::default()).unwrap();
    let (bytes, all_alive) = (parking_lot::Mutex::new(0), Barrier::new(THREADS));
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                // A thread's first update of any metric takes its index.
                MutableCounterLong::new().incr();
                let mut bytes = bytes.lock();
                *bytes += allocation_counter::measure(|| busy.update()).bytes_current;
                drop(bytes);
                all_alive.wait();
            });
        }
    });
    assert!(*bytes.lock() < 1024, "{bytes:?}");
    assert_eq!([busy.count.value(), busy.stat.count(), busy.histogram.value().count()], [THREADS as u64; 3]);
}

//! Applies a log to a tree, and makes the views of that.
#![no_main]

use fuzz::{assert_round_trip, bill, make_views, mutate, or_message, system};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use queue_metrics::events::{Event, Replay};
use queue_metrics::{QueueTree, Scheduler};

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate(data, size, max_size, seed)
});

fuzz_target!(|log: &[u8]| {
    for event in String::from_utf8_lossy(log).lines().flat_map(Event::parse) {
        assert_round_trip(&event);
    }
    let scheduler = [Scheduler::Capacity, Scheduler::Fair][log.len() % 2];
    let (builder, system) = (QueueTree::builder().scheduler(scheduler).user_metrics(true), system());
    let mut replay = Replay::new(builder.lean(log.len() % 7 > 0), &system).unwrap();
    replay.read(log).for_each(|step| _ = or_message(step));
    // The views take most of the time.
    if log.len() % 3 == 0 {
        make_views(replay.tree(), &system);
    } else {
        bill(replay.tree());
    }
    replay.restate().for_each(|event| assert_round_trip(&event));
});

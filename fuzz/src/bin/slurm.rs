//! Reads dumps, which form feeds separate, into their bill.
#![no_main]

#[allow(dead_code, unused_imports, reason = "the live cluster is not fuzzed")]
#[path = "../../../queue-metrics/cli/src/slurm/mod.rs"]
mod slurm;

/// All that `slurm` takes from the rest of the command.
mod messages {
    pub(crate) const MAX_SHOWN_REFUSALS: u64 = 100;
}

use fuzz::{assert_round_trip, bill, mutate, or_message, system};
use indicatif::ProgressBar;
use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};
use queue_metrics::QueueTree;
use queue_metrics::events::Replay;

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate(data, size, max_size, seed)
});

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if has_long_array(bytes) {
        return Corpus::Reject;
    }
    let mut dumps = slurm::Dumps::new();
    let read = bytes.split(|&byte| byte == b'\x0c').try_for_each(|dump| dumps.read("dump", dump));
    let Some(history) = or_message(read.and_then(|()| dumps.finish())) else { return Corpus::Keep };

    let replay = || Replay::new(QueueTree::builder(), &system()).unwrap();
    let (mut whole, mut quick, mut has_refusal) = (replay(), replay().for_usage_only(), false);
    let told = history.tell(&ProgressBar::hidden(), &mut |event| {
        let is_taken = [&mut whole, &mut quick].map(|replay| or_message(replay.apply(event)).is_some());
        has_refusal |= is_taken != [true; 2];
        if !has_refusal {
            assert_round_trip(event);
        }
        Ok(())
    });
    told.unwrap();
    let bills = [&whole, &quick].map(|replay| charged_rows(replay.tree()));
    assert!(has_refusal || bills[0] == bills[1], "{bills:#?}");
    Corpus::Keep
});

/// A replay for usage only has no row for a queue that an app has only passed through.
fn charged_rows(tree: &QueueTree) -> Vec<String> {
    let is_charged =
        |row: &&str| row.split(',').skip(2).any(|figure| !figure.trim_matches(['0', '.']).is_empty());
    bill(tree).lines().filter(is_charged).map(String::from).collect()
}

/// `1_[1-4000000]` rightly takes seconds, since each task is a job.
fn has_long_array(bytes: &[u8]) -> bool {
    bytes.split(|&byte| byte == b'[').skip(1).any(|rest| {
        let ranges = rest.split(|byte| b"]\n".contains(byte)).next().unwrap_or_default();
        ranges.split(|byte| !byte.is_ascii_digit()).any(|digits| (3..8).contains(&digits.len()))
    })
}

//! Spreads datagrams over time. UDP has no flow control: what a server's buffer cannot hold is lost without a word.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use crate::config::{ConfigError, SinkConfig};

/// So many go out together, since a sleep is too coarse to part single ones.
const BURST: u32 = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    between_bursts: Duration,
    burst_started: Option<Instant>,
    left_in_burst: u32,
}

impl Pace {
    pub(super) const fn per_second(datagrams: u32) -> Self {
        let between_bursts = Duration::from_nanos(BURST as u64 * 1_000_000_000 / datagrams as u64);
        Self { between_bursts, burst_started: None, left_in_burst: 0 }
    }

    pub(super) fn from_config(config: &SinkConfig) -> Result<Option<Self>, ConfigError> {
        let rate = config.parse::<NonZeroU32>("datagrams_per_second", "a whole number above 0")?;
        Ok(rate.map(|rate| Self::per_second(rate.get())))
    }

    /// Waits until one more datagram may go.
    pub(super) fn wait(&mut self) {
        std::thread::sleep(self.delay(Instant::now()));
    }

    /// Sends nothing for as long as so many datagrams would take.
    pub(super) fn rest(&self, datagrams: u32) {
        std::thread::sleep(self.between_bursts * (datagrams / BURST));
    }

    /// Time that has gone unused is not made up for: a machine that stalled the sender may have stalled the server too.
    fn delay(&mut self, now: Instant) -> Duration {
        if self.left_in_burst > 0 {
            self.left_in_burst -= 1;
            return Duration::ZERO;
        }
        let start = self.burst_started.map_or(now, |last| now.max(last + self.between_bursts));
        (self.burst_started, self.left_in_burst) = (Some(start), BURST - 1);
        start - now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_holds_from_the_start_and_after_an_idle_time() {
        let (mut pace, mut now) = (Pace::per_second(1000), Instant::now());
        for _ in 0..2 {
            let started = now;
            for _ in 0..1000 + BURST {
                now += pace.delay(now);
            }
            assert_eq!(now - started, Duration::from_secs(1));
            now += Duration::from_secs(10);
        }
    }
}

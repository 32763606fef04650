//! A server's address, and datagrams that are sent to it at a set pace.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use crate::config::{ConfigError, SinkConfig};

/// For connecting, and for each write.
pub(super) const IO_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub(super) struct Endpoint {
    pub(super) host: String,
    pub(super) port: u16,
}

impl Endpoint {
    /// IPv4 first, as in Java: `localhost` must reach a server that listens on 127.0.0.1.
    pub(super) fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        let mut addresses: Vec<SocketAddr> = (self.host.as_str(), self.port).to_socket_addrs()?.collect();
        addresses.sort_by_key(SocketAddr::is_ipv6);
        Ok(addresses)
    }

    pub(super) fn blame(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{}:{}: {error}", self.host, self.port))
    }
}

/// How long a batch's first datagram waits for a refusal, which takes a round trip to arrive.
const REFUSAL_WAIT: Duration = Duration::from_millis(100);
const LOOPBACK_REFUSAL_WAIT: Duration = Duration::from_millis(1);

/// Sends batches of datagrams to one server, and notices if nothing listens there.
#[derive(Debug)]
pub(super) struct Datagrams {
    endpoint: Endpoint,
    pub(super) pace: Pace,
    batch: SendState,
}

#[derive(Debug)]
enum SendState {
    NotBegun,
    Sending(UdpSocket),
    Failed(io::Error),
}

impl Datagrams {
    pub(super) fn new(endpoint: Endpoint, pace: Pace) -> Self {
        Self { endpoint, pace, batch: SendState::NotBegun }
    }

    /// Whether the datagram went out and was not refused. After one that fails, the rest of the batch is not tried.
    pub(super) fn send(&mut self, datagram: &[u8], multicast_ttl: Option<u8>) -> bool {
        let sent = match &self.batch {
            SendState::Failed(_) => return false,
            SendState::NotBegun => self.send_first(datagram, multicast_ttl),
            SendState::Sending(socket) => {
                self.pace.wait();
                socket.send(datagram).and_then(|_| socket.take_error()?.map_or(Ok(()), Err))
            }
        };
        let Err(error) = sent else { return true };
        self.batch = SendState::Failed(self.endpoint.blame(error));
        false
    }

    pub(super) fn has_failed(&self) -> bool {
        matches!(self.batch, SendState::Failed(_))
    }

    /// How the batch went. The next one looks the name up again, so that a server that has moved is followed.
    pub(super) fn end_batch(&mut self) -> io::Result<()> {
        match std::mem::replace(&mut self.batch, SendState::NotBegun) {
            SendState::Failed(error) => Err(error),
            SendState::NotBegun | SendState::Sending(_) => Ok(()),
        }
    }

    fn send_first(&mut self, datagram: &[u8], multicast_ttl: Option<u8>) -> io::Result<()> {
        let target = *self.endpoint.resolve()?.first().ok_or(ErrorKind::AddrNotAvailable)?;
        let (own_address, wait) = match target {
            _ if target.ip().is_loopback() => (target.ip(), LOOPBACK_REFUSAL_WAIT),
            SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED.into(), REFUSAL_WAIT),
            SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED.into(), REFUSAL_WAIT),
        };
        let socket = UdpSocket::bind((own_address, 0))?;
        socket.set_write_timeout(Some(IO_TIMEOUT))?;
        socket.set_read_timeout(Some(wait))?;
        if let Some(ttl) = multicast_ttl.filter(|_| target.is_ipv4()) {
            socket.set_multicast_ttl_v4(ttl.into())?;
        }
        // Only a connected socket is told that the port is closed.
        socket.connect(target)?;
        socket.send(datagram)?;
        if let Err(error) = socket.recv(&mut [0])
            && !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
        {
            return Err(error);
        }
        self.batch = SendState::Sending(socket);
        Ok(())
    }
}

/// So many go out together, since a sleep is too coarse to part single ones.
const BURST: u32 = 8;

/// Spreads datagrams over time. UDP has no flow control: what a server's buffer cannot hold is lost without a word.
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

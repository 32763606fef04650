//! Sends batches of datagrams to one server, and notices if nothing listens there.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Duration;

use super::net::{Endpoint, IO_TIMEOUT};
use super::pace::Pace;

/// How long a batch's first datagram waits for a refusal, which takes a round trip to arrive.
const REFUSAL_WAIT: Duration = Duration::from_millis(100);
const LOOPBACK_REFUSAL_WAIT: Duration = Duration::from_millis(1);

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

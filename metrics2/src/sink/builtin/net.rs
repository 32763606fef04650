//! Addresses and sockets.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::time::Duration;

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

/// Sends datagrams to one endpoint.
#[derive(Debug)]
pub(super) struct Datagrams {
    endpoint: Endpoint,
    open: Option<(UdpSocket, SocketAddr)>,
}

impl Datagrams {
    pub(super) fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, open: None }
    }

    pub(super) fn send(&mut self, datagram: &[u8], multicast_ttl: Option<u8>) -> io::Result<()> {
        let sent =
            self.open.take().map_or_else(|| self.connect(multicast_ttl), Ok).and_then(|(socket, target)| {
                socket.send_to(datagram, target)?;
                self.open = Some((socket, target));
                Ok(())
            });
        sent.map_err(|error| self.endpoint.blame(error))
    }

    /// The name is looked up again at the next send, so that a server that has moved is followed.
    pub(super) fn close(&mut self) {
        self.open = None;
    }

    fn connect(&self, multicast_ttl: Option<u8>) -> io::Result<(UdpSocket, SocketAddr)> {
        let target = *self.endpoint.resolve()?.first().ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = match target {
            _ if target.ip().is_loopback() => UdpSocket::bind((target.ip(), 0)),
            SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
            SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
        }?;
        socket.set_write_timeout(Some(IO_TIMEOUT))?;
        if let Some(ttl) = multicast_ttl.filter(|_| target.is_ipv4()) {
            socket.set_multicast_ttl_v4(ttl.into())?;
        }
        Ok((socket, target))
    }
}

//! A server's address.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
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

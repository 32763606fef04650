//! The least of an HTTP client, for servers on loopback.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};

use crate::PATIENCE;

/// Sends `request` as it is, and returns the status and the body.
pub fn exchange(server: SocketAddr, request: &[u8]) -> io::Result<(u16, String)> {
    let mut stream = TcpStream::connect(server)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    // A server that refuses a request may close before it has read all of it.
    _ = stream.write_all(request);
    let mut answer = Vec::new();
    _ = stream.read_to_end(&mut answer);
    let answer = String::from_utf8_lossy(&answer);
    let (head, body) = answer.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((head[9..12].parse().map_err(io::Error::other)?, body.to_owned()))
}

pub fn get(server: SocketAddr, path: &str) -> io::Result<(u16, String)> {
    exchange(server, format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())
}

//! A mock of an OTLP collector on loopback, which plays the answers that it is given.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

pub struct Collector {
    pub address: SocketAddr,
    pub requests: Receiver<Received>,
}

pub struct Received {
    /// The request's line and headers.
    pub head: String,
    pub body: Vec<u8>,
    pub at: Instant,
}

/// `status` may go on with headers. An answer of no bytes at all cuts the connection.
pub fn answer(status: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

impl Collector {
    /// After `answers`, it accepts every request.
    pub fn playing(answers: impl IntoIterator<Item = Vec<u8>>) -> Self {
        Self::behind(|stream| stream, answers)
    }

    /// The same through a layer such as TLS.
    pub fn behind<S: Read + Write>(
        layer: impl Fn(TcpStream) -> S + Send + 'static,
        answers: impl IntoIterator<Item = Vec<u8>>,
    ) -> Self {
        let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let (address, mut answers) = (listener.local_addr().unwrap(), Vec::from_iter(answers).into_iter());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                _ = serve(layer(stream), &answers.next().unwrap_or_else(|| answer("200 OK", b"")), &sender);
            }
        });
        Self { address, requests }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests since the last call. Each is here before it is answered.
    pub fn received(&self) -> Vec<Received> {
        self.requests.try_iter().collect()
    }
}

fn serve(stream: impl Read + Write, answer: &[u8], requests: &Sender<Received>) -> io::Result<()> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head)? > 0 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
    stream.read_exact(&mut body)?;
    _ = requests.send(Received { head, body, at: Instant::now() });
    stream.get_mut().write_all(answer)?;
    stream.get_mut().flush()
}

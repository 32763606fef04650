//! A connection to a server that never answers, and what can still be learned of whether it reads.
//!
//! A write succeeds as soon as the operating system has buffered it, which it does for megabytes. The only receipt
//! is the server's orderly close after ours: with anything unread, it would be a reset.

use std::io::{self, ErrorKind, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use crate::sink::hadoop::net::{Endpoint, IO_TIMEOUT};

/// How long the first batch on a connection waits to be turned away.
const RESET_WAIT: Duration = Duration::from_millis(50);
const RECEIPT_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Connection {
    server: Endpoint,
    open: Option<OpenStream>,
    /// The server has reset a connection or stalled, and has given no receipt since.
    is_suspect: bool,
    timeout: Duration,
    receipt_interval: Duration,
}

#[derive(Debug)]
struct OpenStream {
    stream: TcpStream,
    opened: Instant,
    ended_batches: u64,
    is_in_batch: bool,
}

impl Connection {
    pub(super) fn new(server: Endpoint) -> Self {
        Self {
            server,
            open: None,
            is_suspect: false,
            timeout: IO_TIMEOUT,
            receipt_interval: RECEIPT_INTERVAL,
        }
    }

    /// Writes a piece of a batch. An error ends the batch.
    pub(super) fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        let mut open = match self.take_if_alive()? {
            Some(open) => open,
            None => self.connect().map_err(|error| self.server.blame(error))?,
        };
        open.stream.write_all(lines).map_err(|error| self.suspect(error))?;
        self.open = Some(OpenStream { is_in_batch: true, ..open });
        Ok(())
    }

    pub(super) fn end_batch(&mut self) -> io::Result<()> {
        let Some(open) = self.open.take() else { return Ok(()) };
        if self.is_suspect || open.opened.elapsed() >= self.receipt_interval {
            get_receipt(&open.stream, self.timeout).map_err(|error| self.suspect(error))?;
            self.is_suspect = false;
            return Ok(());
        }
        let wait = if open.ended_batches == 0 { RESET_WAIT } else { Duration::ZERO };
        if !has_closed(&open.stream, wait).map_err(|error| self.suspect(error))? {
            self.open =
                Some(OpenStream { ended_batches: open.ended_batches + 1, is_in_batch: false, ..open });
        }
        Ok(())
    }

    pub(super) fn close(&mut self) {
        self.open = None;
    }

    /// The first write to a connection that the server has closed would succeed, and be lost.
    fn take_if_alive(&mut self) -> io::Result<Option<OpenStream>> {
        let Some(open) = self.open.take() else { return Ok(None) };
        match has_closed(&open.stream, Duration::ZERO).map_err(|error| self.suspect(error)) {
            Ok(has_closed) => Ok((!has_closed).then_some(open)),
            Err(error) if open.is_in_batch => Err(error),
            Err(error) => {
                log::warn!("Graphite may have lost the last batch that it was sent: {error}");
                Ok(None)
            }
        }
    }

    fn connect(&self) -> io::Result<OpenStream> {
        let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
        for address in self.server.resolve()? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, IO_TIMEOUT));
        }
        let stream = outcome?;
        stream.set_write_timeout(Some(self.timeout))?;
        Ok(OpenStream { stream, opened: Instant::now(), ended_batches: 0, is_in_batch: false })
    }

    fn suspect(&mut self, error: io::Error) -> io::Error {
        self.is_suspect = true;
        let stall =
            || io::Error::new(ErrorKind::TimedOut, "it accepts a connection, but does not read from it");
        self.server.blame(if is_timeout(&error) { stall() } else { error })
    }
}

fn get_receipt(stream: &TcpStream, timeout: Duration) -> io::Result<()> {
    // This fails only if the connection has ended, and what follows tells how it did.
    _ = stream.shutdown(Shutdown::Write);
    if has_closed(stream, timeout)? { Ok(()) } else { Err(ErrorKind::TimedOut.into()) }
}

/// Whether the server ends the connection in good order within `wait`. A reset is an error.
fn has_closed(stream: &TcpStream, wait: Duration) -> io::Result<bool> {
    stream.set_nonblocking(wait.is_zero())?;
    stream.set_read_timeout(Some(wait).filter(|wait| !wait.is_zero()))?;
    let peeked = stream.peek(&mut [0]);
    stream.set_nonblocking(false)?;
    match peeked {
        // Graphite never answers, so anything to read means that it has gone. Lines that arrived after that were reset.
        Ok(_) => stream.take_error()?.map_or(Ok(true), Err),
        Err(error) if is_timeout(&error) => Ok(false),
        Err(error) if error.kind() == ErrorKind::Interrupted => has_closed(stream, wait),
        Err(error) => Err(error),
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    fn impatient_connection() -> (TcpListener, Connection) {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = Endpoint { host: "127.0.0.1".to_owned(), port: server.local_addr().unwrap().port() };
        (server, Connection { timeout: Duration::from_millis(20), ..Connection::new(endpoint) })
    }

    fn send_batch(connection: &mut Connection) -> io::Result<()> {
        connection.write(b"a 1 1\n").and_then(|()| connection.end_batch())
    }

    #[test]
    fn a_server_that_never_reads_fails_every_batch_from_the_first_receipt_until_it_reads() {
        let (server, mut connection) = impatient_connection();
        send_batch(&mut connection).unwrap();
        connection.receipt_interval = Duration::ZERO;
        for _ in 0..3 {
            assert!(send_batch(&mut connection).unwrap_err().to_string().contains("does not read"));
            connection.receipt_interval = Duration::MAX;
        }

        let reader = std::thread::spawn(move || {
            let texts = server.incoming().map(|stream| io::read_to_string(stream.unwrap()).unwrap());
            texts.take(5).last()
        });
        connection.timeout = Duration::from_secs(60);
        for _ in 0..3 {
            send_batch(&mut connection).unwrap();
        }
        connection.close();
        // After one receipt, batches share a connection again.
        assert_eq!(reader.join().unwrap().unwrap(), "a 1 1\na 1 1\n");
    }

    #[test]
    fn a_write_that_stalls_makes_the_next_batch_ask_for_a_receipt() {
        let (_server, mut connection) = impatient_connection();
        let stall = (0..1000).find_map(|_| connection.write(&[b'\n'; 1 << 20]).err());
        assert_eq!(stall.unwrap().kind(), ErrorKind::TimedOut);
        send_batch(&mut connection).unwrap_err();
    }
}

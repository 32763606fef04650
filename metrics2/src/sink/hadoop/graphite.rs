//! The sink for Graphite: its paths and its connection.

use std::fmt::Write as _;
use std::io::{self, ErrorKind, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use super::net::{Endpoint, IO_TIMEOUT};
use super::spelling::{DOTTED_VALUE, LeftOut, Reason, Spelling, is_finite, numbers, since_epoch};
use crate::config::{ConfigError, SinkConfig};
use crate::record::MetricsRecord;
use crate::sink::MetricsSink;

/// Lines are sent once this many bytes of them wait.
const CHUNK_BYTES: usize = 64 << 10;

const NAME: Spelling = Spelling { escape: '%', kept: "._-/:=[]@", replaced: &[(' ', '.')] };
const VALUE: Spelling = Spelling { escape: '%', kept: "-@", replaced: &[('.', '_')] };

/// Sends `<prefix>.<context>.<record>.<Tag>=<value>….<metric> <number> <seconds>` lines to Graphite, over TCP.
///
/// A tag's value is one level of the path: `.` becomes `_`, and each byte other than an ASCII letter, digit, `-` or
/// `@` becomes `%` and two hex digits, so no two values meet. A level that is too long for a file's name is
/// cut short, and ends in `~` and a hash of all of it. Numbers that are not finite, and paths over 4,000 bytes, are left
/// out and logged. It connects again whenever the connection is lost.
///
/// Graphite acknowledges nothing. So every 30 seconds, and with each batch after a reset or a stall, the sink ends
/// its side of the connection and waits for the server to end the other, which shows that it has read everything.
/// If that does not happen within 10 seconds, the batch fails.
#[derive(Debug)]
#[must_use]
pub struct GraphiteSink {
    connection: Connection,
    prefix: String,
    dots_as_levels: bool,
    lines: String,
    left_out: LeftOut,
}

impl GraphiteSink {
    /// A sink for the server at `host` and `port`, with no prefix.
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        let connection = Connection::new(Endpoint { host: host.into(), port });
        Self {
            connection,
            prefix: String::new(),
            dots_as_levels: false,
            lines: String::new(),
            left_out: LeftOut::new("Graphite"),
        }
    }

    /// Starts each path with `prefix`.
    pub fn with_prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Leaves `.` and `_` in tags' values as they are. That gives Hadoop's paths, in which each dot adds a level.
    pub fn with_dots_as_levels(self) -> Self {
        Self { dots_as_levels: true, ..self }
    }

    pub(in crate::sink) fn from_config(config: &SinkConfig) -> Result<Self, ConfigError> {
        let sink = Self::new(
            config.require::<String>("server_host", "a host")?,
            config.require("server_port", "a port")?,
        );
        Ok(Self {
            dots_as_levels: config.get_bool("dots_as_levels")?.unwrap_or(false),
            ..sink.with_prefix(config.get("metrics_prefix").unwrap_or_default())
        })
    }

    fn path_of(&self, record: &MetricsRecord) -> String {
        let mut path = String::new();
        for segment in [self.prefix.trim_matches('.'), record.context(), record.name()]
            .into_iter()
            .filter(|it| !it.is_empty())
        {
            NAME.push_segment(&mut path, segment);
        }
        for (name, value) in record.tags().iter().filter_map(|tag| Some((tag.name(), tag.value()?))) {
            NAME.push(&mut path, name);
            path.push('=');
            if self.dots_as_levels { DOTTED_VALUE } else { VALUE }.push_segment(&mut path, value);
        }
        fit_levels(&path)
    }

    fn send_lines(&mut self) -> io::Result<()> {
        let sent = self.connection.write(self.lines.as_bytes());
        self.lines.clear();
        sent
    }
}

impl MetricsSink for GraphiteSink {
    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        let (mut path, seconds) = (self.path_of(record), since_epoch(record).as_secs());
        let record_length = path.len();
        for (name, value) in numbers(record) {
            path.truncate(record_length);
            NAME.push(&mut path, &name);
            fit_metric_name(&mut path, record_length);
            if path.len() > MAX_PATH_BYTES {
                self.left_out.note(&path, Reason::TooLong);
            } else if !is_finite(&value) {
                self.left_out.note(&path, Reason::NotFinite);
            } else {
                _ = writeln!(self.lines, "{path} {value} {seconds}");
            }
        }
        if self.lines.len() < CHUNK_BYTES { Ok(()) } else { self.send_lines() }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.send_lines()?;
        self.connection.end_batch()
    }

    fn close(&mut self) -> io::Result<()> {
        self.connection.close();
        Ok(())
    }
}

const MAX_FOLDER_BYTES: usize = 255;
const MAX_FILE_BYTES: usize = MAX_FOLDER_BYTES - ".wsp".len();
/// Linux allows 4,096, with carbon's own folder.
const MAX_PATH_BYTES: usize = 4000;

/// Keeps paths within what carbon can store. It makes a folder of each level, and a `.wsp` file of the last.
///
/// `path` with each level fit for a folder's name. It is ASCII, as all that has been spelled.
fn fit_levels(path: &str) -> String {
    path.split('.').map(|level| fitted(level, MAX_FOLDER_BYTES)).collect::<Vec<_>>().join(".")
}

/// Fits the metric's name, which begins at `start` and may have levels of its own.
fn fit_metric_name(path: &mut String, start: usize) {
    if path.len() - start > MAX_FILE_BYTES {
        let name = path.split_off(start);
        let (folders, file) = name.split_at(name.rfind('.').map_or(0, |dot| dot + 1));
        path.extend([fit_levels(folders), fitted(file, MAX_FILE_BYTES)]);
    }
}

/// Spelling escapes `~`, so a shortened level never meets one that is whole.
fn fitted(level: &str, max_bytes: usize) -> String {
    if level.len() <= max_bytes {
        return level.to_owned();
    }
    let ending = format!("~{:032x}", stable_hash(level));
    format!("{}{ending}", &level[..max_bytes - ending.len()])
}

/// 128-bit FNV-1a. The standard library's hashers may change between releases, which would rename series.
fn stable_hash(text: &str) -> u128 {
    const OFFSET_BASIS: u128 = 0x6c62_272e_07bb_0142_62b8_2175_6295_c58d;
    const PRIME: u128 = (1 << 88) + 0x13b;
    text.bytes().fold(OFFSET_BASIS, |hash, byte| (hash ^ u128::from(byte)).wrapping_mul(PRIME))
}

/// How long the first batch on a connection waits to be turned away.
const RESET_WAIT: Duration = Duration::from_millis(50);
const RECEIPT_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Debug)]
struct Connection {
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
    fn new(server: Endpoint) -> Self {
        Self {
            server,
            open: None,
            is_suspect: false,
            timeout: IO_TIMEOUT,
            receipt_interval: RECEIPT_INTERVAL,
        }
    }

    /// Writes a piece of a batch. An error ends the batch.
    fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        let mut open = match self.take_if_alive()? {
            Some(open) => open,
            None => self.connect().map_err(|error| self.server.blame(error))?,
        };
        open.stream.write_all(lines).map_err(|error| self.suspect(error))?;
        self.open = Some(OpenStream { is_in_batch: true, ..open });
        Ok(())
    }

    fn end_batch(&mut self) -> io::Result<()> {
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

    fn close(&mut self) {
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
    #[test]
    fn the_hash_is_the_published_one() {
        assert_eq!(super::stable_hash("a"), 0xd228_cb69_6f1a_8caf_7891_2b70_4e4a_8964);
    }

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

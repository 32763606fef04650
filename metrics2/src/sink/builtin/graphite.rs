use std::fmt::Write as _;
use std::io::{self, ErrorKind, Write};
use std::net::TcpStream;

use super::net::{Endpoint, IO_TIMEOUT};
use super::spelling::{DOTTED_VALUE, Spelling, is_finite, numbers, since_epoch};
use crate::config::{ConfigError, SinkConfig};
use crate::{MetricsRecord, MetricsSink};

/// Lines are sent once this many bytes of them wait.
const CHUNK_BYTES: usize = 64 << 10;

const NAME: Spelling = Spelling { escape: '%', kept: "._-/:=[]@", replaced: &[(' ', '.')] };
const VALUE: Spelling = Spelling { escape: '%', kept: "-@", replaced: &[('.', '_')] };

/// Sends `<prefix>.<context>.<record>.<Tag>=<value>….<metric> <number> <seconds>` lines to Graphite, over TCP.
///
/// A tag's value is one level of the path: `.` becomes `_`, and each byte other than an ASCII letter, digit, `-` or
/// `@` becomes `%` and two hex digits, so no two values meet. Numbers that are not finite are left out. It connects
/// again whenever the connection is lost.
#[derive(Debug)]
#[must_use]
pub struct GraphiteSink {
    server: Endpoint,
    prefix: String,
    dots_as_levels: bool,
    connection: Option<TcpStream>,
    lines: String,
}

impl GraphiteSink {
    /// A sink for the server at `host` and `port`, with no prefix.
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        let server = Endpoint { host: host.into(), port };
        Self { server, prefix: String::new(), dots_as_levels: false, connection: None, lines: String::new() }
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
        path
    }

    fn send(&mut self) -> io::Result<()> {
        let lines = std::mem::take(&mut self.lines);
        let mut connection = self.connection.take().filter(is_open).map_or_else(|| self.connect(), Ok)?;
        connection.write_all(lines.as_bytes())?;
        self.connection = Some(connection);
        Ok(())
    }

    fn connect(&self) -> io::Result<TcpStream> {
        let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
        for address in self.server.resolve()? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, IO_TIMEOUT));
        }
        outcome.and_then(|connection| connection.set_write_timeout(Some(IO_TIMEOUT)).map(|()| connection))
    }
}

impl MetricsSink for GraphiteSink {
    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        let (path, seconds) = (self.path_of(record), since_epoch(record).as_secs());
        for (name, value) in numbers(record).iter().filter(|(_, value)| is_finite(value)) {
            self.lines.push_str(&path);
            NAME.push(&mut self.lines, name);
            _ = writeln!(self.lines, " {value} {seconds}");
        }
        if self.lines.len() < CHUNK_BYTES { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.send().map_err(|error| self.server.blame(error))
    }

    fn close(&mut self) -> io::Result<()> {
        self.connection = None;
        Ok(())
    }
}

/// The first write to a connection that the server has closed succeeds, and is lost. Graphite never answers, so
/// anything to read means that it has gone.
fn is_open(connection: &TcpStream) -> bool {
    connection.set_nonblocking(true).is_ok()
        && connection.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        && connection.set_nonblocking(false).is_ok()
}

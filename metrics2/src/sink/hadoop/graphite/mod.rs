mod connection;
mod levels;

use std::fmt::Write as _;
use std::io;

use self::connection::Connection;
use self::levels::{MAX_PATH_BYTES, fit_levels, fit_metric_name};
use super::left_out::{LeftOut, Reason};
use super::net::Endpoint;
use super::spelling::{DOTTED_VALUE, Spelling, is_finite, numbers, since_epoch};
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

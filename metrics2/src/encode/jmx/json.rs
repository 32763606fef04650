//! Writes JSON as it goes. serde_json escapes the text; the layout and the notation of fractions are Hadoop's.

use std::fmt::Display;
use std::io::Write;

use serde::Serialize;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Layout {
    #[default]
    OneLine,
    /// A line for each key, and spaces around the items of an array.
    Indented,
}

#[derive(Default)]
pub(super) struct Json {
    bytes: Vec<u8>,
    layout: Layout,
    /// The number of open objects.
    depth: usize,
    /// Whether the innermost open object or array has nothing in it yet.
    is_empty: bool,
}

impl Json {
    pub(super) fn new(layout: Layout) -> Self {
        Self { layout, ..Self::default() }
    }

    pub(super) fn object<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> T {
        self.open_object();
        let filled = fill(self);
        self.close_object();
        filled
    }

    pub(super) fn open_object(&mut self) {
        self.open(b'{');
        self.depth += 1;
    }

    pub(super) fn close_object(&mut self) {
        self.depth -= 1;
        self.new_line();
        self.close(b'}');
    }

    pub(super) fn open_array(&mut self) {
        self.open(b'[');
    }

    pub(super) fn close_array(&mut self) {
        self.space();
        self.close(b']');
    }

    /// Starts an entry of an object.
    pub(super) fn key(&mut self, key: &str) -> &mut Self {
        self.comma();
        self.new_line();
        self.scalar(key);
        self.space();
        self.bytes.push(b':');
        self.space();
        self
    }

    /// Starts an item of an array.
    pub(super) fn item(&mut self) -> &mut Self {
        self.comma();
        self.space();
        self
    }

    /// Writes a text, an integer or null. None of them can fail, nor can writing to memory.
    pub(super) fn scalar(&mut self, value: impl Serialize) {
        _ = serde_json::to_writer(&mut self.bytes, &value);
    }

    /// Writes a finite number as it displays.
    pub(super) fn number(&mut self, number: impl Display) {
        _ = write!(self.bytes, "{number}");
    }

    /// What has been written and not yet taken.
    pub(super) fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    fn open(&mut self, bracket: u8) {
        self.bytes.push(bracket);
        self.is_empty = true;
    }

    fn close(&mut self, bracket: u8) {
        self.bytes.push(bracket);
        self.is_empty = false;
    }

    fn comma(&mut self) {
        if !std::mem::take(&mut self.is_empty) {
            self.bytes.push(b',');
        }
    }

    fn space(&mut self) {
        if self.layout == Layout::Indented {
            self.bytes.push(b' ');
        }
    }

    fn new_line(&mut self) {
        if self.layout == Layout::Indented {
            self.bytes.push(b'\n');
            self.bytes.resize(self.bytes.len() + 2 * self.depth, b' ');
        }
    }
}

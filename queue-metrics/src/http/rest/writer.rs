//! Writes one description of a document as JSON or as XML, in Hadoop's spelling of each.

use std::fmt;
use std::io::Write;

use serde::Serialize;

use crate::http::Format;
use crate::model::Resource;
use crate::views::{ResourceInfo, XML_DECLARATION, xml_element};

const INFALLIBLE: &str = "memory takes any number, text or resource";

pub(super) struct Writer<'a> {
    format: Format,
    bytes: &'a mut Vec<u8>,
    /// Whether JSON needs a comma before the next value.
    follows_value: bool,
}

/// The structure.
impl<'a> Writer<'a> {
    /// For a part of a document, whose first value may follow one of an earlier part.
    pub(super) fn resume(format: Format, bytes: &'a mut Vec<u8>, follows_value: bool) -> Self {
        Self { format, bytes, follows_value }
    }

    pub(super) fn whole(format: Format, root: &str, fields: impl FnOnce(&mut Writer<'_>)) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut out = Writer::resume(format, &mut bytes, false);
        fields(out.begin(root));
        out.end(root);
        bytes
    }

    /// As [`whole`](Self::whole), for the documents that name their root only in XML.
    pub(super) fn bare(format: Format, root: &str, fields: impl FnOnce(&mut Writer<'_>)) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut out = Writer::resume(format, &mut bytes, false);
        fields(out.either("", format_args!("{XML_DECLARATION}")).open_item(root));
        out.close(root);
        bytes
    }

    pub(super) fn begin(&mut self, root: &str) -> &mut Self {
        self.either("{", format_args!("{XML_DECLARATION}")).open(root)
    }

    pub(super) fn end(&mut self, root: &str) {
        self.close(root).either("}", format_args!(""));
    }

    pub(super) fn open(&mut self, name: &str) -> &mut Self {
        self.key(name).open_item(name)
    }

    /// An object in a list.
    pub(super) fn open_item(&mut self, name: &str) -> &mut Self {
        self.comma().either("{", format_args!("<{name}>"))
    }

    /// An object that says of which `kind` it is, and declares XML's way to say so.
    pub(super) fn open_as(&mut self, name: &str, kind: &str) -> &mut Self {
        if self.format == Format::Json {
            return self.open(name).text("type", kind);
        }
        let namespace = "http://www.w3.org/2001/XMLSchema-instance";
        self.either("", format_args!(r#"<{name} xmlns:xsi="{namespace}" xsi:type="{kind}">"#))
    }

    /// Such an object in a list, somewhere below one that was opened with [`open_as`](Self::open_as).
    pub(super) fn open_item_as(&mut self, name: &str, kind: &str) -> &mut Self {
        match self.format {
            Format::Json => self.open_item(name).text("type", kind),
            Format::Xml => self.either("", format_args!(r#"<{name} xsi:type="{kind}">"#)),
        }
    }

    pub(super) fn close(&mut self, name: &str) -> &mut Self {
        self.follows_value = true;
        self.either("}", format_args!("</{name}>"))
    }

    /// XML has no list, and repeats the element.
    pub(super) fn open_list(&mut self, name: &str) -> &mut Self {
        self.key(name).either("[", format_args!(""))
    }

    pub(super) fn close_list(&mut self) -> &mut Self {
        self.follows_value = true;
        self.either("]", format_args!(""))
    }

    fn key(&mut self, name: &str) -> &mut Self {
        if self.comma().format == Format::Json {
            write!(self.bytes, "\"{name}\":").expect(INFALLIBLE);
        }
        self
    }

    fn comma(&mut self) -> &mut Self {
        if std::mem::take(&mut self.follows_value) && self.format == Format::Json {
            self.bytes.push(b',');
        }
        self
    }

    fn either(&mut self, json: &str, xml: fmt::Arguments<'_>) -> &mut Self {
        match self.format {
            Format::Json => self.bytes.extend(json.bytes()),
            Format::Xml => self.bytes.write_fmt(xml).expect(INFALLIBLE),
        }
        self
    }
}

/// The fields.
impl Writer<'_> {
    pub(super) fn integer(&mut self, name: &str, value: impl Into<i128>) -> &mut Self {
        // Clients hold these in 64 bits with a sign.
        self.key(name).scalar(name, &value.into().min(i64::MAX.into()))
    }

    pub(super) fn float(&mut self, name: &str, value: f32) -> &mut Self {
        self.key(name).scalar(name, &if value.is_finite() { value } else { 0.0 })
    }

    pub(super) fn flag(&mut self, name: &str, value: bool) -> &mut Self {
        self.key(name).scalar(name, &value)
    }

    pub(super) fn text(&mut self, name: &str, text: &str) -> &mut Self {
        self.key(name).text_item(name, text)
    }

    /// As in Hadoop, an empty list is left out.
    pub(super) fn texts(&mut self, name: &str, texts: &[&str]) -> &mut Self {
        if texts.is_empty() {
            return self;
        }
        self.open_list(name);
        for text in texts {
            self.text_item(name, text);
        }
        self.close_list()
    }

    /// `types` has the custom types that every resource shows.
    pub(super) fn resource(&mut self, name: &str, resource: &Resource, types: &Resource) -> &mut Self {
        let info = ResourceInfo::new(resource, types);
        match self.format {
            Format::Json => self.key(name).scalar(name, &info),
            Format::Xml => self.either("", format_args!("{}", xml_element(name, &info))),
        }
    }

    fn text_item(&mut self, name: &str, text: &str) -> &mut Self {
        match self.format {
            Format::Json => self.scalar(name, &text),
            Format::Xml => self.either("", format_args!("<{name}>{}</{name}>", xml_text(text))),
        }
    }

    /// Numbers and booleans are spelled alike in both formats.
    fn scalar(&mut self, name: &str, value: &impl Serialize) -> &mut Self {
        self.comma().either("", format_args!("<{name}>"));
        serde_json::to_writer(&mut *self.bytes, value).expect(INFALLIBLE);
        self.follows_value = true;
        self.either("", format_args!("</{name}>"))
    }
}

/// What XML cannot hold in any form becomes U+FFFD.
fn xml_text(text: &str) -> String {
    let is_illegal = |letter| matches!(letter, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    // A parser would read a bare carriage return as a line feed.
    quick_xml::escape::partial_escape(text.replace(is_illegal, "\u{fffd}")).replace('\r', "&#13;")
}

//! The XML of `fair-scheduler.xml`, as queues with the texts of their settings.

use std::collections::BTreeMap;
use std::path::Path;

use metrics2::config::XmlFile;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::definitions::error::DefinitionError;
use crate::definitions::outline::Outline;

const MAX_ELEMENT_DEPTH: usize = 128;

/// Each names its queue, so a short file could fill a disk with them.
const MAX_WARNINGS: usize = 100;

pub(super) const MINIMUM: &str = "minResources";
pub(super) const MAXIMUM: &str = "maxResources";
pub(super) const CHILD_MAXIMUM: &str = "maxChildResources";
pub(super) const MAX_APPS: &str = "maxRunningApps";
pub(super) const WEIGHT: &str = "weight";
pub(super) const POLICY: &str = "schedulingPolicy";
pub(super) const RESERVATION: &str = "reservation";
pub(super) const DEFAULT_MAXIMUM: &str = "queueMaxResourcesDefault";
pub(super) const DEFAULT_MAX_APPS: &str = "queueMaxAppsDefault";
pub(super) const DEFAULT_POLICY: &str = "defaultQueueSchedulingPolicy";

const QUEUE: [&str; 2] = ["queue", "pool"];
const OLD_POLICY: &str = "schedulingMode";
const OF_QUEUE: [&str; 8] =
    [MINIMUM, MAXIMUM, CHILD_MAXIMUM, MAX_APPS, WEIGHT, POLICY, OLD_POLICY, RESERVATION];
const DEFAULTS: [&str; 3] = [DEFAULT_MAXIMUM, DEFAULT_MAX_APPS, DEFAULT_POLICY];

pub(super) struct Document {
    pub(super) outline: Outline,
    pub(super) queues: Vec<Element>,
    pub(super) defaults: Element,
}

/// A `<queue>`, or `<allocations>`.
#[derive(Default)]
pub(super) struct Element {
    pub(super) line: usize,
    pub(super) is_marked_parent: bool,
    /// Of two with one name, the later.
    pub(super) settings: BTreeMap<&'static str, SettingElement>,
}

pub(super) struct SettingElement {
    pub(super) text: String,
    pub(super) line: usize,
}

enum Open {
    Allocations,
    Queue(usize),
    SettingElement(&'static str, SettingElement),
    Ignored,
}

impl Document {
    pub(super) fn read(file: &XmlFile) -> Result<Self, DefinitionError> {
        let document =
            Self { outline: Outline::new(), queues: vec![Element::default()], defaults: Element::default() };
        let mut parser = Parser {
            file: file.path(),
            document,
            open: Vec::new(),
            line: 1,
            has_begun: false,
            top: None,
            warnings: 0,
        };
        match parser.read_events(file.text()) {
            Ok(()) => Ok(parser.document),
            Err(cause) => Err(DefinitionError::at(file.path(), parser.line, parser.open_path(), &cause)),
        }
    }
}

/// What stands directly in `<allocations>`.
#[derive(Clone, Copy, PartialEq)]
enum Top {
    Root,
    ChildrenOfRoot,
}

struct Parser<'a> {
    file: &'a Path,
    document: Document,
    open: Vec<Open>,
    line: usize,
    has_begun: bool,
    top: Option<Top>,
    warnings: usize,
}

impl Parser<'_> {
    fn read_events(&mut self, text: &str) -> Result<(), String> {
        let (mut reader, mut counted) = (Reader::from_str(text), 0);
        reader.config_mut().expand_empty_elements = true;
        loop {
            let start = reader.buffer_position() as usize;
            self.line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..start]).count();
            counted = start;
            match reader.read_event().map_err(|error| error.to_string())? {
                Event::Start(element) => self.start(&element)?,
                Event::End(_) => self.end(),
                Event::Text(text) => self.text(&text.xml10_content()),
                Event::CData(text) => self.text(&text.xml10_content()),
                Event::GeneralRef(name) => {
                    let reference = format!("&{};", name.xml10_content());
                    self.text(&unescape(&reference).map_err(|error| error.to_string())?);
                }
                Event::Eof if !self.has_begun => return Err("the file has no `<allocations>`".to_owned()),
                Event::Eof if !self.open.is_empty() => {
                    return Err("the file ends inside an element".to_owned());
                }
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    fn start(&mut self, element: &BytesStart<'_>) -> Result<(), String> {
        if self.open.len() == MAX_ELEMENT_DEPTH {
            return Err(format!("elements nest more than {MAX_ELEMENT_DEPTH} deep"));
        }
        let name = element.local_name().into_inner();
        let opened = match self.open.last() {
            None if self.has_begun => return Err("a second root element".to_owned()),
            None if name.eq_ignore_ascii_case("allocations") => Open::Allocations,
            None => return Err(format!("expected `<allocations>`, found `<{name}>`")),
            Some(Open::Allocations) if QUEUE.contains(&name) => Open::Queue(self.queue(None, element)?),
            Some(&Open::Queue(parent)) if QUEUE.contains(&name) => {
                Open::Queue(self.queue(Some(parent), element)?)
            }
            Some(Open::Allocations) => self.setting(name, &DEFAULTS),
            Some(Open::Queue(_)) => self.setting(name, &OF_QUEUE),
            Some(Open::SettingElement(..) | Open::Ignored) => Open::Ignored,
        };
        self.has_begun = true;
        self.open.push(opened);
        Ok(())
    }

    fn setting(&mut self, name: &str, known: &[&'static str]) -> Open {
        match known.iter().chain(&QUEUE).find(|known| known.eq_ignore_ascii_case(name)) {
            Some(&known) if known == name => {
                let name = if known == OLD_POLICY { POLICY } else { known };
                Open::SettingElement(name, SettingElement { text: String::new(), line: self.line })
            }
            Some(known) if self.warnings < MAX_WARNINGS => {
                self.warnings += 1;
                let cause = format!("`<{name}>` is ignored as in YARN; write `<{known}>`");
                log::warn!("{}", DefinitionError::at(self.file, self.line, self.open_path(), &cause));
                Open::Ignored
            }
            _ => Open::Ignored,
        }
    }

    /// The position of the queue that `element` opens. One that is written twice has the settings of both.
    fn queue(&mut self, parent: Option<usize>, element: &BytesStart<'_>) -> Result<usize, String> {
        let name = attribute(element, "name")?;
        if name.is_empty() {
            return Err("a queue has no name".to_owned());
        } else if name.contains([char::REPLACEMENT_CHARACTER, '\0']) {
            return Err(
                "a queue's name is not UTF-8; save the file as UTF-8, or declare its encoding".to_owned()
            );
        }
        let top = if name.eq_ignore_ascii_case("root") { Top::Root } else { Top::ChildrenOfRoot };
        if parent.is_none()
            && self.top.replace(top).is_some_and(|earlier| earlier == Top::Root || top == Top::Root)
        {
            return Err("no other queue may stand beside `root`".to_owned());
        }
        let position = match (parent, top) {
            (None, Top::Root) => Outline::ROOT,
            _ => self.document.outline.add(parent.unwrap_or(Outline::ROOT), &name)?,
        };
        self.document.queues.resize_with(self.document.outline.len(), Element::default);
        let queue = &mut self.document.queues[position];
        queue.line = self.line;
        queue.is_marked_parent |= attribute(element, "type")?.eq_ignore_ascii_case("parent");
        Ok(position)
    }

    fn text(&mut self, text: &str) {
        if let Some(Open::SettingElement(_, setting)) = self.open.last_mut() {
            setting.text.push_str(text);
        }
    }

    fn end(&mut self) {
        if let Some(Open::SettingElement(name, setting)) = self.open.pop() {
            let owner = match self.open.last() {
                Some(&Open::Queue(queue)) => &mut self.document.queues[queue],
                _ => &mut self.document.defaults,
            };
            owner.settings.insert(name, setting);
        }
    }

    /// That of the innermost open queue.
    fn open_path(&self) -> Option<&str> {
        self.open.iter().rev().find_map(|open| match *open {
            Open::Queue(queue) => Some(self.document.outline.path(queue)),
            _ => None,
        })
    }
}

/// Trimmed, and empty if it is missing.
fn attribute(element: &BytesStart<'_>, name: &str) -> Result<String, String> {
    for attribute in element.attributes() {
        let attribute = attribute.map_err(|error| error.to_string())?;
        if attribute.key.into_inner().eq_ignore_ascii_case(name) {
            let value =
                attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|error| error.to_string())?;
            return Ok(value.trim().to_owned());
        }
    }
    Ok(String::new())
}

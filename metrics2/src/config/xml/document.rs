//! Finds the properties of a file, and of those that it includes.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::{FileLine, Property, parse_bool};
use crate::config::ConfigError;
use crate::config::files::{Includes, is_remote, read_bytes};

const MAX_ELEMENT_DEPTH: usize = 64;
const MAX_ENTITY_DEPTH: usize = 16;

struct XmlDocument<'a> {
    properties: &'a mut Vec<Property>,
    budget: &'a mut Budget,
    /// Where the event in hand starts. Within an entity, that is its reference.
    place: FileLine,
    entities: Rc<Entities>,
    open: Vec<OpenElement>,
    has_root: bool,
}

/// An element whose end is still to come.
struct OpenElement {
    name: String,
    place: FileLine,
    role: ElementRole,
}

enum ElementRole {
    Property(Property),
    /// `name`, `value` or `final` in a property, with its text so far.
    Field(String),
    /// An include of a missing file, until its fallback is met.
    Missing(PathBuf),
    /// An include that was read, and all within it.
    Ignored,
    Other,
}

/// The text of an XML file. It is read only once, so a program can look at what kind of file a pipe holds.
///
/// The encoding is that of a byte order mark, or else UTF-8, or else the declared one.
#[derive(Clone, Debug)]
pub struct XmlFile {
    path: PathBuf,
    text: String,
}

impl XmlFile {
    /// Reads the file, and does not parse it yet.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or is larger than 16 MiB.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let path = path.as_ref().to_owned();
        Ok(Self { text: decode(&read_bytes(&path)?).into_owned(), path })
    }

    /// Where it was read from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// All of it. Bytes that could not be decoded are U+FFFD.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The name of its first element, if it is well-formed that far.
    pub fn first_element(&self) -> Option<String> {
        let mut reader = Reader::from_str(&self.text);
        loop {
            match reader.read_event().ok()? {
                Event::Start(element) | Event::Empty(element) => {
                    return Some(element.local_name().into_inner().to_owned());
                }
                Event::Eof => return None,
                _ => {}
            }
        }
    }

    pub(super) fn properties(&self) -> Result<Vec<Property>, ConfigError> {
        let mut properties = Vec::new();
        read(&self.path, &self.text, &mut properties, &mut Budget::default())?;
        Ok(properties)
    }
}

fn read(
    file: &Path,
    text: &str,
    properties: &mut Vec<Property>,
    budget: &mut Budget,
) -> Result<(), ConfigError> {
    let place = FileLine { file: file.into(), line: 1 };
    let mut document =
        XmlDocument { properties, budget, place, entities: Rc::default(), open: Vec::new(), has_root: false };
    document.read_events(text, 0)?;
    match document.open.last() {
        Some(open) => Err(open.place.error(format!("`<{}>` is never closed", open.name))),
        None if document.has_root => Ok(()),
        None => Err(document.place.error("the file has no XML element; an empty one is `<configuration/>`")),
    }
}

impl XmlDocument<'_> {
    /// Reads the file's own text or, at an `entity_depth` above 0, that of an entity.
    fn read_events(&mut self, text: &str, entity_depth: usize) -> Result<(), ConfigError> {
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let mut counted = 0;
        loop {
            let start = reader.buffer_position() as usize;
            if entity_depth == 0 {
                self.place.line += text.as_bytes()[counted..start].iter().filter(|&&it| it == b'\n').count();
                counted = start;
            }
            match reader.read_event().map_err(|error| self.place.error(error.to_string()))? {
                Event::Start(element) => self.start(&element)?,
                Event::End(_) => self.end()?,
                Event::Text(text) => self.text(&text.xml10_content())?,
                Event::CData(text) => self.text(&text.xml10_content())?,
                Event::GeneralRef(reference) => self.reference(&reference, entity_depth)?,
                Event::DocType(text) => self.entities = Rc::new(Entities::declared_in(&text.xml10_content())),
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    fn start(&mut self, element: &BytesStart<'_>) -> Result<(), ConfigError> {
        if self.open.len() == MAX_ELEMENT_DEPTH {
            return Err(self.place.error(format!("elements nest more than {MAX_ELEMENT_DEPTH} deep")));
        }
        if self.open.is_empty() && std::mem::replace(&mut self.has_root, true) {
            return Err(self.place.error("a second root element"));
        }
        let name = element.local_name().into_inner();
        let role = match (self.open.last_mut().map(|parent| &mut parent.role), name) {
            (Some(include @ ElementRole::Missing(_)), "fallback") => {
                *include = ElementRole::Ignored;
                ElementRole::Other
            }
            (Some(ElementRole::Ignored | ElementRole::Missing(_)), _) => ElementRole::Ignored,
            (Some(ElementRole::Field(_)), _) => {
                return Err(self
                    .place
                    .error(format!("`<{name}>` stands inside a text; for `<` write `&lt;`")));
            }
            (Some(ElementRole::Property(_)), "name" | "value" | "final") => ElementRole::Field(String::new()),
            (_, "property") => ElementRole::Property(Property {
                name: self.attribute(element, "name")?.unwrap_or_default().trim().to_owned(),
                value: self.attribute(element, "value")?,
                is_final: self.attribute(element, "final")?.is_some_and(|text| is_true(&text)),
                place: self.place.clone(),
            }),
            (_, "include") => self.include(element)?,
            _ => ElementRole::Other,
        };
        self.open.push(OpenElement { name: name.to_owned(), place: self.place.clone(), role });
        Ok(())
    }

    fn include(&mut self, element: &BytesStart<'_>) -> Result<ElementRole, ConfigError> {
        let href =
            self.attribute(element, "href")?.ok_or_else(|| self.place.error("an include needs `href`"))?;
        let href = href.trim();
        if is_remote(href) {
            return Err(self.place.error(format!("cannot include {href:?}: only local files are read")));
        }
        match self.budget.includes.open(href, &self.place)? {
            (file, None) => Ok(ElementRole::Missing(file)),
            (file, Some(bytes)) => {
                read(&file, &decode(&bytes), self.properties, self.budget)?;
                self.budget.includes.close();
                Ok(ElementRole::Ignored)
            }
        }
    }

    fn end(&mut self) -> Result<(), ConfigError> {
        let Some(OpenElement { name, place, role }) = self.open.pop() else {
            return Ok(());
        };
        match (role, self.open.last_mut().map(|parent| &mut parent.role)) {
            (ElementRole::Property(property), _) if !property.name.is_empty() => {
                check_decoded(&property.name, property.value.as_deref().unwrap_or_default(), &place)?;
                self.properties.push(property);
            }
            (ElementRole::Field(text), Some(ElementRole::Property(property))) if !text.is_empty() => {
                match name.as_str() {
                    "name" => property.name = text.trim().to_owned(),
                    "value" => property.value = Some(text),
                    _ => property.is_final = is_true(&text),
                }
            }
            (ElementRole::Missing(file), _) => {
                return Err(
                    place.error(format!("cannot include {}: no such file, and no fallback", file.display()))
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<(), ConfigError> {
        match self.open.last_mut() {
            Some(OpenElement { role: ElementRole::Field(so_far), .. }) => so_far.push_str(text),
            None if !text.trim().is_empty() => {
                return Err(self.place.error("text outside the root element; is this an XML file?"));
            }
            _ => {}
        }
        Ok(())
    }

    fn reference(&mut self, reference: &BytesRef<'_>, entity_depth: usize) -> Result<(), ConfigError> {
        if let Some(letter) =
            reference.resolve_char_ref().map_err(|error| self.place.error(error.to_string()))?
        {
            return self.text(letter.encode_utf8(&mut [0; 4]));
        }
        if let Some(text) = resolve_xml_entity(reference) {
            return self.text(text);
        }
        if entity_depth == MAX_ENTITY_DEPTH {
            return Err(self
                .place
                .error(format!("entities nest more than {MAX_ENTITY_DEPTH} deep; is there a cycle?")));
        }
        let entities = Rc::clone(&self.entities);
        let text = replacement(reference, &entities, self.budget).map_err(|cause| self.place.error(cause))?;
        let depth_before = self.open.len();
        self.read_events(text, entity_depth + 1)?;
        if self.open.len() != depth_before {
            return Err(self.place.error(format!("the entity `&{};` leaves an element open", &**reference)));
        }
        Ok(())
    }

    fn attribute(&mut self, element: &BytesStart<'_>, name: &str) -> Result<Option<String>, ConfigError> {
        let Some(attribute) =
            element.try_get_attribute(name).map_err(|error| self.place.error(error.to_string()))?
        else {
            return Ok(None);
        };
        // quick-xml takes no error from the closure, so the cause is kept here.
        let mut refusal = None;
        let value = attribute.normalized_value_with(XmlVersion::Implicit1_0, MAX_ENTITY_DEPTH, |entity| {
            resolve_xml_entity(entity).or_else(|| {
                replacement(entity, &self.entities, self.budget).map_err(|cause| refusal = Some(cause)).ok()
            })
        });
        match value {
            Ok(value) => Ok(Some(value.into_owned())),
            Err(error) => Err(self.place.error(refusal.unwrap_or_else(|| error.to_string()))),
        }
    }
}

fn replacement<'a>(name: &str, entities: &'a Entities, budget: &mut Budget) -> Result<&'a str, String> {
    let text = entities.replacement(name)?;
    budget.spend_on_entity(text)?;
    Ok(text)
}

fn is_true(text: &str) -> bool {
    parse_bool(text.trim()) == Some(true)
}

/// Valid UTF-8 is read as such whatever it declares, since editors change an encoding and leave the declaration.
pub(super) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (text, _, has_errors) = UTF_8.decode(bytes);
    match declared_in(&text) {
        Some(declared) if has_errors => declared.decode(bytes).0,
        _ => text,
    }
}

fn declared_in(text: &str) -> Option<&'static Encoding> {
    let Ok(Event::Decl(declaration)) = Reader::from_str(text.trim_start()).read_event() else { return None };
    // A declaration that could be read without a byte order mark is not in UTF-16, whatever it says.
    Encoding::for_label(declaration.encoding()?.ok()?.as_bytes()).map(Encoding::output_encoding)
}

/// Bytes that could not be decoded do no harm in a comment, but would change a setting.
pub(super) fn check_decoded(key: &str, value: &str, place: &FileLine) -> Result<(), ConfigError> {
    if [key, value].iter().any(|text| text.contains([char::REPLACEMENT_CHARACTER, '\0'])) {
        return Err(place.error(
            "this is not UTF-8; save the file as UTF-8, or declare its encoding, \
             as in `<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>`",
        ));
    }
    Ok(())
}

/// The entities that a `DOCTYPE` declares. quick-xml hands that over as text.
#[derive(Default)]
pub(super) struct Entities(HashMap<String, Entity>);

enum Entity {
    Internal(String),
    External,
}

const QUOTES: [char; 2] = ['"', '\''];

impl Entities {
    pub(super) fn declared_in(doctype: &str) -> Self {
        let mut entities = HashMap::new();
        let mut rest = doctype;
        while let Some(start) = rest.find(['<', '"', '\'']) {
            rest = &rest[start..];
            if let Some((name, entity)) = declaration(rest) {
                // In XML the first declaration binds.
                entities.entry(name.to_owned()).or_insert(entity);
            }
            rest = after_token(rest);
        }
        Self(entities)
    }

    /// The text that `&name;` stands for. It may hold markup and further references.
    pub(super) fn replacement(&self, name: &str) -> Result<&str, String> {
        match self.0.get(name) {
            Some(Entity::Internal(text)) => Ok(text),
            Some(Entity::External) => {
                Err(format!("`&{name};` is an external entity; use an include instead"))
            }
            None => Err(format!("the entity `&{name};` is not declared; for `&` itself write `&amp;`")),
        }
    }
}

/// The `<!ENTITY name "text">` at the start of `text`, if there is one.
fn declaration(text: &str) -> Option<(&str, Entity)> {
    let after_keyword = text.strip_prefix("<!ENTITY")?.trim_start();
    let (name, definition) =
        after_keyword.split_at(after_keyword.find(|it: char| it.is_whitespace() || it == '<')?);
    let definition = definition.trim_start();
    match definition.chars().next().filter(|first| QUOTES.contains(first)) {
        Some(quote) => Some((name, Entity::Internal(definition[1..].split_once(quote)?.0.to_owned()))),
        None => Some((name, Entity::External)),
    }
}

/// Skips a comment, an instruction or a quoted text, in which nothing is declared, or else one `<`.
fn after_token(text: &str) -> &str {
    let pairs = [("<!--", "-->"), ("<?", "?>"), ("\"", "\""), ("'", "'")];
    match pairs.into_iter().find_map(|(open, close)| Some((text.strip_prefix(open)?, close))) {
        Some((inside, close)) => inside.split_once(close).map_or("", |(_, after)| after),
        None => &text[1..],
    }
}

const MAX_ENTITY_BYTES: usize = 1 << 20;

/// What a file and those that it includes may use up together.
#[derive(Default)]
pub(super) struct Budget {
    pub(super) includes: Includes,
    entity_bytes: usize,
}

impl Budget {
    /// Accounts for one use of an entity.
    pub(super) fn spend_on_entity(&mut self, replacement: &str) -> Result<(), String> {
        self.entity_bytes += replacement.len();
        if self.entity_bytes > MAX_ENTITY_BYTES {
            return Err(format!("entities expand to more than {} MiB", MAX_ENTITY_BYTES >> 20));
        }
        Ok(())
    }
}

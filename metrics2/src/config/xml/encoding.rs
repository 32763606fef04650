//! Turns the bytes of an XML file into text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::Reader;
use quick_xml::events::Event;

use crate::config::error::{ConfigError, FileLine};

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

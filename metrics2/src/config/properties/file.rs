//! Reads properties files: their lines, includes and variables.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::collections::btree_map::Entry;
use std::iter::Peekable;
use std::path::{Path, PathBuf};
use std::str::Chars;

use super::{COMMENT_IN_VALUE, MetricsConfig, PropertiesEntry};
use crate::config::error::{ConfigError, FileLine, invalid};
use crate::config::files::{Includes, is_remote, read_bytes};
use crate::config::system_properties::system_property;

const MAX_KEYS: usize = 10_000;
/// For the items of all keys together.
const MAX_ITEMS: usize = 100_000;
/// For the keys with a `*`, of which each sink and source has a copy.
const MAX_SHARED_BYTES: usize = 16 << 20;

/// What a file and those that it includes have used up together.
#[derive(Default)]
struct Budget {
    includes: Includes,
    items: usize,
    expanded_bytes: usize,
}

impl MetricsConfig {
    /// Reads a file with those that it includes, and replaces its variables.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, a setting is not UTF-8, an escape is malformed, variables form a cycle, or a limit is passed.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let (mut written, mut budget) = (Self::new(), Budget::default());
        written.add_file(path.as_ref(), &read_bytes(path.as_ref())?, &mut budget)?;

        let mut config = written.clone();
        let mut variables = Variables { config: &written, expanded_bytes: &mut budget.expanded_bytes };
        for PropertiesEntry { key, items, place, .. } in config.settings.values_mut() {
            for item in items {
                *item = variables.expand(item).map_err(|cause| invalid(place.as_ref(), key, cause))?;
            }
        }
        config.check_shared_keys().map(|()| config)
    }

    /// Reads the file that Hadoop would: `hadoop-metrics2-<prefix>.properties`, else `hadoop-metrics2.properties`.
    /// Each is looked for in the working directory, the home directory and `$HADOOP_CONF_DIR`. With neither, the
    /// result is [`new`](Self::new).
    ///
    /// # Errors
    ///
    /// As [`from_file`](Self::from_file).
    pub fn find(prefix: &str) -> Result<Self, ConfigError> {
        let class_path = std::env::var_os("HADOOP_CONF_DIR").map(PathBuf::from);
        let folders: Vec<PathBuf> =
            [Some(PathBuf::new()), std::env::home_dir(), class_path].into_iter().flatten().collect();
        Self::find_in(prefix, &folders)
    }

    /// As [`find`](Self::find), in folders of the caller's.
    ///
    /// # Errors
    ///
    /// As [`from_file`](Self::from_file).
    pub fn find_in(prefix: &str, folders: &[impl AsRef<Path>]) -> Result<Self, ConfigError> {
        let names = [
            format!("hadoop-metrics2-{}.properties", prefix.to_lowercase()),
            "hadoop-metrics2.properties".to_owned(),
        ];
        let mut files =
            names.iter().flat_map(|name| folders.iter().map(move |folder| folder.as_ref().join(name)));
        files.find(|file| file.is_file()).map_or_else(|| Ok(Self::new()), Self::from_file)
    }

    fn add_file(&mut self, file: &Path, bytes: &[u8], budget: &mut Budget) -> Result<(), ConfigError> {
        let mut place = FileLine { file: file.into(), line: 0 };
        let (text, _, has_bad_bytes) = encoding_rs::UTF_8.decode(bytes);
        for line in lines(&text) {
            place.line = line.number;
            let (key, items) = line.key_and_items().map_err(|cause| place.error(cause))?;
            check_decoded(&key, &line.text, has_bad_bytes, &place)?;
            let comment = line.has_bare_hash().then(|| place.clone());
            if comment.is_some() {
                log::warn!("{}", place.error(COMMENT_IN_VALUE).for_key(&key));
            }
            budget.items += items.len().max(1);
            if budget.items > MAX_ITEMS {
                return Err(place.error(too_many_items()));
            }

            let is_optional = key.eq_ignore_ascii_case("includeoptional");
            if !is_optional && !key.eq_ignore_ascii_case("include") {
                self.append(key, items, &place, comment)?;
                continue;
            }
            for item in items {
                let mut variables = Variables { config: self, expanded_bytes: &mut budget.expanded_bytes };
                let path = variables.expand(&item).map_err(|cause| place.error(cause))?;
                match budget.includes.open(&path, &place)? {
                    (file, Some(bytes)) => {
                        self.add_file(&file, &bytes, budget).map(|()| budget.includes.close())?
                    }
                    (_, None) if is_remote(&path) => {
                        let refusal =
                            place.error(format!("cannot include {path:?}: only local files are read"));
                        if !is_optional {
                            return Err(refusal);
                        }
                        log::warn!("{refusal}");
                    }
                    (_, None) if is_optional => {}
                    (file, None) => {
                        return Err(place.error(format!("cannot include {}: no such file", file.display())));
                    }
                }
            }
        }
        Ok(())
    }

    /// Each sink, and each source with a filter, gets its own copy of the keys with a `*` and compiles their patterns.
    fn check_shared_keys(&self) -> Result<(), ConfigError> {
        let owners = self.settings.keys().filter_map(|key| owner_of(key)).collect::<BTreeSet<_>>().len();
        let (mut item_count, mut bytes) = (0, 0);
        let shared = self.settings.values().filter(|setting| setting.key.contains('*'));
        for PropertiesEntry { key, items, place, .. } in shared {
            item_count += items.len().max(1);
            bytes += key.len() + items.iter().map(String::len).sum::<usize>();
            if owners * item_count > MAX_ITEMS || owners.saturating_mul(bytes) > MAX_SHARED_BYTES {
                let cause = format!(
                    "the keys with a `*` count for each of the {owners} sinks and sources, \
                     and so come to {} or {} MiB",
                    too_many_items(),
                    MAX_SHARED_BYTES >> 20
                );
                return Err(invalid(place.as_ref(), key, cause));
            }
        }
        Ok(())
    }

    fn append(
        &mut self,
        key: String,
        items: Vec<String>,
        place: &FileLine,
        comment: Option<FileLine>,
    ) -> Result<(), ConfigError> {
        if items.iter().any(|item| item.len() > 1 && item.starts_with('"') && item.ends_with('"')) {
            log::warn!("{}", place.error("the quotes are part of the value").for_key(&key));
        }
        let is_full = self.settings.len() == MAX_KEYS;
        match self.settings.entry(key.to_ascii_lowercase()) {
            Entry::Vacant(_) if is_full => return Err(place.error(format!("more than {MAX_KEYS} keys"))),
            Entry::Vacant(entry) => {
                _ = entry.insert(PropertiesEntry { key, items, place: Some(place.clone()), comment })
            }
            Entry::Occupied(mut entry) => {
                log::warn!(
                    "{}",
                    place.error("set again: a list grows, and a single value stays the first").for_key(&key)
                );
                let entry = entry.get_mut();
                entry.items.extend(items);
                entry.comment = entry.comment.take().or(comment);
            }
        }
        Ok(())
    }
}

/// The kind and the name of the sink, or of the source with a filter, that a key in lower case is about.
fn owner_of(key: &str) -> Option<(&'static str, &str)> {
    let sink = || Some(("sink", key.split_once(".sink.")?.1.split_once('.')?.0));
    let source = || Some(("source", key.split_once(".source.")?.1.split_once(".filter.")?.0));
    sink().or_else(source).filter(|(_, name)| !name.starts_with('*'))
}

/// A properties file declares no encoding. A letter in another one, such as Latin-1, does no harm only in a comment.
fn check_decoded(key: &str, line: &str, has_bad_bytes: bool, place: &FileLine) -> Result<(), ConfigError> {
    if line.contains('\0') {
        return Err(place.error("this is not UTF-8; save the file as UTF-8, or as UTF-16 with a BOM"));
    }
    if has_bad_bytes && line.contains(char::REPLACEMENT_CHARACTER) {
        let cause = "this is not UTF-8; save the file as UTF-8, or write an escape such as `\\u00e9`";
        return Err(place.error(cause).for_key(key));
    }
    Ok(())
}

fn too_many_items() -> String {
    format!("more than {MAX_ITEMS} values")
}

/// A key and its value, both still escaped.
pub(super) struct LogicalLine {
    pub(super) number: usize,
    text: String,
}

/// The syntax of a properties file, as Commons Configuration reads it for Hadoop.
///
/// Joins continued lines, and leaves out comments and blank ones.
pub(super) fn lines(text: &str) -> impl Iterator<Item = LogicalLine> {
    let physical = text.lines().flat_map(|line| line.split('\r')).map(str::trim).zip(1..);
    let mut kept = physical.filter(|(line, _)| !line.is_empty() && !line.starts_with(['#', '!']));
    std::iter::from_fn(move || {
        let (mut part, number) = kept.next()?;
        let mut text = String::new();
        while (part.len() - part.trim_end_matches('\\').len()) % 2 == 1 {
            text.push_str(&part[..part.len() - 1]);
            part = kept.next().map_or("", |(next, _)| next);
        }
        Some(LogicalLine { number, text: text + part })
    })
}

impl LogicalLine {
    fn has_bare_hash(&self) -> bool {
        self.text.match_indices('#').any(|(position, _)| !self.text[..position].ends_with('\\'))
    }

    pub(super) fn key_and_items(&self) -> Result<(String, Vec<String>), String> {
        let mut letters = self.text.chars().peekable();
        let key =
            unescape_until(&mut letters, |letter| matches!(letter, '=' | ':') || letter.is_whitespace())?;
        while letters.next_if(|letter| letter.is_whitespace()).is_some() {}
        letters.next_if(|letter| matches!(letter, '=' | ':'));

        let mut items = Vec::new();
        loop {
            let item = unescape_until(&mut letters, |letter| letter == ',')?.trim().to_owned();
            if letters.next().is_none() {
                if !item.is_empty() {
                    items.push(item);
                }
                return Ok((key, items));
            }
            if items.len() == MAX_ITEMS {
                return Err(too_many_items());
            }
            items.push(item);
        }
    }
}

fn unescape_until(
    letters: &mut Peekable<Chars<'_>>,
    is_end: impl Fn(char) -> bool,
) -> Result<String, String> {
    // A letter beyond 16 bits is written as two escapes.
    let mut units = Vec::new();
    while let Some(letter) = letters.next_if(|&letter| !is_end(letter)) {
        let letter = match (letter, letters.next_if(|&next| letter == '\\' && is_escapable(next))) {
            (_, Some('u')) => {
                let digits: String = letters.take(4).collect();
                let unit = u16::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 4);
                units.push(unit.ok_or("`\\u` needs four hex digits; for a backslash itself write `\\\\`")?);
                continue;
            }
            (_, Some('t')) => '\t',
            (_, Some('n')) => '\n',
            (_, Some('r')) => '\r',
            (_, Some('f')) => '\x0c',
            (_, Some(itself)) | (itself, None) => itself,
        };
        units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).map_err(|_| "a `\\u` escape is half of a pair".to_owned())
}

/// Before any other letter a backslash stays, as in the regular expression `\d`.
fn is_escapable(letter: char) -> bool {
    "utnrf\\,:=#! '\"".contains(letter)
}

const MAX_DEPTH: usize = 20;
const MAX_EXPANDED_BYTES: usize = 16 << 20;

/// `${key}`, `${env:NAME}`, `${sys:name}` and `${name:-default}` in values.
struct Variables<'a> {
    config: &'a MetricsConfig,
    /// What the variables of the whole file have come to.
    expanded_bytes: &'a mut usize,
}

impl<'a> Variables<'a> {
    /// A variable that is not bound stays as written.
    fn expand(&mut self, text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        self.append(text, 0, &mut expanded).map(|()| expanded)
    }

    fn append(&mut self, mut text: &str, depth: usize, expanded: &mut String) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("its variables form a cycle, or nest more than {MAX_DEPTH} deep"));
        }
        while let Some((before, rest)) = text.split_once("${")
            && let Some((variable, after)) = rest.split_once('}')
        {
            expanded.push_str(before);
            match self.value(variable) {
                Some(value) => {
                    *self.expanded_bytes += value.len();
                    if *self.expanded_bytes > MAX_EXPANDED_BYTES {
                        return Err(format!(
                            "variables expand to more than {} MiB",
                            MAX_EXPANDED_BYTES >> 20
                        ));
                    }
                    self.append(&value, depth + 1, expanded)?;
                }
                None => expanded.extend(["${", variable, "}"]),
            }
            text = after;
        }
        expanded.push_str(text);
        Ok(())
    }

    fn value(&self, variable: &str) -> Option<Cow<'a, str>> {
        let (name, default) =
            variable.split_once(":-").map_or((variable, None), |(name, default)| (name, Some(default)));
        let value = match name.split_once(':') {
            Some(("env", name)) => std::env::var(name).ok().map(Cow::Owned),
            Some(("sys", name)) => system_property(name).map(Cow::Owned),
            _ => self.config.get(name).map(|items| items.first().map_or("", String::as_str).into()),
        };
        value.or_else(|| default.map(|default| default.to_owned().into()))
    }
}

//! Hadoop's XML configuration, such as `yarn-site.xml`.

mod document;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

pub use self::document::XmlFile;
use super::error::{ConfigError, FileLine, invalid};
use super::parse_bool;
use super::system_properties::system_property;

/// Keys and values from Hadoop's XML files, such as `yarn-site.xml`.
///
/// It knows `final`, properties written as attributes, entities that the file defines, and includes of local
/// files. `${key}`, `${env.NAME}`, `${user.name}` and `${user.home}` are replaced when a value is read. Nothing is ever
/// fetched from the network.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let file = folder.path().join("yarn-site.xml");
/// std::fs::write(&file, r#"
///     <configuration>
///       <property><name>hour</name><value>60</value></property>
///       <property name="buckets" value="${hour}, 300" final="true"/>
///     </configuration>"#)?;
///
/// let mut configuration = metrics2::config::Configuration::new();
/// configuration.add_file(&file)?;
/// assert_eq!(configuration.get_int("hour")?, Some(60));
/// assert_eq!(configuration.get_list("buckets")?.unwrap(), ["60", "300"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Configuration {
    settings: BTreeMap<String, XmlEntry>,
    final_keys: BTreeSet<String>,
}

#[derive(Clone, Debug)]
struct XmlEntry {
    /// As written, with its variables.
    text: String,
    /// `None` if it was set in code.
    place: Option<FileLine>,
}

/// One `<property>`.
#[derive(Debug)]
struct Property {
    name: String,
    value: Option<String>,
    is_final: bool,
    place: FileLine,
}

impl Configuration {
    /// A configuration with no keys.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a file. Its values replace earlier ones, unless those are final.
    ///
    /// # Errors
    ///
    /// If the file or one that it includes cannot be read, is not well-formed, or passes a limit. Nothing has
    /// changed then. [`ConfigError::io_kind`] is `NotFound` only if this very file is missing.
    pub fn add_file(&mut self, path: impl AsRef<Path>) -> Result<(), ConfigError> {
        self.add_xml(&XmlFile::read(path)?)
    }

    /// As [`add_file`](Self::add_file), for a file that has been read already.
    ///
    /// # Errors
    ///
    /// If it is not well-formed or passes a limit, or if a file that it includes does or cannot be read.
    pub fn add_xml(&mut self, file: &XmlFile) -> Result<(), ConfigError> {
        for Property { name, value, is_final, place } in file.properties()? {
            if self.final_keys.contains(&name) {
                if value.is_some_and(|value| self.text(&name) != Some(&value)) {
                    log::warn!("{}", place.error("ignored, because the key is final").for_key(&name));
                }
                continue;
            }
            if is_final {
                self.final_keys.insert(name.clone());
            }
            if let Some(text) = value {
                self.settings.insert(name, XmlEntry { text, place: Some(place) });
            }
        }
        Ok(())
    }

    /// Sets a value, even that of a final key: `final` binds files only.
    pub fn set(&mut self, key: &str, value: impl Into<String>) {
        self.settings.insert(key.to_owned(), XmlEntry { text: value.into(), place: None });
    }

    /// The value of `key`, untrimmed, with its variables replaced up to the first one that is not bound.
    ///
    /// # Errors
    ///
    /// If its variables form a cycle, take 20 replacements, or make it longer than 1 MiB.
    pub fn get(&self, key: &str) -> Result<Option<String>, ConfigError> {
        let expand = |text: &str| expand(text, |name| self.text(name));
        self.text(key).map(expand).transpose().map_err(|cause| self.invalid(key, cause))
    }

    /// The value of `key` as `true` or `false`, in any case and with any space around it.
    ///
    /// # Errors
    ///
    /// If it is anything else, or as [`get`](Self::get).
    pub fn get_bool(&self, key: &str) -> Result<Option<bool>, ConfigError> {
        self.get_as(key, "true or false", parse_bool)
    }

    /// The value of `key` as a decimal or, after `0x`, a hexadecimal integer, with any space around it.
    ///
    /// # Errors
    ///
    /// If it is anything else, or as [`get`](Self::get).
    pub fn get_int(&self, key: &str) -> Result<Option<i64>, ConfigError> {
        self.get_as(key, "a whole number of at most 64 bits", parse_int)
    }

    /// The trimmed items of `key`, which commas or line breaks separate. Empty items at the end are dropped.
    ///
    /// # Errors
    ///
    /// As [`get`](Self::get).
    pub fn get_list(&self, key: &str) -> Result<Option<Vec<String>>, ConfigError> {
        Ok(self.get(key)?.as_deref().map(parse_list))
    }

    /// Whether a file has marked `key` as final.
    pub fn is_final(&self, key: &str) -> bool {
        self.final_keys.contains(key)
    }

    /// Every key that has a value, sorted.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.settings.keys().map(String::as_str)
    }

    /// An error for a value that the caller cannot use. It names `key`, and the file and line that set it.
    pub fn invalid(&self, key: &str, cause: impl Into<String>) -> ConfigError {
        invalid(self.settings.get(key).and_then(|setting| setting.place.as_ref()), key, cause)
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(|setting| setting.text.as_str())
    }

    fn get_as<T>(
        &self,
        key: &str,
        expected: &str,
        parse: fn(&str) -> Option<T>,
    ) -> Result<Option<T>, ConfigError> {
        let refuse = |text: &str| self.invalid(key, format!("expected {expected}, found {text:?}"));
        self.get(key)?.map(|text| parse(text.trim()).ok_or_else(|| refuse(text.trim()))).transpose()
    }
}

fn parse_int(text: &str) -> Option<i64> {
    match text.split_once(['x', 'X']) {
        Some(("0", digits)) if !digits.starts_with(['+', '-']) => i64::from_str_radix(digits, 16).ok(),
        Some(("-0", digits)) => i64::from_str_radix(&format!("-{digits}"), 16).ok(),
        _ => text.parse().ok(),
    }
}

fn parse_list(text: &str) -> Vec<String> {
    let mut items = Vec::new();
    for between_commas in
        text.trim_end_matches(|last: char| last == ',' || last.is_whitespace()).split_terminator(',')
    {
        match between_commas.trim() {
            "" => items.push(String::new()),
            lines => {
                items.extend(lines.lines().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned))
            }
        }
    }
    items
}

/// Hadoop's limit.
const MAX_REPLACEMENTS: usize = 20;
const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// `${key}`, `${env.NAME}` and `${user.name}` in values.
///
/// Replaces variables from the left, innermost first, until one is not bound.
fn expand<'a>(text: &str, value_of: impl Fn(&str) -> Option<&'a str>) -> Result<String, String> {
    let mut expanded = text.to_owned();
    for _ in 0..MAX_REPLACEMENTS {
        let Some(range) = first_variable(&expanded) else {
            return Ok(expanded);
        };
        let variable = &expanded[range.clone()];
        let name = &variable[2..variable.len() - 1];
        let from_process = from_environment(name).or_else(|| system_property(name));
        let Some(value) = from_process.map(Cow::Owned).or_else(|| value_of(name).map(Cow::Borrowed)) else {
            return Ok(expanded);
        };
        // Hadoop leaves the whole value as written when a variable holds itself.
        if value.contains(variable) {
            return Ok(text.to_owned());
        }
        if expanded.len() - variable.len() + value.len() > MAX_EXPANDED_BYTES {
            return Err(format!("its variables expand to more than {} MiB", MAX_EXPANDED_BYTES >> 20));
        }
        expanded.replace_range(range, &value);
    }
    Err(format!("its variables form a cycle, or take {MAX_REPLACEMENTS} or more replacements"))
}

/// The first `${name}` whose name is not empty and has no `$` or space.
fn first_variable(text: &str) -> Option<Range<usize>> {
    text.match_indices("${").find_map(|(start, _)| {
        let after_brace = &text[start + 2..];
        let length = after_brace.find(['}', '$', ' '])?;
        (length > 0 && after_brace[length..].starts_with('}')).then_some(start..start + length + 3)
    })
}

/// `env.NAME`, `env.NAME-default` (if unset) or `env.NAME:-default` (if unset or empty).
fn from_environment(variable: &str) -> Option<String> {
    let read = |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    let wanted = variable.strip_prefix("env.")?;
    let Some((name, default)) = wanted.split_once('-') else {
        return read(wanted);
    };
    let value = match name.strip_suffix(':') {
        Some(name) => read(name).filter(|value| !value.is_empty()),
        None => read(name),
    };
    Some(value.unwrap_or_else(|| default.to_owned()))
}

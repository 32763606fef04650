//! Reads properties files: their lines, includes and variables.

use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use super::variables::Variables;
use super::{MetricsConfig, PropertiesEntry, syntax};
use crate::config::error::{ConfigError, FileLine, invalid};
use crate::config::text::{Includes, read_bytes};
use crate::config::uri::is_remote;

const MAX_KEYS: usize = 10_000;
/// For the items of all keys together.
pub(super) const MAX_ITEMS: usize = 100_000;

impl MetricsConfig {
    /// Reads a file with those that it includes, and replaces its variables.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, an escape is malformed, variables form a cycle, or a limit is passed.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let mut written = Self::new();
        written.add_file(path.as_ref(), &read_bytes(path.as_ref())?, &mut Includes::default(), &mut 0)?;

        let (mut config, mut variables) = (written.clone(), Variables::of(&written));
        for PropertiesEntry { key, items, place } in config.settings.values_mut() {
            for item in items {
                *item = variables.expand(item).map_err(|cause| invalid(place.as_ref(), key, cause))?;
            }
        }
        Ok(config)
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

    fn add_file(
        &mut self,
        file: &Path,
        bytes: &[u8],
        includes: &mut Includes,
        item_count: &mut usize,
    ) -> Result<(), ConfigError> {
        let mut place = FileLine { file: file.into(), line: 0 };
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        for line in syntax::lines(&text) {
            place.line = line.number;
            let (key, items) = line.key_and_items().map_err(|cause| place.error(cause))?;
            check_decoded(&key, &items, &place)?;
            *item_count += items.len();
            if *item_count > MAX_ITEMS {
                return Err(place.error(too_many_items()));
            }

            let is_optional = key.eq_ignore_ascii_case("includeoptional");
            if !is_optional && !key.eq_ignore_ascii_case("include") {
                self.append(key, items, &place)?;
                continue;
            }
            for item in items {
                let path = Variables::of(self).expand(&item).map_err(|cause| place.error(cause))?;
                match includes.open(&path, &place)? {
                    (file, Some(bytes)) => {
                        self.add_file(&file, &bytes, includes, item_count).map(|()| includes.close())?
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

    fn append(&mut self, key: String, items: Vec<String>, place: &FileLine) -> Result<(), ConfigError> {
        if items.iter().any(|item| item.len() > 1 && item.starts_with('"') && item.ends_with('"')) {
            log::warn!("{}", place.error("the quotes are part of the value").for_key(&key));
        }
        let is_full = self.settings.len() == MAX_KEYS;
        match self.settings.entry(key.to_ascii_lowercase()) {
            Entry::Vacant(_) if is_full => return Err(place.error(format!("more than {MAX_KEYS} keys"))),
            Entry::Vacant(entry) => {
                _ = entry.insert(PropertiesEntry { key, items, place: Some(place.clone()) })
            }
            Entry::Occupied(mut entry) => {
                log::warn!(
                    "{}",
                    place.error("set again: a list grows, and a single value stays the first").for_key(&key)
                );
                entry.get_mut().items.extend(items);
            }
        }
        Ok(())
    }
}

/// A properties file declares no encoding. A letter in another one, such as Latin-1, spoils only its own setting.
fn check_decoded(key: &str, items: &[String], place: &FileLine) -> Result<(), ConfigError> {
    let has = |letter: char| key.contains(letter) || items.iter().any(|item| item.contains(letter));
    if has('\0') {
        return Err(place.error("this is not UTF-8; save the file as UTF-8, or as UTF-16 with a BOM"));
    }
    if has(char::REPLACEMENT_CHARACTER) {
        let cause = "this is not UTF-8, so a letter is lost; save the file as UTF-8, or write an escape such as `\\u00e9`";
        log::warn!("{}", place.error(cause).for_key(key));
    }
    Ok(())
}

pub(super) fn too_many_items() -> String {
    format!("more than {MAX_ITEMS} values")
}

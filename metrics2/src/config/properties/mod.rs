//! `hadoop-metrics2.properties`.

mod filters;
mod scope;
mod sink;
mod syntax;
mod variables;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use self::filters::SourceFilters;
use self::scope::Scope;
pub use self::sink::SinkConfig;
use self::variables::Variables;
use super::error::{ConfigError, Place, invalid};
use super::text::{Includes, read_bytes};
use super::uri::is_remote;

pub(crate) const DEFAULT_PERIOD: Duration = Duration::from_secs(10);

const MAX_KEYS: usize = 10_000;
/// For the items of all keys together.
const MAX_ITEMS: usize = 100_000;

/// The settings of a running system: its sinks, periods and filters, under the keys of `hadoop-metrics2.properties`.
///
/// Each key holds a list. Keys match without regard to case.
///
/// ```
/// let mut config = metrics2::config::MetricsConfig::new();
/// config.set("*.sink.graphite.class", ["org.apache.hadoop.metrics2.sink.GraphiteSink"]);
/// config.set("namenode.sink.graphite.server_port", ["2003"]);
///
/// let sink = config.sinks("NameNode").next().unwrap();
/// assert_eq!((sink.name(), sink.get("server_port")), ("graphite", Some("2003")));
/// assert_eq!(config.sinks("DataNode").count(), 0);
/// ```
#[derive(Clone, Debug, Default)]
pub struct MetricsConfig {
    /// By key in lower case.
    settings: BTreeMap<String, Setting>,
}

#[derive(Clone, Debug)]
struct Setting {
    /// As it was first written.
    key: String,
    items: Vec<String>,
    /// `None` if it was set in code.
    place: Option<Place>,
}

impl MetricsConfig {
    /// No sinks, no filters, and a period of 10 seconds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a file with those that it includes, and replaces its variables.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, an escape is malformed, variables form a cycle, or a limit is passed.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let mut written = Self::new();
        written.add_file(path.as_ref(), &read_bytes(path.as_ref())?, &mut Includes::default(), &mut 0)?;

        let (mut config, mut variables) = (written.clone(), Variables::of(&written));
        for Setting { key, items, place } in config.settings.values_mut() {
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

    /// Replaces the items of `key`. They are taken as they are: no comma splits them, and they have no variables.
    pub fn set<S: Into<String>>(&mut self, key: &str, items: impl IntoIterator<Item = S>) {
        let setting =
            Setting { key: key.to_owned(), items: items.into_iter().map(Into::into).collect(), place: None };
        self.settings.insert(key.to_ascii_lowercase(), setting);
    }

    /// The items of exactly this key, with no fallback.
    pub fn get(&self, key: &str) -> Option<&[String]> {
        self.settings.get(&key.to_ascii_lowercase()).map(|setting| &setting.items[..])
    }

    /// Every key, as it was written.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.settings.values().map(|setting| setting.key.as_str())
    }

    /// The sinks that `prefix` has: those that some key `<prefix>.sink.<name>.<option>` names.
    pub fn sinks(&self, prefix: &str) -> impl Iterator<Item = SinkConfig> {
        let mut names = Vec::new();
        for (rest, _) in self.below(&format!("{prefix}.sink.")) {
            if let Some((name, _)) = rest.split_once('.')
                && name != "*"
            {
                names.push(name);
            }
        }
        names.dedup_by(|next, last| next.eq_ignore_ascii_case(last));
        names.into_iter().map(move |name| self.sink(prefix, name))
    }

    /// The options for the sink `name`, which need not be among [`sinks`](Self::sinks).
    pub fn sink(&self, prefix: &str, name: &str) -> SinkConfig {
        SinkConfig::new(self, prefix, name)
    }

    /// How often a system with this prefix publishes while it has no sink.
    ///
    /// # Errors
    ///
    /// If `period` or `periodMillis` is not a whole number above 0.
    pub fn period(&self, prefix: &str) -> Result<Duration, ConfigError> {
        Scope::new(self, &[format!("{prefix}."), "*.".to_owned()], |option| option.starts_with("period"))
            .tick()
    }

    /// Each setting whose key starts with `start`, with the rest of its key as written.
    fn below(&self, start: &str) -> impl Iterator<Item = (&str, &Setting)> + use<'_> {
        let (start, length) = (start.to_ascii_lowercase(), start.len());
        let found = self.settings.range(start.clone()..).take_while(move |(key, _)| key.starts_with(&start));
        found.map(move |(_, setting)| (&setting.key[length..], setting))
    }

    fn add_file(
        &mut self,
        file: &Path,
        bytes: &[u8],
        includes: &mut Includes,
        item_count: &mut usize,
    ) -> Result<(), ConfigError> {
        let mut place = Place { file: file.into(), line: 0 };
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

    fn append(&mut self, key: String, items: Vec<String>, place: &Place) -> Result<(), ConfigError> {
        if items.iter().any(|item| item.len() > 1 && item.starts_with('"') && item.ends_with('"')) {
            log::warn!("{}", place.error("the quotes are part of the value").for_key(&key));
        }
        let is_full = self.settings.len() == MAX_KEYS;
        match self.settings.entry(key.to_ascii_lowercase()) {
            Entry::Vacant(_) if is_full => return Err(place.error(format!("more than {MAX_KEYS} keys"))),
            Entry::Vacant(entry) => _ = entry.insert(Setting { key, items, place: Some(place.clone()) }),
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
fn check_decoded(key: &str, items: &[String], place: &Place) -> Result<(), ConfigError> {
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

fn too_many_items() -> String {
    format!("more than {MAX_ITEMS} values")
}

//! Finds the files that rotation has made of a log.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::feed::content::Stamp;
use crate::settings::is_packed;

/// Files that are packed in these ways are found, so that it can be said that they cannot be read.
const OTHER_PACKINGS: [&str; 6] = ["bz2", "lz4", "xz", "zip", "zst", "Z"];

/// A number of so many digits is a date.
const DATE_DIGITS: usize = 8;

#[derive(Clone, Debug)]
pub(super) struct Sibling {
    pub(super) path: PathBuf,
    pub(super) stamp: Stamp,
    /// Whether it is on the command line.
    pub(super) is_named: bool,
}

impl Sibling {
    fn at(path: PathBuf, is_named: bool) -> Option<Self> {
        let metadata = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
        Some(Self { path, stamp: Stamp::of(&metadata), is_named })
    }

    pub(super) fn can_be_unpacked(&self) -> bool {
        !self.path.extension().is_some_and(|ending| OTHER_PACKINGS.iter().any(|other| ending == *other))
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.path == other.path && self.stamp.is_of_same_file(&other.stamp)
    }
}

/// The named files in their order, and then the other rotations of `log`.
pub(super) fn list(log: &Path, named: &[PathBuf]) -> Vec<Sibling> {
    let mut found: Vec<Sibling> = named.iter().filter_map(|path| Sibling::at(path.clone(), true)).collect();
    // Behind a link, it is the target that is rotated.
    for log in [Some(log.to_owned()), fs::canonicalize(log).ok()].into_iter().flatten() {
        let folder = log.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let paths = entries.map(|entry| log.with_file_name(entry.file_name()));
        found.extend(
            paths.filter(|path| counter(&log, path).is_some()).filter_map(|it| Sibling::at(it, false)),
        );
    }
    let mut seen = HashSet::new();
    found.retain(|sibling| {
        seen.insert(fs::canonicalize(&sibling.path).unwrap_or_else(|_| sibling.path.clone()))
    });
    // While both exist, the packed one may be half written.
    let paths: HashSet<PathBuf> = found.iter().map(|sibling| sibling.path.clone()).collect();
    found.retain(|it| {
        (!is_packed(&it.path) && it.can_be_unpacked()) || !paths.contains(&it.path.with_extension(""))
    });
    found
}

pub(super) fn sort_oldest_first(log: &Path, siblings: &mut [Sibling]) {
    let number = |path: &Path| counter(log, path).filter(|it| it.len() < DATE_DIGITS)?.parse::<u32>().ok();
    let numbered = || siblings.iter().filter_map(|it| Some((number(&it.path)?, is_packed(&it.path))));
    // A packed file may have the time of its packing. Where only the lowest numbers are not yet packed, those are new.
    let is_by_number = numbered().count() == siblings.len()
        && numbered().min().is_some_and(|(_, is_packed)| !is_packed)
        && numbered().max().is_some_and(|(_, is_packed)| is_packed);
    siblings.sort_by_cached_key(|Sibling { path, stamp, .. }| {
        ((!is_by_number).then_some(stamp.modified), Reverse(number(path)), path.clone())
    });
}

/// The day in the name of a rotation of `log`, as its first digits.
pub(super) fn day_of(log: &Path, sibling: &Sibling) -> Option<String> {
    Some(counter(log, &sibling.path)?.get(..DATE_DIGITS)?.to_owned())
}

/// Whether they stand as a shell puts `log.*`, which says nothing of their age.
pub(super) fn are_in_a_shells_order(log: &Path, named: &[Sibling]) -> bool {
    let is_rotation =
        |sibling: &Sibling| counter(log, &sibling.path).is_some_and(|it| it.len() < DATE_DIGITS);
    let letters = |it: &Sibling| it.path.to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "");
    // Most locales sort without regard to dots.
    named.iter().all(is_rotation)
        && (named.is_sorted_by_key(|it| &it.path) || named.is_sorted_by_key(letters))
}

/// The digits that rotation has added, if `path` is named as a rotation of `log`.
///
/// For `events.jsonl` those are such as `events.jsonl.1`, `events.jsonl-20260301.gz`, `events.1.jsonl` and
/// `events-2026-03-01T08-00.jsonl`. `events-2.jsonl` is more likely another cluster's.
fn counter(log: &Path, path: &Path) -> Option<String> {
    let (own, name) = (log.file_name()?.to_str()?, path.file_name()?.to_str()?);
    let name = match name.rsplit_once('.') {
        Some((plain, ending)) if is_packed(path) || OTHER_PACKINGS.contains(&ending) => plain,
        _ => name,
    };
    let digits = |added: &str| {
        let added = added.strip_prefix(['.', '-', '_'])?;
        let is_counter = added.starts_with(|first: char| first.is_ascii_digit())
            && added.chars().all(|letter| letter.is_ascii_digit() || ".-_:+TZ".contains(letter));
        is_counter.then(|| added.chars().filter(char::is_ascii_digit).collect::<String>())
    };
    if let Some(added) = name.strip_prefix(own) {
        // `gzip events.jsonl` adds none.
        return if added.is_empty() && path.file_name() != log.file_name() {
            Some(String::new())
        } else {
            digits(added)
        };
    }
    let (stem, ending) = own.split_at(own.rfind('.')?);
    let added = name.strip_prefix(stem)?.strip_suffix(ending)?;
    digits(added).filter(|digits| added.starts_with('.') || digits.len() >= DATE_DIGITS)
}

#[test]
fn only_the_names_that_rotation_gives_are_taken() {
    let is_taken = |name: &str| counter(Path::new("events.jsonl"), Path::new(name)).is_some();
    let rotations = "events.jsonl.1 events.jsonl.12.gz events.jsonl-20260301.zst events.jsonl.2026-03-01 \
                     events.1.jsonl events-2026-03-01T08-00-00.000.jsonl.gz events.jsonl.gz";
    let others =
        "events.jsonl events.jsonl.bak events-2.jsonl events-b.jsonl .events.jsonl.Xa3f1c events.jsonl2";
    assert_eq!(rotations.split(' ').find(|name| !is_taken(name)), None);
    assert_eq!(others.split(' ').find(|name| is_taken(name)), None);
}

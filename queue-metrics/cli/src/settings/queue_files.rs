//! Which of YARN's two queue files counts. A fault in one is a warning, since the figures can do without it.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytes;
use metrics2::config::{ConfigError, Configuration};
use queue_metrics::QueueDefinitions;
use quick_xml::Reader;
use quick_xml::events::Event;

use super::conf::{CAPACITY_FILE, FAIR_FILE, SCHEDULER_CLASS, is_scheduler};
use crate::messages::report;

const ROOT_KEYS: &str = "yarn.scheduler.capacity.root.";
const ROOT_QUEUES: &str = "yarn.scheduler.capacity.root.queues";
const ALLOCATION_FILE: &str = "yarn.scheduler.fair.allocation.file";

/// Room for any licence that comes before a file's first element.
const MAX_PROLOG_BYTES: u64 = 1 << 20;

/// The queue files that `--conf` has come across.
#[derive(Default)]
pub(super) struct QueueFiles {
    /// The last fair file that was named itself.
    pub(super) named_fair: Option<PathBuf>,
    /// The last one in a folder.
    pub(super) found_fair: Option<PathBuf>,
    /// A folder's, if another scheduler was chosen by then.
    pub(super) unread_capacity: Option<PathBuf>,
    /// Where a relative name is looked for, in order.
    pub(super) folders: Vec<PathBuf>,
}

impl QueueFiles {
    pub(super) fn definitions(
        self,
        configuration: &Configuration,
    ) -> Result<Option<QueueDefinitions>, ConfigError> {
        let has_capacity_queues = configuration.keys().any(|key| key == ROOT_QUEUES);
        let (is_capacity, is_fair) =
            (is_scheduler(configuration, "capacity")?, is_scheduler(configuration, "fair")?);
        if !is_capacity {
            let read = has_capacity_queues.then(|| PathBuf::from(CAPACITY_FILE));
            warn_of_other_file(self.unread_capacity.as_ref().or(read.as_ref()), "CapacityScheduler");
        }
        if is_capacity && !has_capacity_queues {
            warn_of_unlisted_queues(configuration);
            if let Some(file) = self.unread_capacity.as_deref().map(Path::display) {
                report(format_args!(
                    "warning: {file} was not read, because its folder chose another scheduler; name it in a --conf of its own"
                ));
            }
        }
        if !is_fair {
            warn_of_other_file(self.named_fair.as_ref().or(self.found_fair.as_ref()), "FairScheduler");
        }
        let read = if is_fair {
            self.fair_file(configuration).map(|file| QueueDefinitions::from_fair_file(file, configuration))
        } else {
            (is_capacity && has_capacity_queues)
                .then(|| QueueDefinitions::from_capacity_configuration(configuration))
        };
        let warn = |error| report(format_args!("warning: {error}; going on without the queue definitions"));
        Ok(read.and_then(|read| read.map_err(warn).ok()))
    }

    fn fair_file(self, configuration: &Configuration) -> Option<PathBuf> {
        if self.named_fair.is_some() {
            return self.named_fair;
        }
        let name = configuration.get(ALLOCATION_FILE).unwrap_or_else(|error| {
            report(format_args!("warning: {error}; looking for {FAIR_FILE}"));
            None
        });
        let Some(name) = name.filter(|name| !name.trim().is_empty()) else { return self.found_fair };
        let name = Path::new(name.trim());
        let found = self.folders.iter().rev().map(|folder| folder.join(name)).find(|file| file.exists());
        Some(found.unwrap_or_else(|| name.to_owned()))
    }
}

fn warn_of_other_file(file: Option<&PathBuf>, class: &str) {
    if let Some(file) = file {
        let file = file.display();
        report(format_args!(
            "warning: the queues of {file} are ignored; to use them, set {SCHEDULER_CLASS} to {class}"
        ));
    }
}

/// A queue's key without the list of root's children is most likely a slip, such as `root.queue`.
fn warn_of_unlisted_queues(configuration: &Configuration) {
    if let Some(key) = configuration.keys().find(|key| key.starts_with(ROOT_KEYS)) {
        report(format_args!("warning: {key} is ignored, because no queues are listed in {ROOT_QUEUES}"));
    }
}

/// Whether its first element is `<allocations>`. Only a regular file can be read twice, so no other is looked into.
pub(super) fn is_fair_file(path: &Path) -> bool {
    let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return false };
    let mut reader = Reader::from_reader(BufReader::new(DecodeReaderBytes::new(file).take(MAX_PROLOG_BYTES)));
    let mut buffer = Vec::new();
    loop {
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(element) | Event::Empty(element)) => {
                return element.name().as_ref().eq_ignore_ascii_case("allocations");
            }
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
}

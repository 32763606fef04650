//! Which of YARN's two queue files counts.

use std::path::{Path, PathBuf};

use metrics2::config::{ConfigError, Configuration, XmlFile};
use queue_metrics::{DefinitionError, QueueDefinitions};

use super::conf::{CAPACITY_FILE, SCHEDULER_CLASS, is_scheduler};
use crate::messages::report;

const ROOT_KEYS: &str = "yarn.scheduler.capacity.root.";
const ROOT_QUEUES: &str = "yarn.scheduler.capacity.root.queues";
/// With either of these, root needs no listed queues.
const ROOT_SWITCHES: [&str; 2] = ["auto-queue-creation-v2.enabled", "auto-create-child-queue.enabled"];
const ALLOCATION_FILE: &str = "yarn.scheduler.fair.allocation.file";

/// The queue files that `--conf` has come across.
#[derive(Default)]
pub(super) struct QueueFiles {
    /// The last fair file that was named itself.
    pub(super) named_fair: Option<XmlFile>,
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
    ) -> Result<Option<QueueDefinitions>, DefinitionError> {
        let is_on =
            |switch| configuration.get_bool(&format!("{ROOT_KEYS}{switch}")).is_ok_and(|on| on == Some(true));
        let has_capacity_queues =
            configuration.keys().any(|key| key == ROOT_QUEUES) || ROOT_SWITCHES.into_iter().any(is_on);
        let (is_capacity, is_fair) =
            (is_scheduler(configuration, "capacity")?, is_scheduler(configuration, "fair")?);
        if !is_capacity {
            let read = has_capacity_queues.then_some(Path::new(CAPACITY_FILE));
            warn_of_other_file(self.unread_capacity.as_deref().or(read), "CapacityScheduler");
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
            let named = self.named_fair.as_ref().map(XmlFile::path);
            warn_of_other_file(named.or(self.found_fair.as_deref()), "FairScheduler");
        }
        let read = if is_fair {
            self.fair_file(configuration)?.map(|file| QueueDefinitions::from_fair_xml(&file, configuration))
        } else {
            (is_capacity && has_capacity_queues)
                .then(|| QueueDefinitions::from_capacity_configuration(configuration))
        };
        read.transpose()
    }

    fn fair_file(self, configuration: &Configuration) -> Result<Option<XmlFile>, ConfigError> {
        if self.named_fair.is_some() {
            return Ok(self.named_fair);
        }
        let Some(name) = configuration.get(ALLOCATION_FILE)?.filter(|name| !name.trim().is_empty()) else {
            return self.found_fair.map(XmlFile::read).transpose();
        };
        let name = Path::new(name.trim());
        let found = self.folders.iter().rev().map(|folder| folder.join(name)).find(|file| file.exists());
        match XmlFile::read(found.as_deref().unwrap_or(name)) {
            Ok(file) => Ok(Some(file)),
            Err(error) => {
                Err(configuration.invalid(ALLOCATION_FILE, format!("{error}; name the file with --conf")))
            }
        }
    }
}

fn warn_of_other_file(file: Option<&Path>, class: &str) {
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

//! The files of `--conf`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use metrics2::config::{ConfigError, Configuration, XmlFile};
use queue_metrics::{QueueDefinitions, QueueTree, QueueTreeBuilder};

use super::Rules;
use super::queue_files::QueueFiles;

/// What a resource manager reads under any scheduler, in its order.
const SITE_FILES: [&str; 3] = ["core-site.xml", "yarn-site.xml", "resource-types.xml"];
pub(super) const CAPACITY_FILE: &str = "capacity-scheduler.xml";
pub(super) const FAIR_FILE: &str = "fair-scheduler.xml";

pub(super) const SCHEDULER_CLASS: &str = "yarn.resourcemanager.scheduler.class";

/// The tree that these files and folders describe, after the values that it has taken from them.
pub(super) fn load(paths: &[PathBuf]) -> anyhow::Result<(BTreeMap<String, String>, QueueTreeBuilder)> {
    let (configuration, definitions) = read(paths)?;
    let tree = QueueTree::builder().configure(&configuration)?;
    Ok((Rules::values_in(&configuration)?, definitions.into_iter().fold(tree, QueueTreeBuilder::definitions)))
}

/// What these files and folders hold now, with the queues of the scheduler that they choose, if they define any.
pub(super) fn read(paths: &[PathBuf]) -> anyhow::Result<(Configuration, Option<QueueDefinitions>)> {
    let (mut configuration, mut queue_files) = (Configuration::new(), QueueFiles::default());
    for path in paths {
        if path.is_dir() {
            add_folder(&mut configuration, &mut queue_files, path)?;
            continue;
        }
        let file = XmlFile::read(path)?;
        if file.first_element().is_some_and(|name| name.eq_ignore_ascii_case("allocations")) {
            queue_files.named_fair = Some(file);
        } else {
            configuration.add_xml(&file)?;
            queue_files.folders.extend(path.parent().map(Path::to_owned));
        }
    }
    let definitions = queue_files.definitions(&configuration)?;
    Ok((configuration, definitions))
}

fn add_folder(
    configuration: &mut Configuration,
    queue_files: &mut QueueFiles,
    folder: &Path,
) -> anyhow::Result<()> {
    let mut has_any = false;
    for name in SITE_FILES {
        has_any |= add_if_present(configuration, &folder.join(name))?;
    }
    let (capacity, fair) = (folder.join(CAPACITY_FILE), folder.join(FAIR_FILE));
    if is_scheduler(configuration, "capacity")? {
        has_any |= add_if_present(configuration, &capacity)?;
    } else if capacity.exists() {
        (has_any, queue_files.unread_capacity) = (true, Some(capacity));
    }
    if fair.exists() {
        (has_any, queue_files.found_fair) = (true, Some(fair));
    }
    queue_files.folders.push(folder.to_owned());
    ensure!(
        has_any,
        "{}: the folder has none of {}, {CAPACITY_FILE} and {FAIR_FILE}; name the file itself",
        folder.display(),
        SITE_FILES.join(", ")
    );
    Ok(())
}

/// `name` is in lower case, such as `fair`. As in Hadoop, the default is the capacity scheduler.
pub(super) fn is_scheduler(configuration: &Configuration, name: &str) -> Result<bool, ConfigError> {
    let class = configuration.get(SCHEDULER_CLASS)?.unwrap_or_else(|| "CapacityScheduler".to_owned());
    Ok(class.trim().to_ascii_lowercase().ends_with(&format!("{name}scheduler")))
}

fn add_if_present(configuration: &mut Configuration, file: &Path) -> Result<bool, ConfigError> {
    match configuration.add_file(file) {
        Err(error) if error.io_kind() == Some(ErrorKind::NotFound) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

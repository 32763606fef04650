//! The files of `--conf`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use metrics2::config::{ConfigError, Configuration};

/// What a resource manager reads under any scheduler, in its order.
const SITE_FILES: [&str; 3] = ["core-site.xml", "yarn-site.xml", "resource-types.xml"];
const CAPACITY_FILE: &str = "capacity-scheduler.xml";

pub(crate) fn load(paths: &[PathBuf]) -> anyhow::Result<Configuration> {
    let mut configuration = Configuration::new();
    for path in paths {
        if path.is_dir() {
            add_folder(&mut configuration, path)?;
        } else {
            configuration.add_file(path)?;
        }
    }
    Ok(configuration)
}

fn add_folder(configuration: &mut Configuration, folder: &Path) -> anyhow::Result<()> {
    let mut has_any = false;
    for name in SITE_FILES {
        has_any |= add_if_present(configuration, &folder.join(name))?;
    }
    let class = configuration.get("yarn.resourcemanager.scheduler.class")?;
    if class.is_none_or(|class| class.trim().to_ascii_lowercase().ends_with("capacityscheduler")) {
        has_any |= add_if_present(configuration, &folder.join(CAPACITY_FILE))?;
    }
    ensure!(
        has_any,
        "{}: the folder has none of {} and {CAPACITY_FILE}; name the file itself",
        folder.display(),
        SITE_FILES.join(", ")
    );
    Ok(())
}

fn add_if_present(configuration: &mut Configuration, file: &Path) -> Result<bool, ConfigError> {
    match configuration.add_file(file) {
        Err(error) if error.io_kind() == Some(ErrorKind::NotFound) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

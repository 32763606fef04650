//! Those of Java's system properties that mean something outside it. Hadoop's files use them as variables.

pub(super) fn system_property(name: &str) -> Option<String> {
    let folder = match name {
        "user.name" => return user_name(),
        "user.home" => std::env::home_dir()?,
        "user.dir" => std::env::current_dir().ok()?,
        "java.io.tmpdir" => std::env::temp_dir(),
        _ => return None,
    };
    Some(folder.to_string_lossy().into_owned())
}

fn user_name() -> Option<String> {
    let named = ["USER", "LOGNAME", "USERNAME"].iter().find_map(|variable| std::env::var(variable).ok());
    // A container sets none of them.
    #[cfg(target_os = "linux")]
    let named = named.or_else(account_name);
    named
}

#[cfg(target_os = "linux")]
fn account_name() -> Option<String> {
    use std::os::unix::fs::MetadataExt;

    let own_id = std::fs::metadata("/proc/self").ok()?.uid().to_string();
    let accounts = std::fs::read_to_string("/etc/passwd").ok()?;
    let account = accounts.lines().find(|account| account.split(':').nth(2) == Some(&own_id))?;
    account.split(':').next().map(str::to_owned)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn the_account_is_the_one_that_the_system_names() {
        let id = std::process::Command::new("id").arg("-un").output().unwrap();
        let expected = id.status.success().then(|| String::from_utf8_lossy(&id.stdout).trim().to_owned());
        assert_eq!(super::account_name(), expected);
    }
}

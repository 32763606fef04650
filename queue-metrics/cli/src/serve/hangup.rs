//! SIGHUP stops the command as SIGTERM does, except under `nohup`.

use nix::sys::signal::{SigSet, Signal};

/// If SIGHUP is ignored now, keeps it from the handler that is set later. Threads that exist already are not covered.
pub(super) fn keep_ignored() -> nix::Result<()> {
    // Where that cannot be told, going on does less harm than stopping.
    if is_ignored().unwrap_or(true) {
        SigSet::from(Signal::SIGHUP).thread_block()?;
    }
    Ok(())
}

/// `sigaction` would tell on any system, but has no safe wrapper.
fn is_ignored() -> Option<bool> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    let ignored = u128::from_str_radix(mask.trim(), 16).ok()?;
    Some(ignored & (1 << (Signal::SIGHUP as u32 - 1)) != 0)
}

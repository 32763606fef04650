//! The ended apps that have left the replay's memory, and the way from the status page to them and to the accounts.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use parking_lot::{RwLock, RwLockReadGuard};
use queue_metrics::events::{AccountEntry, AppFilter, Archive, ArchiveError, ArchiveReading, EndedApp};
use queue_metrics::{AppState, FinalState};
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::sealed::{seal, unseal};
use super::store::Store;

#[derive(Clone)]
pub(crate) struct StateArchive {
    pub(crate) folder: PathBuf,
    pub(crate) keeps_apps_for: Duration,
    /// Held for writing while a checkpoint moves things from the replay to the database.
    pub(crate) turn: Arc<RwLock<()>>,
}

struct Reading<'a> {
    store: Store,
    _turn: RwLockReadGuard<'a, ()>,
}

impl Archive for StateArchive {
    fn keeps_apps_for(&self) -> Duration {
        self.keeps_apps_for
    }

    fn open(&self) -> Result<Box<dyn ArchiveReading + '_>, ArchiveError> {
        Ok(Box::new(Reading { _turn: self.turn.read(), store: Store::open_to_read(&self.folder)? }))
    }
}

impl ArchiveReading for Reading<'_> {
    fn accounts(&self, take: &mut dyn FnMut(&AccountEntry)) -> Result<(), ArchiveError> {
        Ok(self.store.read_accounts(take)?)
    }

    fn apps(
        &self,
        filter: &AppFilter<'_>,
        rows: Range<usize>,
    ) -> Result<(usize, Vec<EndedApp>), ArchiveError> {
        Ok(find(&self.store.database, filter, rows)?)
    }
}

/// Adds `apps`, and drops all that ended before `kept_from`.
pub(super) fn store(database: &Connection, apps: &[EndedApp], kept_from: SystemTime) -> Result<()> {
    let mut insert = database.prepare_cached("INSERT INTO ended_apps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for app in apps {
        let info = app.info();
        let (id, name) = (info.id().to_lowercase(), info.app().name().map(str::to_lowercase));
        let others = format!("{}\n{}", info.user(), info.queue()).to_lowercase();
        let (finished, value) = (info.finished_at().map_or(0, millis), seal(info.id(), app)?);
        insert.execute((
            info.id(),
            finished,
            info.queue(),
            info.user(),
            outcome(info.state()),
            id,
            name,
            others,
            value,
        ))?;
    }
    database.execute("DELETE FROM ended_apps WHERE finished < ?", [millis(kept_from)])?;
    Ok(())
}

fn find(database: &Connection, filter: &AppFilter<'_>, rows: Range<usize>) -> Result<(usize, Vec<EndedApp>)> {
    let of_text = match filter.is_exact {
        Some(true) => "(lower_id = ? OR lower_name IS ?)",
        Some(false) => {
            "instr(lower_id, ?) + instr(ifnull(lower_name, ''), ?) + instr(lower_others, ?) \
                        AND lower_id != ? AND lower_name IS NOT ?"
        }
        None => "instr(lower_id, ?) + instr(ifnull(lower_name, ''), ?) + instr(lower_others, ?)",
    };
    let (mut condition, mut values) = ("true".to_owned(), Vec::new());
    for (test, value) in [
        ("id = ?", filter.id),
        ("instr(queue || '.', ? || '.') = 1", filter.below),
        ("user = ?", filter.user),
        ("outcome = ?", filter.state.map(outcome)),
        (of_text, filter.text),
    ] {
        if let Some(value) = value {
            condition = format!("{condition} AND {test}");
            values.extend(test.matches('?').map(|_| Value::Text(value.to_owned())));
        }
    }
    let count = format!("SELECT count(*) FROM ended_apps WHERE {condition}");
    let count =
        usize::try_from(database.query_row(&count, params_from_iter(&values), |row| row.get::<_, i64>(0))?)?;
    let (first, limit) = (rows.start.min(count), rows.end.min(count).saturating_sub(rows.start));
    let mut select = database.prepare(&format!(
        "SELECT id, value FROM ended_apps WHERE {condition} ORDER BY finished DESC, rowid DESC LIMIT {limit} OFFSET {first}"
    ))?;
    let found = select.query_map(params_from_iter(&values), |row| <(String, Vec<u8>)>::try_from(row))?;
    Ok((count, found.map(|row| unseal_app(row?)).collect::<Result<_>>()?))
}

fn unseal_app((id, sealed): (String, Vec<u8>)) -> Result<EndedApp> {
    unseal(id, &sealed)
}

fn outcome(state: AppState) -> &'static str {
    match state {
        AppState::Ended(FinalState::Completed) => "completed",
        AppState::Ended(FinalState::Failed) => "failed",
        AppState::Ended(FinalState::Killed) => "killed",
        _ => "",
    }
}

fn millis(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(i64::MAX)
}

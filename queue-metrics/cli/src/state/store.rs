//! Reads and writes the tables. Each method that writes is one transaction.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use queue_metrics::events::{AccountEntry, Charges, EndedApp};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use super::sealed::{Damage, seal, unseal};
use super::{archive, folder};
use crate::feed::{Bookmark, Entry, Tally};
use crate::settings::Rules;

/// One value of SQLite has at most 1 GB, and is copied whole.
const PART_BYTES: usize = 1 << 20;

pub(crate) struct Store {
    pub(crate) folder: PathBuf,
    pub(super) database: Connection,
    _lock: Option<Connection>,
    place: Place,
}

#[derive(Default, Serialize, Deserialize)]
struct Place {
    /// How many have ever been stored.
    batches: i64,
    bookmark: Option<Bookmark>,
}

/// Entries that were applied together, at one time of the reader's clock.
#[derive(Serialize, Deserialize)]
pub(crate) struct Batch {
    pub(crate) time: SystemTime,
    pub(crate) entries: Vec<Entry>,
}

/// What is stored beside a saved replay.
#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(crate) time: SystemTime,
    /// Those by which the journal after it was read.
    pub(crate) rules: Rules,
    pub(crate) files: Vec<String>,
    pub(crate) tally: Tally,
}

/// With these counts, a row that has gone is noticed.
#[derive(Serialize, Deserialize)]
struct Head<C> {
    checkpoint: C,
    parts: i64,
    batches: i64,
    charges: i64,
}

impl Store {
    /// Nothing may be written before [`prepare_to_write`](Self::prepare_to_write).
    pub(crate) fn open_to_write(folder: &Path) -> Result<Self> {
        let lock = folder::lock(folder)?;
        Self::new(folder, folder::open_to_write(folder)?, Some(lock))
    }

    /// It sees the state as it is now, whatever is written later.
    pub(crate) fn open_to_read(folder: &Path) -> Result<Self> {
        let database = folder::open_to_read(folder)?;
        database.execute_batch("BEGIN")?;
        Self::new(folder, database, None)
    }

    fn new(folder: &Path, database: Connection, lock: Option<Connection>) -> Result<Self> {
        let place = note(&database, "place")?.unwrap_or_default();
        Ok(Self { folder: folder.to_owned(), database, _lock: lock, place })
    }

    pub(crate) fn prepare_to_write(&mut self) -> Result<()> {
        folder::prepare_to_write(&self.folder, &mut self.database)
    }

    pub(crate) fn bookmark(&self) -> Option<Bookmark> {
        self.place.bookmark.clone()
    }

    fn head(&self) -> Result<Option<Head<Checkpoint>>> {
        let head = note(&self.database, "checkpoint")?;
        ensure!(head.is_some() || self.place.batches == 0, Damage("the checkpoint is missing"));
        Ok(head)
    }

    /// `None` in a new database.
    pub(crate) fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        Ok(self.head()?.map(|head| head.checkpoint))
    }

    pub(super) fn saved_replay(&self) -> Result<Vec<u8>> {
        let mut saved = Vec::new();
        for part in 0..self.head()?.map_or(0, |head| head.parts) {
            saved.extend_from_slice(
                &self.row::<ByteBuf>("SELECT value FROM checkpoint WHERE part = ?", part)?,
            );
        }
        Ok(saved)
    }

    /// The batches after the checkpoint, each read when its turn comes.
    pub(super) fn journal(&self) -> Result<impl Iterator<Item = Result<Batch>>> {
        let first = self.head()?.map_or(0, |head| head.batches);
        let next: Option<i64> =
            self.database.query_row("SELECT max(batch) + 1 FROM journal", [], |row| row.get(0))?;
        ensure!(
            next.unwrap_or(first) == self.place.batches,
            Damage("the journal does not end where it should")
        );
        Ok((first..self.place.batches)
            .map(|batch| self.row("SELECT value FROM journal WHERE batch = ?", batch)))
    }

    fn row<T: DeserializeOwned>(&self, query: &str, key: i64) -> Result<T> {
        let sealed: Option<Vec<u8>> =
            self.database.prepare_cached(query)?.query_row([key], |row| row.get(0)).optional()?;
        unseal(key, &sealed.ok_or(Damage("a row is missing"))?)
    }

    /// `bookmark` is the place after the batch, if that has changed.
    pub(crate) fn append(&mut self, batch: &Batch, bookmark: Option<&Bookmark>) -> Result<()> {
        let number = self.place.batches;
        let place =
            Place { batches: number + 1, bookmark: bookmark.or(self.place.bookmark.as_ref()).cloned() };
        let change = self.database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        change
            .prepare_cached("INSERT INTO journal VALUES (?, ?)")?
            .execute((number, seal(number, batch)?))?;
        set_note(&change, "place", &place)?;
        change.commit()?;
        self.place = place;
        Ok(())
    }

    /// `saved`, `settled` and `ended` together must have all that the journal has, which they replace.
    pub(crate) fn fold(
        &mut self,
        checkpoint: &Checkpoint,
        saved: &[u8],
        settled: &[AccountEntry],
        (ended, kept_from): (&[EndedApp], SystemTime),
    ) -> Result<()> {
        let mut head = Head {
            checkpoint,
            parts: 0,
            batches: self.place.batches,
            charges: self.head()?.map_or(0, |head| head.charges),
        };
        let change = self.database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        change.execute_batch("DELETE FROM journal; DELETE FROM checkpoint")?;
        for part in saved.chunks(PART_BYTES) {
            let sealed = seal(head.parts, &Bytes::new(part))?;
            change.prepare_cached("INSERT INTO checkpoint VALUES (?, ?)")?.execute((head.parts, sealed))?;
            head.parts += 1;
        }
        for entry in settled {
            head.charges += i64::from(charge(&change, entry)?);
        }
        archive::store(&change, ended, kept_from)?;
        set_note(&change, "checkpoint", &head)?;
        Ok(change.commit()?)
    }

    /// Every settled entry, oldest first.
    pub(crate) fn read_accounts(&self, mut take: impl FnMut(&AccountEntry)) -> Result<()> {
        let mut accounts = self.database.prepare("SELECT id, queue, user, partition FROM accounts")?;
        let accounts =
            accounts.query_map([], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?, row.get(3)?))))?;
        let accounts: HashMap<i64, (String, String, String)> = accounts.collect::<Result<_, _>>()?;

        let mut charges =
            self.database.prepare("SELECT start, account, value FROM charges ORDER BY start")?;
        let (mut rows, mut count) = (charges.query([])?, 0);
        while let Some(row) = rows.next()? {
            let (start, account, sealed): (i64, i64, Vec<u8>) = row.try_into()?;
            let names = accounts.get(&account).ok_or(Damage("an account is missing"))?;
            let charges = unseal((start, names), &sealed)?;
            let (queue, user, partition) = names.clone();
            let period = SystemTime::UNIX_EPOCH + Duration::from_secs(start.cast_unsigned());
            take(&AccountEntry { queue, user, partition, app: String::new(), period, charges });
            count += 1;
        }
        ensure!(count == self.head()?.map_or(0, |head| head.charges), Damage("some charges are missing"));
        Ok(())
    }

    pub(crate) fn sent_to(&self, sink: &str) -> Result<Option<(String, String)>> {
        note(&self.database, &format!("sink {sink}"))
    }

    /// `naming` is all that decides the names of the sink's series.
    pub(crate) fn set_sent_to(&self, sink: &str, naming: &str, sent: &str) -> Result<()> {
        set_note(&self.database, &format!("sink {sink}"), &(naming, sent))
    }

    /// Moves all into `state.db` itself, unless a reader is in the way.
    pub(crate) fn tidy(&self) -> Result<()> {
        Ok(self.database.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)
    }
}

/// Adds an entry to its row, and returns whether that is new.
fn charge(database: &Connection, entry: &AccountEntry) -> Result<bool> {
    let names = (&entry.queue, &entry.user, &entry.partition);
    let mut find =
        database.prepare_cached("SELECT id FROM accounts WHERE (queue, user, partition) = (?, ?, ?)")?;
    let account = match find.query_row(names, |row| row.get(0)).optional()? {
        Some(account) => account,
        None => database.prepare_cached("INSERT INTO accounts VALUES (NULL, ?, ?, ?)")?.insert(names)?,
    };
    let start = entry.period.duration_since(SystemTime::UNIX_EPOCH)?.as_secs().cast_signed();
    let mut find = database.prepare_cached("SELECT value FROM charges WHERE (start, account) = (?, ?)")?;
    let stored: Option<Vec<u8>> = find.query_row((start, account), |row| row.get(0)).optional()?;
    let mut charges = stored.as_ref().map_or(Ok(Charges::default()), |it| unseal((start, names), it))?;
    charges.merge(&entry.charges);
    let row = (start, account, seal((start, names), &charges)?);
    database.prepare_cached("REPLACE INTO charges VALUES (?, ?, ?)")?.execute(row)?;
    Ok(stored.is_none())
}

fn note<T: DeserializeOwned>(database: &Connection, name: &str) -> Result<Option<T>> {
    let mut find = database.prepare_cached("SELECT value FROM notes WHERE name = ?")?;
    let sealed: Option<Vec<u8>> = find.query_row([name], |row| row.get(0)).optional()?;
    sealed.map(|sealed| unseal(name, &sealed)).transpose()
}

fn set_note(database: &Connection, name: &str, value: &impl Serialize) -> Result<()> {
    let statement = "INSERT INTO notes VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value";
    database.prepare_cached(statement)?.execute((name, seal(name, value)?))?;
    Ok(())
}

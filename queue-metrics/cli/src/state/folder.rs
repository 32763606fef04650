//! The state's folder: where it is, and how its database is made, locked and opened.

use std::fmt::Write;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use etcetera::BaseStrategy;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::sealed::Damage;

const DATABASE: &str = "state.db";
const WRITE_AHEAD_LOG: &str = "state.db-wal";

/// "QMet"
const APPLICATION_ID: i32 = 0x514d_6574;

/// A database's version is the number of these that it has had. Each needs a sample in `tests/samples`.
const MIGRATIONS: &[&str] = &[include_str!("schema-1.sql")];

const BUSY_TIMEOUT: Duration = Duration::from_secs(1);

/// The folder of the feed at this path.
pub(crate) fn default_folder(feed: &Path) -> Result<PathBuf> {
    // Links are not followed, since rotation may change them.
    let feed = std::path::absolute(feed)?;
    let name: String = feed.file_name().unwrap_or_default().to_string_lossy().chars().take(48).collect();
    Ok(top_folder()?.join(format!("{name}-{:08x}", crc32fast::hash(feed.as_os_str().as_encoded_bytes()))))
}

/// The folder of the Slurm cluster with this name.
pub(crate) fn folder_of_cluster(name: &str) -> Result<PathBuf> {
    Ok(top_folder()?.join(format!("slurm-{}", name.replace(std::path::is_separator, "_"))))
}

fn top_folder() -> Result<PathBuf> {
    let of_systemd = std::env::var_os("STATE_DIRECTORY").filter(|folders| !folders.is_empty());
    Ok(match of_systemd.and_then(|folders| std::env::split_paths(&folders).next()) {
        Some(folder) => folder,
        None => {
            let home = etcetera::choose_base_strategy()
                .context("there is no home folder for the state; use --state DIR or --no-state")?;
            home.state_dir().unwrap_or_else(|| home.data_dir()).join("queue-metrics")
        }
    })
}

/// Makes the folder, and keeps other writers out of it until the result is dropped or the process dies.
pub(super) fn lock(folder: &Path) -> Result<Connection> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let path = folder.join("lock");
    let made = builder.recursive(true).create(folder).and_then(|()| touch(&path));
    made.context("cannot write there; use another folder with --state DIR, or --no-state")?;
    // An empty database, for SQLite's locks, which work on every system.
    let lock = connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    lock.execute_batch("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")?;
    Ok(lock)
}

/// Opens the database, or makes it. It changes nothing in one that exists.
pub(super) fn open_to_write(folder: &Path) -> Result<Connection> {
    if !folder.join(DATABASE).try_exists()? {
        create(folder)?;
    }
    let database = connect(&folder.join(DATABASE), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    check_version(&database)?;
    database.execute_batch("BEGIN IMMEDIATE; ROLLBACK")?;
    Ok(database)
}

/// For a database that has been found sound.
pub(super) fn prepare_to_write(folder: &Path, database: &mut Connection) -> Result<()> {
    // A copy from a backup may be open to all.
    #[cfg(unix)]
    for name in [DATABASE, WRITE_AHEAD_LOG] {
        match fs::set_permissions(folder.join(name), std::os::unix::fs::PermissionsExt::from_mode(0o600)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            outcome => outcome?,
        }
    }
    let mode: String = database.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0))?;
    ensure!(mode == "wal", "{NO_WAL}");
    // What was shown must outlast a power cut too.
    database.execute_batch("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864")?;
    migrate(database)
}

/// Gives it the migrations that it lacks: all of them, or none. No crate does this for our rusqlite on our oldest Rust.
fn migrate(database: &mut Connection) -> Result<()> {
    let transaction = database.transaction()?;
    let had: u32 = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    for (version, migration) in (1_u32..).zip(MIGRATIONS).filter(|&(version, _)| version > had) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
    }
    Ok(transaction.commit()?)
}

pub(super) fn open_to_read(folder: &Path) -> Result<Connection> {
    let path = folder.join(DATABASE);
    ensure!(path.try_exists()?, "there is no {DATABASE}; name the folder that `serve` names as it starts");
    // `serve` never removes its log, so this is a copy. SQLite would make files beside it.
    let database = if folder.join(WRITE_AHEAD_LOG).try_exists()? {
        connect(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?
    } else {
        let mut uri = "file:".to_owned();
        path.as_os_str().as_encoded_bytes().iter().for_each(|byte| _ = write!(uri, "%{byte:02x}"));
        Connection::open_with_flags(
            uri + "?immutable=1",
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
        )?
    };
    check_version(&database)?;
    Ok(database)
}

/// It gets its name only when it is whole, so that an empty or strange `state.db` is always damage.
fn create(folder: &Path) -> Result<()> {
    let draft = folder.join("state.db.new");
    for leftover in [&draft, &folder.join(WRITE_AHEAD_LOG), &folder.join("state.db-shm")] {
        match fs::remove_file(leftover) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            outcome => outcome?,
        }
    }
    touch(&draft)?;
    let mut database = connect(&draft, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    database
        .execute_batch(&format!("PRAGMA journal_mode = MEMORY; PRAGMA application_id = {APPLICATION_ID}"))?;
    migrate(&mut database)?;
    drop(database);
    Ok(fs::rename(draft, folder.join(DATABASE))?)
}

fn touch(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(path).map(drop)
}

fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    // A relative path that begins with `file:` would be taken for a URI.
    let connection = Connection::open_with_flags(std::path::absolute(path)?, flags)?;
    // Closing must not write to a database that has been refused.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

fn check_version(database: &Connection) -> Result<()> {
    let number = |pragma| database.pragma_query_value(None, pragma, |row| row.get::<_, i32>(0));
    ensure!(number("application_id")? == APPLICATION_ID, Damage("state.db is not a state of queue-metrics"));
    let (version, known) = (number("user_version")?, MIGRATIONS.len() as i32);
    ensure!(
        version <= known,
        "it has version {version}, from a newer queue-metrics, and this one knows version {known}; it is left as it is"
    );
    Ok(())
}

const NO_WAL: &str =
    "SQLite's write-ahead log does not work there, as on a network file system; use a local disk";

/// Whether trying again cannot help.
pub(crate) fn is_damage(error: &anyhow::Error) -> bool {
    let is_of_sqlite = |error: &rusqlite::Error| match error.sqlite_error_code() {
        // The last is how SQLite says that a table is missing.
        Some(code) => {
            matches!(code, ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown)
        }
        None => true,
    };
    error.is::<Damage>() || error.downcast_ref().is_some_and(is_of_sqlite)
}

/// The error for a state that cannot be used, with what to do about it.
pub(crate) fn refusal(folder: &Path, error: &anyhow::Error) -> anyhow::Error {
    let sqlite = error.downcast_ref().and_then(rusqlite::Error::sqlite_error);
    let cause = match sqlite {
        _ if is_damage(error) => format!(
            "it is damaged ({error}), and is left as it is; put a backup in its place, or move it away to start anew"
        ),
        Some(it) if it.code == ErrorCode::DatabaseBusy => {
            "another process is writing it; stop that one, or give each its own --state".to_owned()
        }
        Some(it)
            if [rusqlite::ffi::SQLITE_IOERR_SHMMAP, rusqlite::ffi::SQLITE_IOERR_LOCK]
                .contains(&it.extended_code) =>
        {
            NO_WAL.to_owned()
        }
        Some(_) => error.to_string(),
        None => format!("{error:#}"),
    };
    anyhow!("the state in {}: {cause}", folder.display())
}

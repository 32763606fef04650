//! What a replay has handed to its caller to keep, and the page asks for again.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;

use super::Reporter;
use super::query::{AppFilter, Query, Window};
use crate::figures::AccountEntry;
use crate::tables::{AppInfo, EndedApp};

/// Why an [`Archive`] cannot be read. The page shows its text.
pub type ArchiveError = Box<dyn std::error::Error + Send + Sync>;

/// The place where a program keeps a replay's [settled accounts](crate::events::Replay::take_settled) and
/// [forgotten apps](crate::events::Replay::take_forgotten_apps), so that the status page can show them.
pub trait Archive: Send + Sync {
    /// For how long it keeps an app after its end.
    fn keeps_apps_for(&self) -> Duration;

    /// Begins a reading. While that lasts nothing may be on its way from the replay to here, or it would count twice
    /// or not at all.
    ///
    /// # Errors
    ///
    /// If the archive cannot be read.
    fn open(&self) -> Result<Box<dyn ArchiveReading + '_>, ArchiveError>;
}

/// An [`Archive`] as it stands.
pub trait ArchiveReading {
    /// Hands over every entry. Their periods must be quarters of an hour.
    ///
    /// # Errors
    ///
    /// If the archive cannot be read.
    fn accounts(&self, take: &mut dyn FnMut(&AccountEntry)) -> Result<(), ArchiveError>;

    /// How many apps pass the filter, and some `rows` of them, the last to end first.
    ///
    /// # Errors
    ///
    /// If the archive cannot be read.
    fn apps(
        &self,
        filter: &AppFilter<'_>,
        rows: Range<usize>,
    ) -> Result<(usize, Vec<EndedApp>), ArchiveError>;
}

impl Reporter {
    /// Puts the ended apps that are `listed` in the table, and those that have left it, in one list.
    pub(super) fn ended_apps(
        &self,
        query: &Query<'_>,
        mut listed: Vec<AppInfo>,
        archive: Option<&dyn ArchiveReading>,
    ) -> Result<Window<AppInfo>, ArchiveError> {
        let Some((filter, rows)) = &query.ended_apps else { return Ok(Window::default()) };
        // One may have left the table since it was listed.
        let key = |app: &AppInfo| (Arc::clone(&app.app().id), app.submitted_at(), app.finished_at());
        let known: HashSet<_> = listed.iter().map(key).collect();
        listed.extend(self.tables.forgotten_apps(|app| filter.passes(app) && !known.contains(&key(app))));
        listed.sort_by_key(|app| std::cmp::Reverse(app.finished_at()));

        let mut window = Window::of(rows.clone(), None);
        let passes: &[_] = if filter.text.is_some() { &[Some(true), Some(false)] } else { &[None] };
        for &is_exact in passes {
            let filter = AppFilter { is_exact, ..*filter };
            listed.extract_if(.., |app| filter.passes(app)).for_each(|app| window.offer(app));
            if let Some(archive) = archive {
                let rest = rows.start.saturating_sub(window.total)..rows.end.saturating_sub(window.total);
                let (count, apps) = archive.apps(&filter, rest)?;
                window.rows.extend(apps.iter().map(EndedApp::info));
                window.total += count;
            }
        }
        Ok(window)
    }

    /// The last app with this id that has left the table.
    pub(super) fn archived_app(
        &self,
        id: &str,
        archive: &dyn ArchiveReading,
    ) -> Result<Option<AppInfo>, ArchiveError> {
        if let Some(app) = self.tables.forgotten_apps(|app| app.id() == id).into_iter().next() {
            return Ok(Some(app));
        }
        let (_, apps) = archive.apps(&AppFilter { id: Some(id), ..AppFilter::default() }, 0..1)?;
        Ok(apps.first().map(EndedApp::info))
    }
}

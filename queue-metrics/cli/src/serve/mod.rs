//! `queue-metrics serve`
//!
//! One thread reads the feed. The main thread stores and applies what that hands on, and acts on signals between two
//! batches, so nothing that changes the figures or the settings can cross.

mod audit;
mod event_log;
mod journal;
mod signals;
mod sinks;
mod site;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish};
use metrics2::{MetricsSystem, ProcessMetrics};

use self::audit::Audit;
use self::event_log::EventLog;
use self::journal::Journal;
use self::signals::Signals;
use self::sinks::Sinks;
use self::site::{Site, Unready};
use crate::feed::{Bookmark, Delivery, Entry, Reader, SlurmFeed, Sources, lasting_feed};
use crate::messages::{self, report};
use crate::settings::{Log, SERVICE, Service, Settings, StateChoice};
use crate::state::{self, Batch, BatchClock};

/// How long a signal may go unnoticed.
const TICK: Duration = Duration::from_millis(50);

/// The pause between two attempts at a write that has failed.
const RETRY_PERIOD: Duration = Duration::from_millis(250);

/// So many deliveries may wait for the main thread, and a batch has no more.
const MAX_DELIVERIES: usize = 16;

/// Reads the feed for as long as there can be more.
type Reading = Box<dyn FnOnce(&mut dyn FnMut(Delivery)) + Send>;

struct Serving<'a> {
    settings: &'a Settings,
    clock: BatchClock,
    reader: Reader,
    journal: Option<Journal>,
    log: Arc<EventLog>,
    audit: Arc<Audit>,
    site: Site,
    sinks: Sinks,
    signals: Signals,
    has_caught_up: bool,
}

/// What the feed has handed on since the last batch.
#[derive(Default)]
struct Arrivals {
    entries: Vec<Entry>,
    bookmark: Option<Bookmark>,
    /// It comes after the entries.
    news: Option<Delivery>,
    /// Whether more may be waiting.
    is_cut_short: bool,
}

pub(crate) fn run(settings: &Settings, service: &Service) -> Result<ExitCode> {
    let signals = Signals::register()?;
    let slurm = match &settings.log {
        Log::Slurm(slurm) => {
            Some(SlurmFeed::open(slurm, &ProgressBar::hidden().with_finish(ProgressFinish::AndClear))?)
        }
        _ => None,
    };
    let cluster = slurm.as_ref().and_then(SlurmFeed::cluster);
    let is_polled = cluster.is_some();
    let folder = match &service.state {
        StateChoice::Folder(folder) => Some(folder.clone()),
        StateChoice::ByFeed if is_polled => cluster.map(state::folder_of_cluster).transpose()?,
        StateChoice::ByFeed => lasting_feed(&settings.log).map(state::default_folder).transpose()?,
        StateChoice::Off => None,
    };
    let clock = BatchClock::default();
    let system = MetricsSystem::with_clock(SERVICE, clock.clone());
    let mut replay = settings.register(&system)?;
    if folder.is_some() {
        replay = replay.with_usage(state::stored_usage());
    }
    let log = system.register("EventLog", EventLog::default())?;
    system.register("ProcessMetrics", ProcessMetrics::new(SERVICE))?;
    let (config, exporter) = (sinks::read_config(service)?, site::read_exporter(service)?);
    let journal = folder
        .as_deref()
        .map(|folder| Journal::open(folder, &settings.rules, service.keeps_apps_for))
        .transpose()?;
    let replay = journal.iter().map(Journal::archive).fold(replay, |replay, it| replay.with_archive(it));
    let bookmark = journal.as_ref().and_then(Journal::bookmark);
    let (has_past, read): (bool, Reading) = match slurm {
        Some(slurm) => {
            let tree = replay.tree().clone();
            (true, Box::new(move |outlet| slurm.read(&tree, bookmark, outlet)))
        }
        None => {
            let sources = Sources::open(&settings.log, bookmark)?;
            (sources.has_past(), Box::new(|outlet| sources.read(outlet)))
        }
    };
    let counted = Arc::clone(&log);
    messages::stop_waiting(move |dropped| counted.dropped_messages.incr_by(dropped))?;

    let mut site = Site::open(&system, replay.tree(), &log, service, exporter)?;
    if journal.is_none() && !has_past {
        site.show_figures();
    }
    let kept =
        folder.map_or("and keeping no state".to_owned(), |it| format!("with the state in {}", it.display()));
    report(format_args!("serving http://{}/cluster {kept}", site.address()));

    let mut serving = Serving {
        settings,
        audit: Arc::new(Audit::new(replay.tree().clone(), settings.checks)),
        reader: Reader::new(replay, system.clock()),
        sinks: Sinks::new(&system, config, journal.as_ref().map(Journal::store)),
        clock,
        journal,
        log,
        site,
        signals,
        has_caught_up: false,
    };
    serving.start(is_polled || matches!(settings.log, Log::Files { follows: true, .. }))?;
    let deliveries = serving.read_on_a_thread(read)?;
    let outcome = serving.serve(&deliveries, service);
    serving.stop(&deliveries, outcome).map(|()| ExitCode::SUCCESS)
}

impl Serving<'_> {
    fn start(&mut self, follows: bool) -> Result<()> {
        if let Some(journal) = &mut self.journal {
            self.site.withhold(Unready::Restoring);
            journal.recover(&mut self.reader, &self.clock)?;
            self.log.show(&self.reader.tally);
            self.site.withhold(Unready::CatchingUp);
        } else if !follows {
            // No earlier process can have sent any of it.
            self.sinks.start()?;
        }
        Ok(self.audit.look_now_and_then(self.reader.tally.events)?)
    }

    fn read_on_a_thread(&self, read: Reading) -> Result<Receiver<Delivery>> {
        let ((sender, deliveries), signals) = (mpsc::sync_channel(MAX_DELIVERIES), self.signals.clone());
        let mut outlet = move |delivery| {
            let is_heard = sender.send(delivery).is_ok();
            // What stays in a pipe is left for the next process.
            while !is_heard || signals.is_stopping() {
                std::thread::park();
            }
        };
        // Never joined: it may be waiting for input when the signal comes.
        std::thread::Builder::new().name("events".to_owned()).spawn(move || read(&mut outlet))?;
        Ok(deliveries)
    }

    fn serve(&mut self, deliveries: &Receiver<Delivery>, service: &Service) -> Result<()> {
        while !self.signals.is_stopping() {
            if self.signals.take_hangup() {
                self.reload(service);
            }
            let first = match deliveries.recv_timeout(TICK) {
                Err(RecvTimeoutError::Disconnected) => {
                    std::thread::sleep(TICK);
                    None
                }
                outcome => outcome.ok(),
            };
            let arrivals = Arrivals::of(first.into_iter().chain(deliveries.try_iter()));
            let is_behind = arrivals.is_cut_short;
            self.take(arrivals)?;
            if self.has_caught_up && !is_behind && !self.site.is_ready() && !self.signals.is_stopping() {
                self.site.show_figures();
            }
            if let Some(journal) = self
                .journal
                .as_mut()
                .filter(|it| it.is_due(self.has_caught_up) && !self.signals.is_stopping())
            {
                journal.fold(&mut self.reader, &self.clock)?;
            }
        }
        Ok(())
    }

    fn take(&mut self, Arrivals { entries, bookmark, news, .. }: Arrivals) -> Result<()> {
        if !entries.is_empty() || bookmark.is_some() {
            let mut batch = Batch { time: self.clock.pin(), entries };
            self.store(&mut batch, bookmark.as_ref())?;
            for entry in &batch.entries {
                if entry.bytes() > 0 {
                    self.log.ended.set(0);
                }
                self.reader.apply(entry, &mut &*self.audit)?;
                self.log.show(&self.reader.tally);
            }
            self.clock.release();
        }
        match news {
            Some(Delivery::Message(message)) => report(message),
            Some(Delivery::Polled(failure)) => self.log.note_poll(failure).into_iter().for_each(report),
            Some(Delivery::Paused) => self.log.ended.set(1),
            Some(_) if self.signals.is_stopping() => {}
            Some(Delivery::PastRead) => self.sinks.start_from_baseline()?,
            Some(Delivery::CaughtUp) => {
                self.has_caught_up = true;
                self.site.show_figures();
                self.sinks.start_from_baseline()?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Tries until the batch is stored, as when a full disk has room again. It then has the time of the pinned clock.
    fn store(&mut self, batch: &mut Batch, bookmark: Option<&Bookmark>) -> Result<()> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        let mut has_failed = false;
        while let Some(failure) = journal.append(batch, bookmark, &mut self.reader)? {
            self.clock.release();
            anyhow::ensure!(
                !self.signals.is_stopping(),
                "{failure}; the last lines that were read are not in it"
            );
            if !std::mem::replace(&mut has_failed, true) {
                report(format_args!("{failure}; no line is read until it can be"));
                self.site.withhold(Unready::CannotStore(failure));
            }
            std::thread::sleep(RETRY_PERIOD);
            batch.time = self.clock.pin();
        }
        if has_failed {
            report("the state can be written again");
            self.site.withhold(Unready::CatchingUp);
        }
        Ok(())
    }

    fn reload(&mut self, service: &Service) {
        let failure = self.try_reloading(service).err().map(|error| format!("{error:#}"));
        self.log.note_reload(failure.clone());
        match failure {
            None => report("the configuration has been read again"),
            Some(cause) => report(format_args!("the old configuration stays: {cause}")),
        }
    }

    /// Every file is read before any takes effect.
    fn try_reloading(&mut self, service: &Service) -> Result<()> {
        let tree = self.reader.replay.tree();
        let (config, exporter) = (sinks::read_config(service)?, site::read_exporter(service)?);
        let definitions = self.settings.definitions_now(tree)?;
        let former = self.sinks.reconfigure(config)?;
        if let Some(Err(error)) = definitions.map(|definitions| tree.set_definitions(definitions)) {
            self.sinks.reconfigure(former)?;
            return Err(error.into());
        }
        self.site.set_exporter(exporter);
        Ok(())
    }

    fn stop(mut self, deliveries: &Receiver<Delivery>, outcome: Result<()>) -> Result<()> {
        self.signals.stop();
        let outcome = outcome.and_then(|()| self.take_the_rest(deliveries));
        self.sinks.stop();
        let folded = |journal: &mut Journal| journal.close(&mut self.reader, &self.clock);
        let outcome = outcome.and_then(|()| self.journal.as_mut().map_or(Ok(()), folded));
        // A reader that was waiting on a pipe may have taken lines meanwhile.
        let outcome = outcome.and_then(|()| self.take_the_rest(deliveries));
        self.site.close();
        outcome
    }

    fn take_the_rest(&mut self, deliveries: &Receiver<Delivery>) -> Result<()> {
        while let Ok(first) = deliveries.try_recv() {
            self.take(Arrivals::of([first].into_iter().chain(deliveries.try_iter())))?;
        }
        Ok(())
    }
}

impl Arrivals {
    fn of(deliveries: impl Iterator<Item = Delivery>) -> Self {
        let mut arrivals = Self::default();
        for (count, delivery) in deliveries.take(MAX_DELIVERIES).enumerate() {
            arrivals.is_cut_short = count + 1 == MAX_DELIVERIES;
            match delivery {
                Delivery::Entry(entry) => arrivals.entries.push(entry),
                Delivery::Placed(entry, bookmark) => {
                    arrivals.entries.extend(entry);
                    arrivals.bookmark = Some(bookmark);
                }
                news => return Self { news: Some(news), is_cut_short: true, ..arrivals },
            }
        }
        arrivals
    }
}

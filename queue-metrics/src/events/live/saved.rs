//! The handles as a value that can be stored, and the way back.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::apps::LiveApp;
use super::containers::SavedContainer;
use super::nodes::LiveNode;
use super::{LiveHandles, Named, Restating, Round};
use crate::api::TrackedApp;
use crate::events::event::AppStatus;
use crate::events::history::{Date, History, Key};
use crate::events::sums::Sum64;
use crate::model::{Error, Resource};
use crate::tables::{SavedTables, Serial};

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedHandles {
    tables: SavedTables,
    nodes: BTreeMap<Key, Named<Resource>>,
    /// By their place in the tree's table.
    apps: BTreeMap<Serial, Named<SavedLiveApp>>,
    containers: Vec<(Key, Named<SavedContainer>)>,
    held: Sum64,
    offered: Sum64,
    round: Round,
    restating: Option<Restating>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct SavedLiveApp {
    key: Key,
    state: AppStatus,
    eligible: Option<Date>,
    described_at: [Date; 7],
}

impl LiveHandles {
    pub(crate) fn save(&self) -> SavedHandles {
        let app = |(&key, live): (&Key, &Named<LiveApp>)| {
            let LiveApp { ref handle, state, eligible, described_at } = live.thing;
            (handle.record().serial, live.with(SavedLiveApp { key, state, eligible, described_at }))
        };
        let mut containers: Vec<_> =
            self.containers.iter().map(|(&key, it)| (key, it.with(it.thing.save()))).collect();
        // The history is then read in its order.
        containers.sort_unstable_by_key(|&(key, _)| key);
        SavedHandles {
            tables: self.tree.tables().save(),
            nodes: self
                .nodes
                .iter()
                .map(|(&key, live)| (key, live.with(live.thing.largest.clone())))
                .collect(),
            apps: self.apps.iter().map(app).collect(),
            containers,
            held: self.held.clone(),
            offered: self.offered.clone(),
            round: self.round,
            restating: self.restating.clone(),
        }
    }

    /// What this writes to the ledger means nothing, and must be replaced.
    pub(crate) fn restore(&mut self, saved: SavedHandles, history: &History) -> Result<(), Error> {
        let SavedHandles { tables, mut nodes, apps, containers, held, offered, round, restating } = saved;
        (self.held, self.offered, self.round, self.restating) = (held, offered, round, restating);
        for (node, heard_at) in tables.nodes {
            let (key, handle) = (history.nodes.find(&node.id), self.tree.track_node(node.clone())?);
            handle.record().replace(node, heard_at);
            if let Some((key, saved)) = key.and_then(|key| nodes.remove_entry(&key)) {
                self.nodes.insert(key, saved.with(LiveNode { handle, largest: saved.thing.clone() }));
            }
        }

        let (mut ended, mut live) = (BTreeMap::new(), Vec::with_capacity(apps.len()));
        for app in tables.apps {
            let serial = app.serial;
            match (self.tree.tables().restore_if_ended(app), apps.get(&serial)) {
                (Ok(record), _) => _ = ended.insert(serial, record),
                (Err(app), Some(saved)) => {
                    let (queue, SavedLiveApp { key, state, eligible, described_at }) =
                        (self.tree.queue(&app.details.queue)?, saved.thing);
                    let handle =
                        TrackedApp::new(&queue, app.details.app.clone(), Some(SystemTime::UNIX_EPOCH));
                    self.apps.insert(
                        key,
                        saved.with(LiveApp {
                            handle: handle.with_stated_states(),
                            state,
                            eligible,
                            described_at,
                        }),
                    );
                    live.push((key, app));
                }
                (Err(_), None) => {}
            }
        }
        for record in tables.ends.iter().filter_map(|serial| ended.get(serial)) {
            self.tree.tables().lock_apps().keep_as_ended(record);
        }

        self.containers.reserve(containers.len());
        for (key, saved) in &containers {
            self.restore_container(history, *key, saved);
        }
        for (key, app) in live {
            self.apps[&key].thing.handle.record().restore(*app);
        }
        Ok(())
    }
}

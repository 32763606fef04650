//! The identical containers under one id, and the handles that hold them.

use std::sync::Arc;
use std::time::SystemTime;

use smallvec::SmallVec;

use super::Id;
use crate::api::{Allocation, QueueTree, Request, Reservation, TrackedApp};
use crate::events::event::{ContainerStatus, ContainerUpdate};
use crate::model::{Containers, Locality, Moment, Resource};
use crate::tables::{NodeRecord, Site};

pub(super) struct Container {
    spec: ContainerSpec,
    handles: Handles,
}

/// All that the lines have said.
#[derive(Clone)]
pub(super) struct ContainerSpec {
    pub(super) app: Id,
    pub(super) size: Resource,
    pub(super) count: u64,
    pub(super) node: Option<Arc<NodeRecord>>,
    phase: ContainerStatus,
    /// `None` until a line gives one.
    partition: Option<Arc<str>>,
    locality: Option<Locality>,
}

enum Handles {
    /// A reserved container is also still pending.
    Waiting { request: Request, reservation: Option<Reservation> },
    /// Oldest first. There are several if the count has grown.
    Running(Runs),
}

type Runs = SmallVec<[Run; 1]>;

struct Run {
    allocation: Allocation,
    since: Moment,
}

impl ContainerSpec {
    pub(super) fn new(app: Id) -> Self {
        Self {
            app,
            size: Resource::default(),
            count: 1,
            node: None,
            phase: ContainerStatus::Pending,
            partition: None,
            locality: None,
        }
    }

    /// Takes all that the line gives but its app and node.
    pub(super) fn update(&mut self, line: &ContainerUpdate<'_>) {
        if let Some(phase) = line.state {
            self.phase = phase;
        }
        if let Some(size) = &line.resource {
            self.size = size.clone();
        }
        if let Some(partition) = &line.partition {
            self.partition = Some(partition.as_ref().into());
        }
        self.count = line.count.unwrap_or(self.count);
        self.locality = line.locality.or(self.locality);
    }

    pub(super) fn reserved_on(&self) -> Option<&Id> {
        self.node.as_ref().filter(|_| self.phase == ContainerStatus::Reserved).map(|node| node.id())
    }

    /// A pending container is on no node, though it remembers the one that it was last given.
    fn site(&self) -> Site<'_> {
        match &self.node {
            Some(node) if self.phase != ContainerStatus::Pending => Site::Node(node),
            _ => Site::Partition(self.partition.as_deref().unwrap_or_default()),
        }
    }

    fn has_size_and_site_of(&self, other: &Self) -> bool {
        self.size == other.size && self.site() == other.site()
    }

    fn open(&self, app: &TrackedApp, since: Option<SystemTime>) -> Handles {
        match self.phase {
            ContainerStatus::Running => {
                Handles::Running(self.start(self.count, app, since).into_iter().collect())
            }
            _ => self.waiting(app.at(self.site(), since).request(self.count, &self.size), app),
        }
    }

    fn waiting(&self, request: Request, app: &TrackedApp) -> Handles {
        let reserve = || app.at(self.site(), None).reserve_many(self.count, &self.size);
        Handles::Waiting { request, reservation: (self.phase == ContainerStatus::Reserved).then(reserve) }
    }

    /// Allocates containers that were never pending. Those that have run `since` are recovered.
    fn start(&self, count: u64, app: &TrackedApp, since: Option<SystemTime>) -> Option<Run> {
        if count == 0 {
            return None;
        }
        let ledger = app.queue().tree.ledger();
        let containers = Containers { locality: self.locality, ..Containers::each(count, self.size.clone()) };
        Some(Run {
            allocation: app.at(self.site(), since).allocate(&containers),
            since: ledger.clock.now().minus(ledger.clock.past(since).1),
        })
    }
}

impl Container {
    pub(super) fn new(spec: ContainerSpec, app: &TrackedApp, since: Option<SystemTime>) -> Self {
        Self { handles: spec.open(app, since), spec }
    }

    pub(super) fn spec(&self) -> &ContainerSpec {
        &self.spec
    }

    pub(super) fn change(&mut self, new: ContainerSpec, app: &TrackedApp) {
        let old = std::mem::replace(&mut self.spec, new);
        let new = &self.spec;
        let is_alike = new.has_size_and_site_of(&old);
        if is_alike && (new.phase, new.count) == (old.phase, old.count) {
            return;
        }
        self.handles = match (std::mem::replace(&mut self.handles, Handles::Running(Runs::new())), new.phase)
        {
            (Handles::Running(mut runs), ContainerStatus::Running) => {
                release_newest(&mut runs, old.count.saturating_sub(new.count));
                if !is_alike {
                    for run in &mut runs {
                        run.allocation.change(&new.size, Some(new.site()));
                    }
                }
                runs.extend(new.start(new.count.saturating_sub(old.count), app, None));
                Handles::Running(runs)
            }
            (Handles::Running(runs), _) => {
                drop(runs);
                new.open(app, None)
            }
            (Handles::Waiting { mut request, reservation }, phase) => {
                drop(reservation);
                request.cancel(old.count.saturating_sub(new.count));
                if phase == ContainerStatus::Running {
                    Handles::Running(grant(request, &old, new, app))
                } else {
                    if !is_alike {
                        request.change(&new.size, new.site());
                    }
                    request.grow(new.count.saturating_sub(old.count));
                    new.waiting(request, app)
                }
            }
        };
    }

    /// For a reserved container whose node has joined another partition.
    pub(super) fn follow_node(&mut self) {
        if let Handles::Waiting { request, .. } = &mut self.handles {
            request.change(&self.spec.size, self.spec.site());
        }
    }

    /// One that was not running is only given up.
    pub(super) fn preempt(self, tree: &QueueTree) {
        if let Handles::Running(runs) = self.handles {
            let now = tree.ledger().clock.now();
            for Run { allocation, since } in runs {
                allocation.preempt(now.since(since));
            }
        }
    }
}

/// Allocates all that `request` has left, and as many more as the new count needs.
fn grant(mut request: Request, old: &ContainerSpec, new: &ContainerSpec, app: &TrackedApp) -> Runs {
    if new.size != old.size {
        request.change(&new.size, old.site());
    }
    let (waited, since) = (request.remaining(), app.queue().tree.ledger().clock.now());
    let mut runs = Runs::new();
    if let Some(allocation) = request.grant(waited, Some(new.site()), new.locality) {
        runs.push(Run { allocation, since });
    }
    if let Some(run) = new.start(new.count - waited, app, None) {
        runs.push(run);
    }
    runs
}

fn release_newest(runs: &mut Runs, mut count: u64) {
    while count > 0
        && let Some(Run { allocation, .. }) = runs.last_mut()
    {
        let released = count.min(allocation.count());
        drop(allocation.split_off(released));
        count -= released;
        if allocation.count() == 0 {
            runs.pop();
        }
    }
}

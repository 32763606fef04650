//! What has been entered at each queue, for it and for each of its users, as of the last collection.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::expiry::{Handover, Inheritance};
use super::queue::{CLUSTER, QueueId, QueueInfo};
use super::queue_changes::{CellChange, CellKey, CellOwner, SpareCells, Swap, SwappedQueue};
use super::resource_types::ResourceTypes;
use super::tree_state::{Removal, Retired};
use crate::figures::{Activity, ByUser, Figures, Starts, Sum};
use crate::model::{Moment, SpareRoom, path};

pub(super) struct StoredFigures {
    /// A queue that is being rolled up is copied at a write, so a roll-up needs no lock and nobody waits for one.
    by_queue: HashMap<QueueId, Arc<StoredQueue>>,
    /// The queues at which each user has figures. Only kept if users expire.
    homes: Option<HashMap<Arc<str>, HashSet<QueueId>>>,
    spares: SpareCells,
    maybe_negative: MaybeNegative,
    /// Counts the changes to which queues, users and figures exist.
    revision: Revision,
}

/// A moment in the life of a tree's shape. A later one is greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Revision(u64);

/// When things first happened to a queue. Where two queues want one name, this says which came first.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CreationOrder {
    pub(crate) made: Revision,
    /// When it was made, or made again after a removal.
    pub(crate) opened: Revision,
    /// When it first had an app or a container of its own, since then.
    pub(crate) first_work: Option<Revision>,
}

/// A queue and all below it, as they stood at one moment.
pub(crate) struct Branch {
    pub(crate) stored: Arc<StoredQueue>,
    /// By name.
    pub(crate) children: Vec<Branch>,
}

#[derive(Clone)]
pub(crate) struct StoredQueue {
    info: Arc<QueueInfo>,
    live: bool,
    order: CreationOrder,
    /// By path. Removed ones too.
    children: BTreeMap<Arc<str>, QueueId>,
    /// Summed over users, so that nothing is lost when a user expires.
    own: OwnList,
    users: HashMap<Arc<str>, OwnList>,
    /// What was entered here before the queue was last removed.
    before_removal: Option<Arc<Activity>>,
    used_before_removal: Option<Arc<ByUser>>,
}

impl Revision {
    fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

impl StoredFigures {
    pub(super) fn new(cluster: &Arc<QueueInfo>, users_expire: bool) -> Self {
        let revision = Revision::default();
        Self {
            by_queue: [(CLUSTER, StoredQueue::new(cluster, revision))].into_iter().collect(),
            homes: users_expire.then(HashMap::default),
            spares: SpareCells::default(),
            maybe_negative: MaybeNegative::default(),
            revision,
        }
    }

    pub(super) fn branch(&self, top: QueueId) -> Branch {
        let stored = Arc::clone(&self.by_queue[&top]);
        Branch { children: stored.children.values().map(|&child| self.branch(child)).collect(), stored }
    }

    /// One row of a roll-up, without the cost of the others.
    pub(super) fn sum(&self, top: QueueId, key: CellKey<'_>) -> Figures {
        let (mut sum, mut queues) = (Figures::default(), vec![top]);
        while let Some(queue) = queues.pop() {
            let stored = &self.by_queue[&queue];
            for own in stored.own_of(key) {
                sum.add_rolling(&own.figures);
                if queue == top {
                    sum.add_local(&own.figures);
                }
            }
            queues.extend(stored.children.values());
        }
        sum
    }

    fn queue_mut(&mut self, queue: QueueId) -> Option<&mut StoredQueue> {
        self.by_queue.get_mut(&queue).map(Arc::make_mut)
    }

    /// The live queue at `path`.
    pub(super) fn find(&self, path: &str) -> Option<QueueId> {
        let queue = path::lineage(path)
            .try_fold(CLUSTER, |parent, path| self.by_queue[&parent].children.get(path).copied())?;
        self.by_queue[&queue].live.then_some(queue)
    }

    pub(super) fn revision(&self) -> Revision {
        self.revision
    }

    pub(super) fn spares(&mut self) -> &mut SpareCells {
        &mut self.spares
    }

    pub(super) fn absorb(&mut self, swap: Swap, types: &ResourceTypes) {
        for user in swap.expired {
            self.forget_user(&user);
        }
        for SwappedQueue { info, live, .. } in &swap.queues {
            self.open_queue(info, *live);
        }
        for (user, handover) in swap.handovers {
            self.hand_over(&user, handover);
        }
        for SwappedQueue { info, mut cells, .. } in swap.queues {
            cells.drain(|owner, change| {
                for resource in change.figures.resources() {
                    types.declare(resource);
                }
                self.enter(info.id(), owner, change);
            });
            self.spares.put(info.id(), cells);
        }
    }

    fn open_queue(&mut self, info: &Arc<QueueInfo>, live: bool) {
        // A parent is listed before its first child, so it is stored by now.
        if !self.by_queue.contains_key(&info.id())
            && let Some(parent) = self.queue_mut(info.parent())
        {
            parent.children.insert(Arc::clone(info.path()), info.id());
        }
        let stored =
            self.by_queue.entry(info.id()).or_insert_with(|| StoredQueue::new(info, self.revision.advance()));
        if stored.live != live {
            let stored = Arc::make_mut(stored);
            (stored.live, stored.order.opened) = (live, self.revision.advance());
        }
    }

    fn enter(&mut self, queue: QueueId, owner: CellOwner, change: &mut CellChange) {
        let Some(stored) = self.by_queue.get_mut(&queue).map(Arc::make_mut) else { return };
        let is_work = change.figures.has_had_work();
        let mut add = |own: &mut OwnFigures, user: Option<&Arc<str>>| {
            let before = own.figures.written();
            if user.is_some() == owner.user.is_some() {
                own.figures.absorb(&mut change.figures);
            } else {
                own.figures.add_rolling(&change.figures);
            }
            own.starts.add(&change.starts);
            own.waiting.add(&change.waiting);
            self.maybe_negative.check(queue, user, own);
            if own.figures.written() != before {
                self.revision.advance();
            }
        };
        add(stored.own.open(&owner.partition, Origin::WrittenHere), None);
        if let Some(user) = &owner.user {
            if let Some(homes) = &mut self.homes {
                homes.entry(Arc::clone(user)).or_default().insert(queue);
            }
            let list = stored.users.entry(Arc::clone(user)).or_default();
            add(list.open(&owner.partition, Origin::WrittenHere), Some(user));
        }
        if is_work {
            stored.order.first_work.get_or_insert_with(|| self.revision.advance());
        }
    }

    fn forget_user(&mut self, user: &str) {
        let Some(homes) = &mut self.homes else { return };
        for queue in homes.remove(user).unwrap_or_default() {
            if let Some(stored) = self.by_queue.get_mut(&queue).map(Arc::make_mut) {
                stored.users.remove(user);
                stored.users.free_spare_room();
            }
        }
        homes.free_spare_room();
        self.revision.advance();
    }

    fn hand_over(&mut self, user: &Arc<str>, handover: Handover) {
        let mut heirs = Vec::new();
        // All is taken before any is given, since an heir may have left its own figures to another.
        for (heir, Inheritance { stored_at, unstored: mut figures }) in handover.by_heir {
            for queue in stored_at {
                figures.inherit(&self.take_user(queue, user));
            }
            heirs.push((heir, figures));
        }
        for (heir, figures) in heirs {
            self.give_to_user(heir, user, &figures);
        }
        self.revision.advance();
    }

    fn take_user(&mut self, queue: QueueId, user: &str) -> OwnList {
        self.leave_home(queue, user);
        let Some(stored) = self.queue_mut(queue) else { return OwnList::default() };
        let figures = stored.users.remove(user);
        stored.users.free_spare_room();
        figures.unwrap_or_default()
    }

    fn leave_home(&mut self, queue: QueueId, user: &str) {
        if let Some(homes) = self.homes.as_mut().and_then(|homes| homes.get_mut(user)) {
            homes.remove(&queue);
            homes.free_spare_room();
        }
    }

    /// Adds to a user's figures at `heir` what they have counted elsewhere.
    fn give_to_user(&mut self, heir: QueueId, user: &Arc<str>, figures: &OwnList) {
        let Some(stored) = self.by_queue.get_mut(&heir).map(Arc::make_mut) else { return };
        let list = stored.users.entry(Arc::clone(user)).or_default();
        list.inherit(figures);
        list.iter().for_each(|own| self.maybe_negative.check(heir, Some(user), own));
        if let Some(homes) = &mut self.homes {
            homes.entry(Arc::clone(user)).or_default().insert(heir);
        }
    }

    /// False if no rolled-up row is. The lowest row that is below zero has an own figure that is, so only those
    /// rows need be summed.
    pub(super) fn may_have_row_below_zero(&mut self) -> bool {
        self.maybe_negative = self.still_negative();
        let is_below_zero = |cell: &NegativeCell| self.sum(cell.queue, cell.key()).is_below_zero();
        self.maybe_negative.listed().is_none_or(|cells| cells.iter().any(is_below_zero))
    }

    fn still_negative(&self) -> MaybeNegative {
        let mut left = MaybeNegative::default();
        if let Some(cells) = self.maybe_negative.listed() {
            for cell in cells {
                for own in
                    self.by_queue.get(&cell.queue).into_iter().flat_map(|stored| stored.own_of(cell.key()))
                {
                    left.check(cell.queue, cell.user(), own);
                }
            }
            return left;
        }
        for (&queue, stored) in &self.by_queue {
            let of_users = stored.users.iter().map(|(user, list)| (Some(user), list));
            for (user, list) in of_users.chain([(None, &stored.own)]) {
                list.iter().for_each(|own| left.check(queue, user, own));
            }
        }
        left
    }

    pub(super) fn follow(&mut self, removal: Removal, types: &ResourceTypes) {
        self.absorb(removal.swap, types);
        for retired in removal.retired {
            self.retire(retired);
        }
        for queue in removal.forgotten {
            if let Some(stored) = self.by_queue.remove(&queue)
                && let Some(parent) = self.queue_mut(stored.info.parent())
            {
                parent.children.remove(stored.info.path());
            }
        }
        self.by_queue.free_spare_room();
        self.revision.advance();
    }

    /// Empties a removed queue. What it has counted goes to its heir, so that no ancestor's counter falls.
    fn retire(&mut self, Retired { queue, heir }: Retired) {
        self.spares.remove(queue);
        let Some(stored) = self.by_queue.get_mut(&queue).map(Arc::make_mut) else { return };
        let (own, users) = (std::mem::take(&mut stored.own), std::mem::take(&mut stored.users));
        stored.order.first_work = None;
        for own in own.iter().filter(|own| own.origin == Origin::WrittenHere && own.figures.has_had_work()) {
            Arc::make_mut(stored.before_removal.get_or_insert_default()).add(own.figures.activity());
        }
        for (user, list) in users.iter().map(|(user, list)| (Some(user), list)).chain([(None, &own)]) {
            let used = Arc::make_mut(stored.used_before_removal.get_or_insert_default());
            let used = used.entry(user.cloned()).or_default();
            list.iter().for_each(|own| used.add(&own.figures.charges()));
        }

        let Some(stored) = self.by_queue.get_mut(&heir).map(Arc::make_mut) else { return };
        stored.own.inherit(&own);
        stored.own.iter().for_each(|own| self.maybe_negative.check(heir, None, own));
        for (user, own) in users {
            self.leave_home(queue, &user);
            self.give_to_user(heir, &user, &own);
        }
    }
}

/// What has been entered at one queue.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedFigures {
    order: CreationOrder,
    pub(super) own: OwnList,
    pub(super) users: Vec<(Arc<str>, OwnList)>,
    before_removal: Option<Arc<Activity>>,
    used_before_removal: Option<Arc<ByUser>>,
}

/// Restoring.
impl StoredFigures {
    /// Returns the queues, without the cluster.
    pub(super) fn forget_figures(&mut self) -> Vec<QueueId> {
        for stored in self.by_queue.values_mut().map(Arc::make_mut) {
            (stored.own, stored.users) = Default::default();
        }
        self.by_queue.keys().copied().filter(|&queue| queue != CLUSTER).collect()
    }

    /// Several users may come under one name, if fewer are now kept apart.
    pub(super) fn restore(&mut self, queue: QueueId, saved: SavedFigures) {
        let Some(stored) = self.by_queue.get_mut(&queue).map(Arc::make_mut) else { return };
        let CreationOrder { opened, first_work, .. } = saved.order;
        self.revision = self.revision.max(opened).max(first_work.unwrap_or_default()).advance();
        (stored.order, stored.own) = (saved.order, saved.own);
        (stored.before_removal, stored.used_before_removal) =
            (saved.before_removal, saved.used_before_removal);
        stored.own.iter().for_each(|own| self.maybe_negative.check(queue, None, own));
        for (user, list) in saved.users {
            for saved in list.iter() {
                let own =
                    stored.users.entry(Arc::clone(&user)).or_default().open(&saved.partition, saved.origin);
                own.figures.add_rolling(&saved.figures);
                own.figures.add_local(&saved.figures);
                own.starts.add(&saved.starts);
                self.maybe_negative.check(queue, Some(&user), own);
            }
            if let Some(homes) = &mut self.homes {
                homes.entry(user).or_default().insert(queue);
            }
        }
    }
}

impl StoredQueue {
    pub(super) fn save(&self) -> SavedFigures {
        SavedFigures {
            order: self.order,
            own: self.own.clone(),
            users: self.users.iter().map(|(user, list)| (Arc::clone(user), list.clone())).collect(),
            before_removal: self.before_removal.clone(),
            used_before_removal: self.used_before_removal.clone(),
        }
    }

    fn new(info: &Arc<QueueInfo>, made: Revision) -> Arc<Self> {
        Arc::new(Self {
            info: Arc::clone(info),
            live: true,
            order: CreationOrder { made, opened: made, first_work: None },
            children: BTreeMap::new(),
            own: OwnList::default(),
            users: HashMap::default(),
            before_removal: None,
            used_before_removal: None,
        })
    }

    pub(crate) fn info(&self) -> &Arc<QueueInfo> {
        &self.info
    }

    pub(crate) fn is_live(&self) -> bool {
        self.live
    }

    pub(crate) fn order(&self) -> CreationOrder {
        self.order
    }

    pub(crate) fn own(&self) -> &OwnList {
        &self.own
    }

    fn own_of(&self, key: CellKey<'_>) -> impl Iterator<Item = &OwnFigures> {
        let list = key.user.map_or(Some(&self.own), |user| self.users.get(user));
        list.into_iter().flat_map(OwnList::iter).filter(move |own| *own.partition == *key.partition)
    }

    pub(crate) fn users(&self) -> &HashMap<Arc<str>, OwnList> {
        &self.users
    }

    pub(crate) fn used_before_removal(&self) -> Option<&Arc<ByUser>> {
        self.used_before_removal.as_ref()
    }

    pub(crate) fn before_removal(&self) -> Option<&Arc<Activity>> {
        self.before_removal.as_ref()
    }
}

/// A queue's or a user's figures in one partition.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OwnFigures {
    pub(crate) partition: Arc<str>,
    pub(crate) origin: Origin,
    pub(crate) figures: Figures,
    pub(crate) starts: Starts<Moment>,
    pub(crate) waiting: Starts<Moment>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Origin {
    WrittenHere,
    /// Left by a removed child, or by a share that has expired.
    Inherited,
}

/// By partition, then origin.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct OwnList(Vec<OwnFigures>);

impl OwnList {
    /// The figures of a partition and origin, made if need be.
    pub(crate) fn open(&mut self, partition: &Arc<str>, origin: Origin) -> &mut OwnFigures {
        let found = self.0.binary_search_by(|own| (&own.partition, own.origin).cmp(&(partition, origin)));
        let position = found.unwrap_or_else(|position| {
            // Most have one or two, where a `Vec` would make room for four.
            self.0.reserve_exact(1);
            let (partition, figures) = (Arc::clone(partition), Figures::default());
            let (starts, waiting) = Default::default();
            self.0.insert(position, OwnFigures { partition, origin, figures, starts, waiting });
            position
        });
        &mut self.0[position]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &OwnFigures> {
        self.0.iter()
    }

    /// Adds what a removed child or an expired share has counted.
    pub(super) fn inherit(&mut self, child: &Self) {
        for own in child.iter() {
            self.open(&own.partition, Origin::Inherited).figures.add_rolling(&own.figures);
        }
    }
}

/// To sum the rows of more, one by one, could cost more than a whole roll-up.
const MAX_LISTED: usize = 16;

/// The own figures that were below zero when they were last written. One more than the maximum stands for any number.
#[derive(Default)]
struct MaybeNegative(Vec<NegativeCell>);

#[derive(PartialEq)]
struct NegativeCell {
    queue: QueueId,
    partition: Arc<str>,
    user: Option<Arc<str>>,
}

impl MaybeNegative {
    /// Lists `own` if it is below zero.
    fn check(&mut self, queue: QueueId, user: Option<&Arc<str>>, own: &OwnFigures) {
        if self.0.len() <= MAX_LISTED && own.figures.is_below_zero() {
            let cell = NegativeCell { queue, partition: Arc::clone(&own.partition), user: user.cloned() };
            if !self.0.contains(&cell) {
                self.0.push(cell);
            }
        }
    }

    /// `None` if there were too many to list.
    fn listed(&self) -> Option<&[NegativeCell]> {
        (self.0.len() <= MAX_LISTED).then_some(&self.0)
    }
}

impl NegativeCell {
    fn key(&self) -> CellKey<'_> {
        CellKey { partition: &self.partition, user: self.user.as_deref() }
    }

    fn user(&self) -> Option<&Arc<str>> {
        self.user.as_ref()
    }
}

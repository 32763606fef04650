//! The starved queues, and who holds what each of them lacks.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Report, Row, Window};
use crate::ledger::StoredQueue;
use crate::model::{Resource, path};
use crate::tables::AppInfo;

/// How many holders stand beside a queue, and how many users and apps beside a holder.
const LARGEST: usize = 3;

/// A queue that starves in one partition.
pub(crate) struct Starved {
    pub(crate) position: usize,
    pub(crate) partition: Arc<str>,
    /// Those that could make up most of the lack come first.
    pub(crate) holders: Window<Holder>,
}

/// A queue that holds more than it is due of what another lacks.
pub(crate) struct Holder {
    pub(crate) path: Arc<str>,
    /// In the types that are lacking.
    pub(crate) excess: Resource,
    /// False if it has neither a guarantee nor a fair share, so that all it holds is excess.
    pub(crate) is_due_any: bool,
    pub(crate) users: Largest,
    pub(crate) apps: Largest,
    /// The type that its users and apps are ranked by.
    kind: Box<str>,
    /// `None` for all partitions together.
    partition: Option<Arc<str>>,
}

/// The names that hold most of one type, each with all that it holds.
#[derive(Default)]
pub(crate) struct Largest(pub(crate) Vec<(Arc<str>, Resource)>);

impl Largest {
    fn offer(&mut self, kind: &str, name: &Arc<str>, held: Resource) {
        let amount = held.get_exact_name(kind);
        let place =
            self.0.partition_point(|(other, more)| (amount, other) < (more.get_exact_name(kind), name));
        if place < LARGEST && amount > 0 {
            self.0.insert(place, (Arc::clone(name), held));
            self.0.truncate(LARGEST);
        }
    }
}

/// What a queue holds beyond its due, in one partition.
struct Excess {
    amounts: Resource,
    is_due_any: bool,
}

impl Report {
    /// Lists some `rows` of the starved queues whose paths match, longest wait first. `stored` has each queue by its
    /// position. The holders' apps are yet to be [offered](Self::offer_to_holders).
    pub(super) fn list_starved(
        &mut self,
        matches: &dyn Fn(&str) -> bool,
        rows: Range<usize>,
        stored: &[Arc<StoredQueue>],
    ) {
        let mut starved: Vec<(usize, &Row)> = Vec::new();
        for (position, queue) in self.asked_queues().filter(|(_, queue)| matches(&queue.path)) {
            starved.extend(
                queue.rows.iter().filter(|row| row.is_starved == Some(true)).map(|row| (position, row)),
            );
        }
        // A parent waits as long as its child, which is the one to look at.
        starved.sort_by_key(|&(position, row)| {
            let queue = &self.queues[position];
            let wait = queue.waits_under_limits_since(row).map(|since| self.now.since(since));
            Reverse((wait, queue.path.matches('.').count()))
        });
        let mut excesses = HashMap::default();
        self.starved = Window::of(rows, starved).map(|(position, row)| {
            let scope = (!self.queues[position].pools(row)).then_some(&row.partition);
            let excesses =
                excesses.entry(scope).or_insert_with(|| self.excesses(scope.map(|label| &**label)));
            let holders = self.holders(position, &self.lack(position, row), excesses);
            let holders = holders.map(|(holder, kind, excess)| Holder {
                path: Arc::clone(&self.queues[holder].path),
                excess,
                is_due_any: excesses[holder].is_due_any,
                users: largest_users(&stored[self.branch_at(holder)], scope, &kind),
                apps: Largest::default(),
                kind,
                partition: scope.cloned(),
            });
            Starved { position, partition: Arc::clone(&row.partition), holders }
        });
    }

    pub(super) fn offer_to_holders(&mut self, app: &AppInfo) {
        let holders = self.starved.rows.iter_mut().flat_map(|starved| &mut starved.holders.rows);
        for holder in holders.filter(|holder| app.is_in(&holder.path)) {
            let held =
                holder.partition.as_ref().map_or_else(|| app.allocated().clone(), |it| app.allocated_in(it));
            holder.apps.offer(&holder.kind, &app.app().id, held);
        }
    }

    /// By how much it is short of its due, in the types that it waits for.
    fn lack(&self, position: usize, row: &Row) -> Resource {
        let queue = &self.queues[position];
        let usage = queue.usage_under_limits(row);
        let (due, pending) = (queue.due_in(&row.partition), &usage.pending.resource);
        let short = surplus(&due, &usage.allocated.resource);
        let is_wanted = |kind| pending.is_zero() || pending.get_exact_name(kind) > 0;
        let wanted = only(short.by_type().filter(|&(kind, _)| is_wanted(kind)));
        // A scheduler that compares by memory alone starves a queue that waits for something else.
        if wanted.is_zero() { only(pending.by_type()) } else { wanted }
    }

    /// Of each queue, in one partition or in all together.
    fn excesses(&self, partition: Option<&str>) -> Vec<Excess> {
        let excesses = self.queues.iter().map(|queue| {
            let rows = queue.rows.iter().filter(|row| partition.is_none_or(|label| *row.partition == *label));
            let held = rows.fold(Resource::default(), |sum, row| sum + &row.figures.usage.allocated.resource);
            let due = queue.due_in(partition.unwrap_or_default());
            Excess { amounts: surplus(&held, &due), is_due_any: !due.is_zero() }
        });
        excesses.collect()
    }

    /// The deepest queues with an excess in what is lacking. Each has its position, the type of which it could make up
    /// most, and its excess.
    fn holders(
        &self,
        starved: usize,
        lack: &Resource,
        excesses: &[Excess],
    ) -> Window<(usize, Box<str>, Resource)> {
        let own = &self.queues[starved].path;
        let lacking = || lack.by_type().filter(|&(_, amount)| amount > 0);
        // A queue that is due nothing is within its rights for as long as the queue above it is.
        let (mut is_covered, mut is_holder) = (vec![false; excesses.len()], vec![false; excesses.len()]);
        for (position, (queue, excess)) in self.queues.iter().zip(excesses).enumerate() {
            let Some(parent) = queue.parent else { continue };
            if !queue.live || path::is_within(own, &queue.path) || path::is_within(&queue.path, own) {
                continue;
            }
            let is_above = lacking().any(|(kind, _)| excess.amounts.get_exact_name(kind) > 0);
            is_covered[position] = if excess.is_due_any { !is_above } else { is_covered[parent] };
            is_holder[position] = is_above && !is_covered[position];
        }
        let (mut has_holder_below, mut holders) = (vec![false; excesses.len()], Vec::new());
        for (position, queue) in self.queues.iter().enumerate().rev() {
            if let Some(parent) = queue.parent {
                has_holder_below[parent] |= is_holder[position] || has_holder_below[position];
            }
            if is_holder[position] && !has_holder_below[position] {
                let amounts = &excesses[position].amounts;
                let parts =
                    lacking().map(|(kind, short)| (amounts.get_exact_name(kind) as f64 / short as f64, kind));
                let most = parts.reduce(|most, next| if next.0 > most.0 { next } else { most });
                holders.extend(most.map(|(part, kind)| (part, position, kind)));
            }
        }
        holders.sort_by(|one, other| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1)));
        Window::of(0..LARGEST, holders).map(|(_, position, kind)| {
            let amounts = &excesses[position].amounts;
            (position, kind.into(), only(lacking().map(|(kind, _)| (kind, amounts.get_exact_name(kind)))))
        })
    }
}

fn largest_users(queues: &[Arc<StoredQueue>], partition: Option<&Arc<str>>, kind: &str) -> Largest {
    let mut held: HashMap<&Arc<str>, Resource> = HashMap::default();
    for (user, list) in queues.iter().flat_map(|queue| queue.users()) {
        for own in list.iter().filter(|own| partition.is_none_or(|label| own.partition == *label)) {
            *held.entry(user).or_default() += &own.figures.usage.allocated.resource;
        }
    }
    let mut largest = Largest::default();
    held.into_iter().for_each(|(user, held)| largest.offer(kind, user, held));
    largest
}

/// The types of which there is more in `amounts` than in `bound`.
fn surplus(amounts: &Resource, bound: &Resource) -> Resource {
    only(
        amounts
            .by_type()
            .map(|(kind, amount)| (kind, amount.saturating_sub(bound.get_exact_name(kind).max(0)))),
    )
}

/// Those that are above 0.
fn only<'a>(amounts: impl Iterator<Item = (&'a str, i64)>) -> Resource {
    let positive = amounts.filter(|&(_, amount)| amount > 0);
    positive.fold(Resource::default(), |all, (kind, amount)| all.with_exact_name(kind, amount))
}

//! Whether a queue waits while it holds less than it is due.

use smallvec::SmallVec;

use super::derived::used;
use super::{Report, Row};
use crate::definitions::{Calculator, Queues};
use crate::model::{Limit, Resource};

/// What a queue holds and waits for, against its own limit.
struct Demand {
    held: Resource,
    /// `None` if only apps wait that have asked for nothing yet, and so may want anything.
    pending: Option<Resource>,
    limit: Limit,
    size: Resource,
}

impl Report {
    /// Gives each row of the queue its verdict. The queue must have its definition.
    pub(super) fn judge_starvation(&mut self, position: usize) {
        let queue = &mut self.queues[position];
        if queue.settings.limits.guaranteed.is_some() || queue.settings.fair.fair_share.is_some() {
            queue.rows.open(&Default::default());
        }
        let verdicts: SmallVec<[_; 4]> =
            self.queues[position].rows.iter().map(|row| self.starves(position, row)).collect();
        for (row, verdict) in self.queues[position].rows.iter_mut().zip(verdicts) {
            row.is_starved = verdict;
        }
    }

    /// `None` if the queue has neither a guarantee nor a fair share there.
    fn starves(&self, position: usize, row: &Row) -> Option<bool> {
        let settings = &self.queues[position].settings;
        let guarantee = settings.guaranteed_in(&row.partition);
        let share = settings.fair.fair_share.as_ref().filter(|_| row.partition.is_empty());
        guarantee.or(share)?;
        let Some(demand) = self.demand(position, row) else { return Some(false) };
        Some(match self.defined_shares.as_ref().map(|shares| shares.queues()) {
            Some(Queues::Capacity(_)) => guarantee
                .is_some_and(|due| demand.is_under_guarantee(due, self.calculator(position, &row.partition))),
            Some(Queues::Fair(_)) => {
                let is_drf =
                    settings.scheduling_policy.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("drf"));
                let policy = if is_drf { Calculator::Dominant } else { Calculator::Memory };
                guarantee.is_some_and(|due| demand.is_under_minimum(due))
                    || share.is_some_and(|due| demand.is_under_fair_share(due, policy))
            }
            None => guarantee.into_iter().chain(share).any(|due| demand.is_under_in_every_type(due)),
        })
    }

    /// `None` if nothing waits. What is held back until a later time does not.
    fn demand(&self, position: usize, row: &Row) -> Option<Demand> {
        let queue = &self.queues[position];
        let (is_pooled, since) = (queue.pools(row), queue.waits_under_limits_since(row));
        let usage = queue.usage_under_limits(row);
        let pending = Some(&usage.pending.resource).filter(|pending| pending.amounts().any(i64::is_positive));
        if !since.map_or(pending.is_some(), |since| since <= self.now) {
            return None;
        }
        Some(Demand {
            held: match self.capacity_queues() {
                Some(_) => used(self.options.scheduler, &usage),
                None => usage.allocated.resource.clone(),
            },
            pending: pending.cloned(),
            limit: self.own_limit(position, &row.partition),
            size: if is_pooled { self.cluster_size.clone() } else { self.size_of(&row.partition) },
        })
    }
}

impl Demand {
    /// The capacity scheduler's test. It gives a queue nothing once that has reached its maximum.
    fn is_under_guarantee(&self, due: &Resource, calculator: Calculator) -> bool {
        let is_under = |bound: &Resource| calculator.is_less(&self.held, bound, &self.size);
        is_under(due)
            && if self.size.is_zero() {
                !self.is_at_limit(due)
            } else {
                is_under(&self.limit.cut(&self.size))
            }
    }

    /// The fair scheduler's test, for which nobody is due more than they want or may have.
    fn is_under_fair_share(&self, share: &Resource, policy: Calculator) -> bool {
        let wanted = self.pending.as_ref().map_or_else(|| share.clone(), |pending| &self.held + pending);
        policy.is_less(&self.held, &Limit::exactly(share).cut(&self.limit.cut(&wanted)), &self.size)
    }

    /// The fair scheduler's other test, for which one type is enough.
    fn is_under_minimum(&self, minimum: &Resource) -> bool {
        match self.pending {
            Some(_) => self.shortages(minimum).any(|is_short| is_short) && !self.is_at_limit(minimum),
            None => self.is_under_in_every_type(minimum),
        }
    }

    fn is_under_in_every_type(&self, due: &Resource) -> bool {
        self.shortages(due).min() == Some(true) && !self.is_at_limit(due)
    }

    /// For each type that is due and waited for, whether less is held.
    fn shortages<'a>(&'a self, due: &'a Resource) -> impl Iterator<Item = bool> {
        let types = self.wanted_types(due).filter(|name| due.get_exact_name(name) > 0);
        types.map(|name| self.held.get_exact_name(name).max(0) < due.get_exact_name(name))
    }

    fn is_at_limit(&self, due: &Resource) -> bool {
        self.wanted_types(due).any(|name| {
            self.limit.get_exact_name(name).is_some_and(|most| self.held.get_exact_name(name) >= most)
        })
    }

    fn wanted_types<'a>(&'a self, due: &'a Resource) -> impl Iterator<Item = &'a str> {
        self.pending.as_ref().unwrap_or(due).by_type().filter(|&(_, amount)| amount > 0).map(|(name, _)| name)
    }
}

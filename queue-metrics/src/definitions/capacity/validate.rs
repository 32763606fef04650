//! What YARN demands of capacities in legacy mode.

use std::collections::BTreeMap;

use metrics2::config::ConfigError;

use super::portion::{Portion, Portions};
use super::read::{CAPACITY, MAXIMUM, Values, partition_key, queue_key};
use super::{CapacityQueue, CapacityQueues, DEFAULT_PARTITION, Mode};
use crate::definitions::{Calculator, Outline};
use crate::model::MEMORY_MB;

/// In percent.
const SUM_TOLERANCE: f64 = 0.05;

const NEEDS_NEW_MODE: &str = "unless yarn.scheduler.capacity.legacy-queue-mode.enabled is false";

pub(super) fn legacy_rules(queues: &CapacityQueues, values: &Values<'_>) -> Result<(), ConfigError> {
    let rules = Rules { queues, values };
    for (parent, children) in queues.outline.families() {
        for &child in children {
            rules.brackets_hold_amounts(child)?;
            rules.maximums_fit(parent, child)?;
            rules.warn_of_ignored_maximums(child);
        }
        match rules.common_mode(parent, children)? {
            Mode::Percentage => rules.percentages_add_up(parent, children)?,
            Mode::Absolute if parent != Outline::ROOT => rules.amounts_fit(parent, children)?,
            _ => {}
        }
    }
    Ok(())
}

impl CapacityQueue {
    /// Why legacy mode does not heed one of the queue's maximums, if it does not.
    pub(super) fn why_ignored(&self, maximum: &Portions) -> Option<&'static str> {
        match (maximum, self.has_amounts()) {
            (Portions::OfAll(_), false) => None,
            (Portions::OfAll(_), true) => Some("a queue with amounts takes no percentage as its maximum"),
            (Portions::ByType(_), false) => Some("only a queue with amounts takes a maximum in brackets"),
            (Portions::ByType(_), true) if maximum.mode() != Mode::Absolute => {
                Some("only amounts count in brackets")
            }
            (Portions::ByType(_), true) => {
                (maximum.amount(MEMORY_MB) == 0).then_some("a maximum needs some memory")
            }
        }
    }
}

struct Rules<'a> {
    queues: &'a CapacityQueues,
    values: &'a Values<'a>,
}

impl Rules<'_> {
    fn brackets_hold_amounts(&self, queue: usize) -> Result<(), ConfigError> {
        let own = &self.queues.queues[queue];
        for (name, by_partition) in [(CAPACITY, &own.capacities), (MAXIMUM, &own.maximums)] {
            for (partition, portions) in by_partition {
                let is_checked = name == CAPACITY || partition != DEFAULT_PARTITION;
                if is_checked && matches!(portions, Portions::ByType(_)) && portions.mode() != Mode::Absolute
                {
                    let cause = format!("only amounts may stand in brackets, {NEEDS_NEW_MODE}");
                    return Err(self.fault(queue, partition, name, cause));
                }
            }
        }
        Ok(())
    }

    fn maximums_fit(&self, parent: usize, child: usize) -> Result<(), ConfigError> {
        let (above, own) = (&self.queues.queues[parent], &self.queues.queues[child]);
        for (partition, maximum) in own.maximums.iter().filter(|(_, maximum)| maximum.amount(MEMORY_MB) > 0) {
            // A type that a maximum leaves out has no bound of its own.
            let past = |amounts: &Portions, bound: &Portions| {
                self.excess(bound.amounts().map(|(name, most)| (name, amounts.amount(name).into(), most)))
            };
            let outer = above.maximums.get(partition).filter(|outer| outer.amount(MEMORY_MB) > 0);
            let cause = if let Some((name, least, most)) =
                own.capacities.get(partition).and_then(|it| past(it, maximum))
            {
                format!("{most} {name} is below the capacity of {least}")
            } else if let Some((name, most, bound)) = outer.and_then(|outer| past(maximum, outer)) {
                format!("{most} {name} is above the parent's maximum of {bound}")
            } else {
                continue;
            };
            return Err(self.fault(child, partition, MAXIMUM, cause));
        }
        Ok(())
    }

    /// Of some types, each with an amount and its bound, one that shows the amounts to be too large. The dominant
    /// calculator finds them so only if none is below its bound.
    fn excess<'a>(&self, types: impl Iterator<Item = (&'a str, i128, i64)>) -> Option<(String, i128, i64)> {
        let is_dominant = self.queues.calculator == Calculator::Dominant;
        let compared: Vec<_> = types.filter(|&(name, ..)| is_dominant || name == MEMORY_MB).collect();
        let &(name, amount, bound) = compared.iter().find(|&&(_, amount, bound)| amount > bound.into())?;
        compared
            .iter()
            .all(|&(_, amount, bound)| amount >= bound.into())
            .then(|| (name.to_owned(), amount, bound))
    }

    fn warn_of_ignored_maximums(&self, queue: usize) {
        let own = &self.queues.queues[queue];
        for (partition, maximum) in own.maximums.iter().filter(|(_, maximum)| percent(maximum) != Some(100.0))
        {
            if let Some(reason) = own.why_ignored(maximum) {
                let cause = format!("ignored as in YARN, because {reason}, {NEEDS_NEW_MODE}");
                log::warn!("{}", self.fault(queue, partition, MAXIMUM, cause));
            }
        }
    }

    fn common_mode(&self, parent: usize, children: &[usize]) -> Result<Mode, ConfigError> {
        // YARN forgets root's percentages at each child with amounts.
        let last_with_amounts = children.iter().rposition(|&child| self.queues.queues[child].has_amounts());
        let forgotten = last_with_amounts.filter(|_| parent == Outline::ROOT).map_or(0, |last| last + 1);
        let mut written = children.iter().enumerate().flat_map(|(index, &child)| {
            self.forms(child).filter(move |&(_, _, mode)| index >= forgotten || mode != Mode::Percentage)
        });
        let Some((first, partition, mode)) = written.next() else { return Ok(Mode::Percentage) };
        if let Some((other, partition, other_mode)) = written.find(|&(_, _, own)| own != mode) {
            let (own, sibling, first) = (other_mode.name(), mode.name(), self.queues.outline.path(first));
            let cause = format!(
                "its form is {own}, where {first} has {sibling}; siblings must use one form, {NEEDS_NEW_MODE}"
            );
            return Err(self.fault(other, partition, CAPACITY, cause));
        }
        let parent_has_amounts = self.forms(parent).any(|(_, _, mode)| mode == Mode::Absolute);
        if parent != Outline::ROOT && parent_has_amounts != (mode == Mode::Absolute) {
            let cause = format!("a queue and its parent must both use amounts or neither, {NEEDS_NEW_MODE}");
            return Err(self.fault(first, partition, CAPACITY, cause));
        }
        Ok(mode)
    }

    /// The form of each of a queue's capacities. A plain 0 goes with any, and is left out.
    fn forms(&self, queue: usize) -> impl Iterator<Item = (usize, &str, Mode)> {
        self.queues.queues[queue]
            .capacities
            .iter()
            .filter(|(_, portions)| percent(portions) != Some(0.0))
            .map(move |(partition, portions)| (queue, partition.as_str(), portions.mode()))
    }

    fn percentages_add_up(&self, parent: usize, children: &[usize]) -> Result<(), ConfigError> {
        let (own, path) = (&self.queues.queues[parent], self.queues.outline.path(parent));
        let partitions = own.capacities.keys().map(String::as_str).chain([DEFAULT_PARTITION]);
        let mut sums: BTreeMap<_, _> = partitions.map(|partition| (partition, 0.0)).collect();
        for (partition, portions) in children.iter().flat_map(|&child| &self.queues.queues[child].capacities)
        {
            if parent == Outline::ROOT || own.names(partition) {
                *sums.entry(partition).or_default() += percent(portions).unwrap_or(0.0);
            }
        }
        let allows_zero = self.values.flag(&queue_key(path, "allow-zero-capacity-sum"), false)?;
        for (partition, sum) in sums {
            let has_some = match own.capacities.get(partition) {
                Some(portions) => portions.mode() != Mode::Weight && percent(portions) != Some(0.0),
                None => parent == Outline::ROOT && partition == DEFAULT_PARTITION,
            };
            // In 32 bits, so that 99.95 is not a hair too far off.
            let is_near = |goal: f64| (sum - goal).abs() as f32 <= SUM_TOLERANCE as f32;
            if !(is_near(100.0) || is_near(0.0) && (allows_zero || !has_some)) {
                let label = if partition.is_empty() {
                    String::new()
                } else {
                    format!(" for the label {partition:?}")
                };
                let cause =
                    format!("the capacities of these queues{label} add up to {}, not 100", sum as f32);
                return Err(self.values.configuration.invalid(&queue_key(path, "queues"), cause));
            }
        }
        Ok(())
    }

    fn amounts_fit(&self, parent: usize, children: &[usize]) -> Result<(), ConfigError> {
        let mut sums = BTreeMap::<_, BTreeMap<_, i128>>::new();
        for (partition, portions) in children.iter().flat_map(|&child| &self.queues.queues[child].capacities)
        {
            for (name, amount) in portions.amounts() {
                *sums.entry(partition).or_default().entry(name).or_default() += i128::from(amount);
            }
        }
        for (partition, mut sums) in sums {
            let own = self.queues.queues[parent].capacities.get(partition);
            let Some(own) = own.filter(|own| own.amount(MEMORY_MB) > 0) else { continue };
            for (name, _) in own.amounts() {
                sums.entry(name).or_default();
            }
            if let Some((name, sum, own)) =
                self.excess(sums.into_iter().map(|(name, sum)| (name, sum, own.amount(name))))
            {
                let cause = format!("{own} {name} is less than the {sum} that its children have together");
                return Err(self.fault(parent, partition, CAPACITY, cause));
            }
        }
        Ok(())
    }

    fn fault(&self, queue: usize, partition: &str, name: &str, cause: String) -> ConfigError {
        self.values
            .configuration
            .invalid(&partition_key(self.queues.outline.path(queue), partition, name), cause)
    }
}

fn percent(portions: &Portions) -> Option<f64> {
    if let Portions::OfAll(Portion::Percent(percent)) = portions { Some(*percent) } else { None }
}

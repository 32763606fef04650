//! What a container's lines come to, for the accounts and for the live counters.

use std::collections::VecDeque;

use super::{ContainerLine, ContainerSpec, Counts, Tally};
use crate::events::event::ContainerStatus;
use crate::events::history::lives::{Key, Line};
use crate::events::history::{Date, History, Origin};
use crate::figures::{Account, Accounts};

enum Happening {
    /// Recovered time is from before the line that tells of it.
    Ran {
        from: Date,
        to: Date,
        is_recovered: bool,
    },
    Started {
        at: Date,
        count: u64,
        waited_from: Date,
    },
    Recovered(u64),
    Preempted(u64),
}

impl History {
    /// Tells what `lines` of a life come to up to `until`, with what the containers were at each step.
    fn walk<'a>(
        &self,
        key: Key,
        lines: &'a [ContainerLine],
        until: Date,
        mut tell: impl FnMut(ContainerSpec<'a>, Happening),
    ) {
        let life = &self.containers[key];
        let earlier_end = life.previous.and_then(|previous| self.container_end(previous)).unwrap_or_default();
        let mut last = None::<(ContainerSpec<'a>, Date)>;
        // How many have run right through the time of that line, and how many have been counted as started at it.
        let (mut lasting, mut started_then) = (0_u64, 0_u64);
        // How many of those that wait were asked for at each time, oldest first.
        let mut waiting = VecDeque::<(Date, u64)>::new();
        for line in lines.iter().take_while(|line| line.stamp.at <= until) {
            let Some(spec) = last.map(|(old, _)| old.after(line)).or_else(|| ContainerSpec::first(line))
            else {
                return;
            };
            let (at, is_first) = (line.stamp.at, last.is_none());
            // `since` also tells of a step whose own line was lost.
            let since = match last {
                None => line.since().map(|since| since.max(earlier_end).max(life.own.forgotten_end)),
                Some((old, then)) => line
                    .since()
                    .filter(|&since| then < since && old.state != spec.state && !spec.state.is_end()),
            };
            let from = since.map_or(at, |since| since.min(at));
            let mut kept = 0;
            if let Some((old, then)) = last {
                tell(old, Happening::Ran { from: then, to: from, is_recovered: false });
                let is_all = spec.state == ContainerStatus::Preempted;
                let preempted =
                    if is_all { old.running() } else { old.running().min(spec.preempted - old.preempted) };
                tell(old, Happening::Preempted(preempted));
                kept = old.running() - preempted;
                if then != at {
                    (lasting, started_then) = (kept, 0);
                }
                lasting = lasting.min(kept).min(spec.running());
            }
            if spec.state.is_end() {
                return;
            }
            let wanted = if spec.state == ContainerStatus::Running {
                spec.count.saturating_sub(kept)
            } else {
                spec.count
            };
            resize(&mut waiting, wanted, from);
            if spec.state == ContainerStatus::Running {
                let is_counted = is_first && (since.is_some() || line.stamp.origin == Origin::Summary);
                // A line that comes twice must not start the same containers twice.
                let mut new = if is_counted {
                    0
                } else {
                    wanted.min(spec.count.saturating_sub(lasting + started_then))
                };
                started_then += new;
                tell(spec, Happening::Recovered(if is_counted { wanted } else { 0 }));
                for (waited_from, count) in waiting.drain(..) {
                    let count = count.min(new);
                    new -= count;
                    tell(spec, Happening::Started { at: from, count, waited_from });
                }
            }
            tell(spec, Happening::Ran { from, to: at, is_recovered: true });
            last = Some((spec, at));
        }
        if let Some((spec, from)) = last {
            tell(spec, Happening::Ran { from, to: until, is_recovered: false });
        }
    }

    pub(super) fn tally(&self, key: Key, outer_end: Option<Date>) -> Tally {
        let (life, mut tally) = (&self.containers[key], Tally::default());
        let until = life.end().map(|(date, _)| date).into_iter().chain(outer_end).fold(self.now, Date::min);
        self.walk(key, life.story(), until, |spec, happening| match happening {
            Happening::Ran { from, to, is_recovered: false } if spec.running() > 0 => {
                tally.work.note(spec.size, spec.count.cast_signed(), to.moment());
                tally.work.note(spec.size, -spec.count.cast_signed(), from.moment());
            }
            Happening::Ran { .. } => {}
            Happening::Started { count, .. } => {
                tally.count(Counts { allocated: count, entered: count, preempted: 0 })
            }
            Happening::Recovered(entered) => tally.count(Counts { entered, ..Counts::default() }),
            Happening::Preempted(preempted) => tally.count(Counts { preempted, ..Counts::default() }),
        });
        tally
    }

    pub(in crate::events::history) fn charge_container(&self, key: Key, now: Date, accounts: &mut Accounts) {
        let until = self.container_end(key).map_or(now, |end| end.min(now));
        self.charge_lines(key, self.containers[key].story(), until, accounts);
    }

    pub(super) fn charge_lines(
        &self,
        key: Key,
        lines: &[ContainerLine],
        until: Date,
        accounts: &mut Accounts,
    ) {
        let Some(app) = self.containers[key].app().map(|app| &self.apps[app]) else { return };
        self.walk(key, lines, until, |spec, happening| match happening {
            Happening::Ran { mut from, to, is_recovered }
                if spec.running() > 0 && (from < to || !is_recovered) =>
            {
                while let Some((account, change)) = self.account_at(key, spec, from) {
                    let (mut entries, end) =
                        (accounts.open(account), change.map_or(to, |change| change.min(to)));
                    entries.shift(from.moment(), spec.size, spec.count.cast_signed());
                    entries.shift(end.moment(), spec.size, -spec.count.cast_signed());
                    if end == to {
                        break;
                    }
                    from = end;
                }
            }
            Happening::Started { at, count, waited_from } if count > 0 => {
                let wait =
                    at.moment().since(waited_from.max(app.eligible_at(at).unwrap_or_default()).moment());
                if let Some((account, _)) = self.account_at(key, spec, at)
                    && let Some(charges) = accounts.open(account).at(at.moment())
                {
                    charges.container_waits.add_to_mean(wait, count);
                }
            }
            _ => {}
        });
    }

    /// Who is charged for containers that run at `date`, and when that may next change.
    pub(super) fn account_at<'a>(
        &'a self,
        key: Key,
        spec: ContainerSpec<'a>,
        date: Date,
    ) -> Option<(Account<&'a str>, Option<Date>)> {
        let app = &self.apps[self.containers[key].app()?];
        let (queue, moves) = app.queue_at(date);
        let (partition, changes) = match (spec.billed_partition, spec.node) {
            (Some(label), _) => (&**label, None),
            (None, Some(node)) => self.nodes.get(node).partition_at(date),
            (None, None) => (spec.partition.map_or("", |label| label), None),
        };
        Some((
            Account { queue, user: app.user()?, partition, app: &app.id },
            moves.into_iter().chain(changes).min(),
        ))
    }
}

/// Makes those that wait come to `wanted`: new ones wait from `date`, and the newest are given up first.
fn resize(waiting: &mut VecDeque<(Date, u64)>, wanted: u64, date: Date) {
    let mut room = wanted;
    waiting.retain_mut(|(_, count)| {
        *count = room.min(*count);
        room -= *count;
        *count > 0
    });
    if room > 0 {
        waiting.push_back((date, room));
    }
}

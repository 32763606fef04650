//! A look at every user's figures that copies none, to choose the few that a report should have.

use std::sync::Arc;

use crate::figures::Figures;
use crate::ledger::{Branch, CLUSTER, Reading};

impl Reading<'_> {
    /// Shows what each user has entered in each partition of each queue, at and below the live queue `top`, or else
    /// in the whole tree.
    pub(crate) fn visit_users(&self, top: Option<&str>, mut visit: impl FnMut(&Arc<str>, &Figures)) {
        let top = top.map_or(Some(CLUSTER), |path| self.stored.find(path));
        let mut branches = Vec::from_iter(top.map(|top| self.stored.branch(top)));
        while let Some(Branch { queue_figures, children }) = branches.pop() {
            for (user, list) in queue_figures.users() {
                for own in list.iter() {
                    visit(user, &own.figures);
                }
            }
            branches.extend(children);
        }
    }
}

//! A tree's definitions: those of its file, and of the queues that it has made on demand.
//!
//! Most of a parent's new children are alike, so one of them stands for all when the cluster is divided. To divide
//! again therefore takes no longer with 20,000 such queues than with two.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::{QueueDefinitions, Queues};
use crate::model::{Resource, SpareRoom, path};

/// What the tracked nodes of each partition offer. A partition stays once it has had a node.
pub(crate) type Sizes = Arc<BTreeMap<Arc<str>, Resource>>;

/// Counts up as queues are made.
type Serial = u64;

pub(crate) struct TreeDefinitions {
    file: QueueDefinitions,
    made: HashMap<Arc<str>, Serial>,
    next_serial: Serial,
    /// By the parent's path, so a parent comes before its children.
    families: BTreeMap<Arc<str>, Family>,
    /// With the sizes that it was made for. `None` once a queue has come or gone.
    whole: Option<(Sizes, QueueDefinitions)>,
}

/// The children that one parent has on demand, oldest first.
#[derive(Default)]
pub(super) struct Family {
    /// Leaves that have only what templates and defaults give.
    pub(super) alike: BTreeMap<Serial, Arc<str>>,
    /// Parents, and queues with keys of their own.
    apart: BTreeMap<Serial, Arc<str>>,
}

/// A queue to add to a file's.
pub(super) struct NewQueue<'a> {
    pub(super) path: &'a str,
    pub(super) is_leaf: bool,
    /// How many it stands for.
    pub(super) count: usize,
}

/// The queues that have been made on demand.
#[derive(Clone, Copy)]
pub(super) struct Families<'a>(&'a BTreeMap<Arc<str>, Family>);

impl<'a> Families<'a> {
    /// By the parent's path, parents first.
    pub(super) fn iter(self) -> impl Iterator<Item = (&'a str, &'a Family)> {
        self.0.iter().map(|(parent, family)| (&**parent, family))
    }

    pub(super) fn members(self, family: &'a Family) -> impl Iterator<Item = NewQueue<'a>> {
        let apart = family.apart.values().map(move |path| NewQueue {
            path,
            is_leaf: !self.0.contains_key(path),
            count: 1,
        });
        let first = family.alike.values().next();
        apart.chain(first.map(|path| NewQueue { path, is_leaf: true, count: family.alike.len() }))
    }
}

impl TreeDefinitions {
    /// For a tree that has the queues at `paths`. Those that were made on demand `before` keep their order.
    pub(crate) fn new(file: QueueDefinitions, mut paths: Vec<Arc<str>>, before: Option<&Self>) -> Self {
        let mut definitions =
            Self { file, made: HashMap::default(), next_serial: 0, families: BTreeMap::new(), whole: None };
        paths.sort_by_key(|path| before.and_then(|before| before.made.get(path)));
        paths.iter().for_each(|path| definitions.open(path));
        definitions
    }

    pub(crate) fn file(&self) -> &QueueDefinitions {
        &self.file
    }

    /// Its place among the queues that have been made on demand, on which its share can depend.
    pub(crate) fn serial(&self, path: &str) -> Option<Serial> {
        self.made.get(path).copied()
    }

    /// Notes that the tree has the queue at `path`, and so those above it.
    pub(crate) fn open(&mut self, path: &str) {
        for path in path::lineage(path) {
            if self.file.outline().position(path).is_none()
                && !self.made.contains_key(path)
                && self.file.has_queue(path)
            {
                self.add(path.into());
            }
        }
    }

    fn add(&mut self, path: Arc<str>) {
        let (parent, serial) = (parent_of(&path), self.next_serial);
        if let Some(serial) = self.made.get(parent)
            && let Some(family) = self.families.get_mut(parent_of(parent))
        {
            family.apart.extend(family.alike.remove_entry(serial));
        }
        let family = self.families.entry(parent.into()).or_default();
        let has_own_keys =
            matches!(self.file.queues(), Queues::Capacity(queues) if queues.has_own_keys(&path));
        let members = if has_own_keys { &mut family.apart } else { &mut family.alike };
        members.insert(serial, Arc::clone(&path));
        self.made.insert(path, serial);
        (self.next_serial, self.whole) = (serial + 1, None);
    }

    pub(crate) fn remove(&mut self, path: &str) {
        let Some(serial) = self.made.remove(path) else { return };
        self.made.free_spare_room();
        self.families.remove(path);
        if let Some(family) = self.families.get_mut(parent_of(path)) {
            family.alike.remove(&serial);
            family.apart.remove(&serial);
        }
        self.whole = None;
    }

    /// The file's queues and those on demand, in partitions of these `sizes`. It is the very same until either changes.
    pub(crate) fn whole(&mut self, sizes: &Sizes) -> QueueDefinitions {
        if self.made.is_empty() {
            return self.file.clone();
        } else if let Some((_, whole)) = self.whole.as_ref().filter(|(made_for, _)| made_for == sizes) {
            return whole.clone();
        }
        let families = Families(&self.families);
        let whole = QueueDefinitions(Arc::new(match self.file.queues() {
            Queues::Capacity(queues) => Queues::Capacity(
                queues.with_families(families, |label| sizes.get(label).cloned().unwrap_or_default()),
            ),
            Queues::Fair(queues) => Queues::Fair(queues.with_families(families)),
        }));
        self.whole = Some((Arc::clone(sizes), whole.clone()));
        whole
    }
}

fn parent_of(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(parent, _)| parent)
}

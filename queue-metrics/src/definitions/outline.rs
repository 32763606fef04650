//! Which queues there are, and which is whose child.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::model::path;

const MAX_QUEUES: usize = 100_000;

/// For all paths together, since a short file can put many queues below one long name.
const MAX_PATHS_BYTES: usize = 16 << 20;

/// Queues by position. Root is first, and a parent comes before its children. Every list that is worked out from a
/// definition is in this order.
#[derive(Clone, Debug)]
pub(crate) struct Outline {
    entries: Vec<OutlinedQueue>,
    positions: HashMap<Arc<str>, usize>,
    paths_bytes: usize,
    /// Queues of the file that YARN does not make, not even on demand.
    left_out: HashSet<Arc<str>>,
}

#[derive(Clone, Debug)]
struct OutlinedQueue {
    path: Arc<str>,
    parent: Option<usize>,
    children: Vec<usize>,
    /// How many queues it stands for, itself included.
    count: usize,
    /// The child that also stands for the children that are not listed.
    stand_in: Option<usize>,
}

impl OutlinedQueue {
    fn new(path: Arc<str>, parent: Option<usize>) -> Self {
        Self { path, parent, children: Vec::new(), count: 1, stand_in: None }
    }
}

impl Outline {
    pub(crate) const ROOT: usize = 0;

    pub(super) fn new() -> Self {
        let root = OutlinedQueue::new("root".into(), None);
        let positions = [(Arc::clone(&root.path), Self::ROOT)].into_iter().collect();
        Self { entries: vec![root], positions, paths_bytes: 0, left_out: HashSet::default() }
    }

    /// The position of the child `name`, which is added if it is new.
    pub(super) fn add(&mut self, parent: usize, name: &str) -> Result<usize, String> {
        let path = [self.path(parent), ".", name].concat();
        path::check(&path).map_err(|error| error.to_string())?;
        if name.contains('.') {
            return Err(format!("the name {name:?} holds a dot"));
        }
        if let Some(known) = self.position(&path) {
            return Ok(known);
        }
        self.paths_bytes += path.len();
        if self.len() == MAX_QUEUES {
            return Err(format!("there are more than {MAX_QUEUES} queues"));
        } else if self.paths_bytes > MAX_PATHS_BYTES {
            return Err(format!("the queues' paths come to more than {} MiB", MAX_PATHS_BYTES >> 20));
        }
        let (path, position) = (Arc::<str>::from(path), self.len());
        self.positions.insert(Arc::clone(&path), position);
        self.entries[parent].children.push(position);
        self.entries.push(OutlinedQueue::new(path, Some(parent)));
        Ok(position)
    }

    /// Adds a queue that is made on demand. With a `count` above 1 it stands for its unlisted siblings too. `None` past
    /// a limit.
    pub(super) fn add_on_demand(&mut self, parent: usize, path: &str, count: usize) -> Option<usize> {
        let position = self.add(parent, path.rsplit('.').next()?).ok()?;
        self.entries[position].count = count;
        if count > 1 {
            self.entries[parent].stand_in = Some(position);
        }
        Some(position)
    }

    pub(super) fn leave_out(&mut self, path: &str) {
        self.left_out.insert(path.into());
    }

    /// For a path that is not listed: the nearest listed queue above it, and how many levels up that is. `None`
    /// outside root, and at or below a queue that is left out.
    pub(super) fn nearest_above(&self, path: &str) -> Option<(usize, usize)> {
        let mut nearest = None;
        for path in path::lineage(path) {
            nearest = match self.position(path) {
                Some(position) => Some((position, 0)),
                None if self.left_out.contains(path) => return None,
                None => nearest.map(|(position, levels)| (position, levels + 1)),
            };
        }
        nearest
    }

    /// The position of the queue at `path`, or of the sibling that stands for it.
    pub(crate) fn find(&self, path: &str) -> Option<usize> {
        self.position(path).or_else(|| {
            let stand_in = self.entries[self.position(path.rsplit_once('.')?.0)?].stand_in;
            stand_in.filter(|_| !self.left_out.contains(path))
        })
    }

    /// How many queues the one at this position stands for.
    pub(super) fn count(&self, queue: usize) -> usize {
        self.entries[queue].count
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn position(&self, path: &str) -> Option<usize> {
        self.positions.get(path).copied()
    }

    pub(crate) fn path(&self, queue: usize) -> &str {
        &self.entries[queue].path
    }

    pub(crate) fn parent(&self, queue: usize) -> Option<usize> {
        self.entries[queue].parent
    }

    /// In the order of the file.
    pub(crate) fn children(&self, queue: usize) -> &[usize] {
        &self.entries[queue].children
    }

    /// Each queue that has children, with them.
    pub(super) fn families(&self) -> impl Iterator<Item = (usize, &[usize])> {
        (0..self.len())
            .map(|queue| (queue, self.children(queue)))
            .filter(|(_, children)| !children.is_empty())
    }
}

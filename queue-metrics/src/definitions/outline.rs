//! Which queues there are, and which is whose child.

use std::sync::Arc;

use foldhash::HashMap;

use crate::model::path;

const MAX_QUEUES: usize = 100_000;

/// For all paths together, since a short file can put many queues below one long name.
const MAX_PATHS_BYTES: usize = 16 << 20;

/// Queues by position. Root is first, and a parent comes before its children. Every list that is worked out from a
/// definition is in this order.
#[derive(Debug)]
pub(crate) struct Outline {
    entries: Vec<OutlinedQueue>,
    positions: HashMap<Arc<str>, usize>,
    paths_bytes: usize,
}

#[derive(Debug)]
struct OutlinedQueue {
    path: Arc<str>,
    parent: Option<usize>,
    children: Vec<usize>,
}

impl Outline {
    pub(crate) const ROOT: usize = 0;

    pub(super) fn new() -> Self {
        let root = OutlinedQueue { path: "root".into(), parent: None, children: Vec::new() };
        let positions = [(Arc::clone(&root.path), Self::ROOT)].into_iter().collect();
        Self { entries: vec![root], positions, paths_bytes: 0 }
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
        self.entries.push(OutlinedQueue { path, parent: Some(parent), children: Vec::new() });
        Ok(position)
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

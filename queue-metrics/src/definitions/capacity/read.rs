//! Reads the keys under `yarn.scheduler.capacity.`, and their values.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use metrics2::config::{ConfigError, Configuration};

use super::on_demand::{FLEXIBLE, Templates};
use super::portion::Portions;
use super::{
    CapacityQueue, CapacityQueues, Creation, DEFAULT_MAX_APPLICATIONS, DEFAULT_PARTITION, Defaults,
    NodeLabels, QueueKeys, QueueState, validate,
};
use crate::definitions::Calculator;
use crate::definitions::amounts::{CustomTypes, declared_types, parse_number};
use crate::definitions::error::unexpected;
use crate::definitions::outline::Outline;
use crate::model::{GB, MAX_NAME_BYTES, MEMORY_MB, ROOT, Resource, VCORES};

const MAX_LABELS: usize = 256;

const MAX_PARALLEL_APPS: &str = "max-parallel-apps";
const USER_LIMIT: &str = "minimum-user-limit-percent";
const USER_LIMIT_FACTOR: &str = "user-limit-factor";
const MAX_APPLICATIONS: &str = "maximum-applications";
const STATE: &str = "state";
const MAX_DEPTH: &str = "auto-queue-creation-v2.maximum-queue-depth";

/// The last names of the keys that a template may give.
const TEMPLATE_KEYS: [&str; 8] =
    [CAPACITY, MAXIMUM, STATE, LABELS, MAX_APPLICATIONS, MAX_PARALLEL_APPS, USER_LIMIT, USER_LIMIT_FACTOR];

impl CapacityQueues {
    pub(in crate::definitions) fn read(configuration: &Configuration) -> Result<Self, ConfigError> {
        let values = Values::new(configuration);
        let outline = outline(&values)?;
        let mut reader = Reader {
            values: &values,
            defaults: Defaults::read(&values)?,
            labels_by_path: labels_by_path(configuration),
            types: CustomTypes::default(),
            partitions: BTreeSet::from([DEFAULT_PARTITION.to_owned()]),
        };
        let mut queues = Vec::with_capacity(outline.len());
        for position in 0..outline.len() {
            let queue =
                reader.queue(outline.path(position), outline.parent(position).map(|it| &queues[it]))?;
            queues.push(queue);
        }
        if outline.len() == 1 && queues[Outline::ROOT].makes.is_none() {
            let cause = "root must have child queues, or make them on demand";
            return Err(configuration.invalid(&queue_key(ROOT, "queues"), cause));
        }
        let makes_queues = queues.iter().any(|queue| queue.makes.is_some());
        let templates = if makes_queues { reader.templates(&outline)? } else { Templates::default() };
        let declared = declared_types(configuration)?;
        (reader.types.check_amounts(queues.len(), reader.partitions.len(), &declared)).map_err(|cause| {
            configuration.invalid(&queue_key(outline.path(Outline::ROOT), "queues"), cause)
        })?;
        let calculator = values.text(&global_key("resource-calculator"))?.unwrap_or_default();
        let is_dominant = calculator.to_ascii_lowercase().ends_with("dominantresourcecalculator");
        let read = Self {
            outline,
            queues,
            partitions: reader.partitions,
            smallest_container: smallest_container(configuration, &declared),
            types: reader.types,
            defaults: reader.defaults,
            templates: Arc::new(templates),
            is_legacy: values.flag(&global_key("legacy-queue-mode.enabled"), true)?,
            calculator: if is_dominant { Calculator::Dominant } else { Calculator::Memory },
            max_applications: values
                .count(&global_key(MAX_APPLICATIONS))?
                .unwrap_or(DEFAULT_MAX_APPLICATIONS),
            queue_max_applications: values
                .count(&global_key("global-queue-max-application"))?
                .filter(|&count| count > 0),
        };
        if read.is_legacy {
            validate::legacy_rules(&read, &values)?;
        }
        Ok(read)
    }
}

/// It only rounds gauges and bounds a ratio, so a value that cannot be read is passed over.
fn smallest_container(configuration: &Configuration, custom_types: &[String]) -> Resource {
    let number = |key: &str| configuration.get_int(key).ok().flatten();
    let of_type = |name: &str| number(&format!("yarn.resource-types.{name}.minimum-allocation"));
    let built_in = Resource::new(
        of_type(MEMORY_MB).or_else(|| number("yarn.scheduler.minimum-allocation-mb")).unwrap_or(GB),
        of_type(VCORES).or_else(|| number("yarn.scheduler.minimum-allocation-vcores")).unwrap_or(1),
    );
    let custom = custom_types.iter().filter_map(|name| Some((name, of_type(name)?)));
    custom.fold(built_in, |smallest, (name, least)| smallest.with_exact_name(name, least))
}

/// As in Hadoop, any other word than `true` and `false` is the default.
pub(crate) fn flag(configuration: &Configuration, key: &str, default: bool) -> Result<bool, ConfigError> {
    let Some(text) = configuration.get(key)? else { return Ok(default) };
    Ok(text.trim().to_ascii_lowercase().parse().unwrap_or_else(|_| {
        let cause = format!("{}; as in YARN, it counts as {default}", unexpected("true or false", &text));
        log::warn!("{}", configuration.invalid(key, cause));
        default
    }))
}

fn outline(values: &Values<'_>) -> Result<Outline, ConfigError> {
    let (mut outline, mut parent) = (Outline::new(), Outline::ROOT);
    while parent < outline.len() {
        let key = queue_key(outline.path(parent), "queues");
        let refuse = |cause: String| values.configuration.invalid(&key, cause);
        for name in values.list(&key)?.unwrap_or_default() {
            let next = outline.len();
            if outline.add(parent, &name).map_err(refuse)? != next {
                return Err(refuse(format!("{name:?} is listed twice")));
            }
        }
        parent += 1;
    }
    Ok(outline)
}

/// The labels for which each queue has a capacity or a maximum, found in one pass over the keys.
fn labels_by_path(configuration: &Configuration) -> HashMap<&str, BTreeSet<&str>> {
    let (mut labels, middle) = (HashMap::<_, BTreeSet<_>>::default(), format!(".{LABELS}."));
    for key in configuration.keys().filter_map(|key| key.strip_prefix(PREFIX)) {
        if let Some((path, rest)) = key.split_once(&middle)
            && let Some((label, CAPACITY | MAXIMUM)) = rest.split_once('.')
        {
            labels.entry(path).or_default().insert(label);
        }
    }
    labels
}

impl Defaults {
    fn read(values: &Values<'_>) -> Result<Self, ConfigError> {
        Ok(Self {
            max_parallel_apps: values.count(&global_key(MAX_PARALLEL_APPS))?,
            user_limit: values.number(&global_key(USER_LIMIT))?.unwrap_or(100.0),
            user_limit_factor: values.number(&global_key(USER_LIMIT_FACTOR))?.unwrap_or(1.0),
            max_depth: values.count(&global_key(MAX_DEPTH))?.map_or(2, |depth| depth as usize),
        })
    }
}

struct Reader<'a> {
    values: &'a Values<'a>,
    defaults: Defaults,
    labels_by_path: HashMap<&'a str, BTreeSet<&'a str>>,
    types: CustomTypes,
    partitions: BTreeSet<String>,
}

impl Reader<'_> {
    fn queue(&mut self, path: &str, parent: Option<&CapacityQueue>) -> Result<CapacityQueue, ConfigError> {
        let mut queue = CapacityQueue::new(self.keys(path, parent)?, parent, &self.defaults);
        let is_on = |switch| self.values.flag(&queue_key(path, &format!("{switch}.enabled")), false);
        if is_on("auto-create-child-queue")? {
            queue.makes = Some(Creation::Managed);
        } else if is_on(FLEXIBLE)? {
            queue.makes = Some(Creation::Flexible);
            queue.max_depth = self
                .values
                .count(&queue_key(path, MAX_DEPTH))?
                .map_or(queue.max_depth, |depth| depth as usize);
        }
        Ok(queue)
    }

    /// YARN reads these only when it makes a queue, so a fault in one does not cost the file.
    fn templates(&mut self, outline: &Outline) -> Result<Templates, ConfigError> {
        let keys =
            self.values.configuration.keys().filter_map(|key| key.strip_prefix(PREFIX)?.rsplit_once('.'));
        let middle = format!(".{LABELS}.");
        let paths: BTreeSet<_> = (keys.filter(|(_, name)| TEMPLATE_KEYS.contains(name)))
            .map(|(path, _)| path.split_once(&middle).map_or(path, |(path, _)| path))
            .filter(|path| path.starts_with("root.") && outline.position(path).is_none())
            .collect();
        let mut templates = Templates::default();
        for path in paths {
            match self.keys(path, None) {
                Ok(keys) => _ = templates.insert(path.to_owned(), keys),
                Err(error) if self.values.are_too_long() => return Err(error),
                Err(error) => log::warn!("{error}; the keys of {path} are ignored"),
            }
        }
        Ok(templates)
    }

    fn keys(&mut self, path: &str, parent: Option<&CapacityQueue>) -> Result<QueueKeys, ConfigError> {
        let values = self.values;
        let mut keys = QueueKeys {
            state: self.state(path, parent)?,
            labels: self.labels(path, parent)?,
            max_parallel_apps: self.max_parallel_apps(path)?,
            user_limit: values.number(&queue_key(path, USER_LIMIT))?,
            user_limit_factor: values.number(&queue_key(path, USER_LIMIT_FACTOR))?,
            max_applications: values.count(&queue_key(path, MAX_APPLICATIONS))?,
            ..QueueKeys::default()
        };
        let labels = self.labels_by_path.remove(path).unwrap_or_default();
        for partition in [DEFAULT_PARTITION].into_iter().chain(labels) {
            self.add_partition(&mut keys, path, partition)?;
        }
        Ok(keys)
    }

    fn add_partition(
        &mut self,
        keys: &mut QueueKeys,
        path: &str,
        partition: &str,
    ) -> Result<(), ConfigError> {
        let [capacity_key, maximum_key] =
            [CAPACITY, MAXIMUM].map(|name| partition_key(path, partition, name));
        if self.partitions.len() > MAX_LABELS && !self.partitions.contains(partition)
            || partition.len() > MAX_NAME_BYTES
        {
            return Err(self.values.configuration.invalid(&capacity_key, too_many_labels()));
        }
        self.partitions.insert(partition.to_owned());
        // Root has the whole of the default partition, whatever its key says.
        let capacity = match (path, partition) {
            (ROOT, DEFAULT_PARTITION) => None,
            _ => self.values.parsed(&capacity_key, |it| Portions::parse_capacity(it, &mut self.types))?,
        };
        let maximum =
            self.values.parsed(&maximum_key, |it| Portions::parse_maximum(it, partition, &mut self.types))?;
        keys.capacities.extend(capacity.map(|capacity| (partition.to_owned(), capacity)));
        keys.maximums.extend(maximum.map(|maximum| (partition.to_owned(), maximum)));
        Ok(())
    }

    /// A queue's own -1 lifts the default.
    fn max_parallel_apps(&self, path: &str) -> Result<Option<Option<u32>>, ConfigError> {
        let key = queue_key(path, MAX_PARALLEL_APPS);
        match self.values.text(&key)? {
            Some(text) if !text.is_empty() => self.values.count(&key).map(Some),
            _ => Ok(None),
        }
    }

    fn state(&self, path: &str, parent: Option<&CapacityQueue>) -> Result<Option<QueueState>, ConfigError> {
        let inherited = parent.map_or(QueueState::Running, |parent| parent.state);
        let parse = |text: &str| match (text.to_ascii_uppercase().as_str(), inherited) {
            ("STOPPED", _) => Ok(QueueState::Stopped),
            ("RUNNING", QueueState::Running) => Ok(QueueState::Running),
            ("RUNNING", QueueState::Stopped) => Err("a queue cannot run under a stopped parent".to_owned()),
            _ => Err(unexpected("RUNNING or STOPPED", text)),
        };
        self.values.parsed(&queue_key(path, STATE), parse)
    }

    fn labels(&self, path: &str, parent: Option<&CapacityQueue>) -> Result<Option<NodeLabels>, ConfigError> {
        let key = queue_key(path, LABELS);
        let Some(labels) = self.values.list(&key)? else { return Ok(None) };
        if labels.len() > MAX_LABELS || labels.iter().any(|label| label.len() > MAX_NAME_BYTES) {
            return Err(self.values.configuration.invalid(&key, too_many_labels()));
        }
        if let Some(NodeLabels::Only(allowed)) = parent.map(|parent| &parent.labels)
            && let Some(label) = labels.iter().find(|&label| !allowed.contains(label))
        {
            let cause = format!("{label:?} is not among the parent's labels");
            return Err(self.values.configuration.invalid(&key, cause));
        }
        let is_any = labels.iter().any(|label| label == "*");
        Ok(Some(if is_any {
            NodeLabels::Any
        } else {
            NodeLabels::Only(Arc::new(labels.into_iter().collect()))
        }))
    }
}

fn too_many_labels() -> String {
    format!("there may be at most {MAX_LABELS} labels, of at most {MAX_NAME_BYTES} bytes each")
}

const PREFIX: &str = "yarn.scheduler.capacity.";
const LABELS: &str = "accessible-node-labels";
pub(super) const CAPACITY: &str = "capacity";
pub(super) const MAXIMUM: &str = "maximum-capacity";

/// For all values together, since variables can make a short file long.
const MAX_VALUES_BYTES: usize = 16 << 20;

fn global_key(name: &str) -> String {
    [PREFIX, name].concat()
}

pub(super) fn queue_key(path: &str, name: &str) -> String {
    [PREFIX, path, ".", name].concat()
}

pub(super) fn partition_key(path: &str, partition: &str, name: &str) -> String {
    match partition {
        DEFAULT_PARTITION => queue_key(path, name),
        label => queue_key(path, &[LABELS, label, name].join(".")),
    }
}

pub(super) struct Values<'a> {
    pub(super) configuration: &'a Configuration,
    bytes_read: Cell<usize>,
}

impl<'a> Values<'a> {
    fn new(configuration: &'a Configuration) -> Self {
        Self { configuration, bytes_read: Cell::new(0) }
    }

    fn are_too_long(&self) -> bool {
        self.bytes_read.get() > MAX_VALUES_BYTES
    }

    /// Trimmed. It may be empty.
    fn text(&self, key: &str) -> Result<Option<String>, ConfigError> {
        let Some(text) = self.configuration.get(key)? else { return Ok(None) };
        self.bytes_read.set(self.bytes_read.get() + text.len());
        if self.are_too_long() {
            let cause = format!("the queues' values come to more than {} MiB", MAX_VALUES_BYTES >> 20);
            return Err(self.configuration.invalid(key, cause));
        }
        Ok(Some(text.trim().to_owned()))
    }

    /// `None` if the key is unset or blank.
    fn parsed<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, ConfigError> {
        let text = self.text(key)?.filter(|text| !text.is_empty());
        text.map(|text| parse(&text).map_err(|cause| self.configuration.invalid(key, cause))).transpose()
    }

    /// Without the empty items.
    fn list(&self, key: &str) -> Result<Option<Vec<String>>, ConfigError> {
        self.text(key)?;
        let items = self.configuration.get_list(key)?;
        Ok(items.map(|items| items.into_iter().filter(|item| !item.is_empty()).collect()))
    }

    pub(super) fn flag(&self, key: &str, default: bool) -> Result<bool, ConfigError> {
        self.text(key)?;
        flag(self.configuration, key, default)
    }

    fn number(&self, key: &str) -> Result<Option<f32>, ConfigError> {
        self.parsed(key, |text| {
            parse_number(text).map(|it| it as f32).ok_or_else(|| unexpected("a number", text))
        })
    }

    /// `None` also for a number below zero, which is how YARN says "unset".
    fn count(&self, key: &str) -> Result<Option<u32>, ConfigError> {
        let parse =
            |text: &str| text.parse::<i32>().map_err(|_| unexpected("a whole number of 32 bits", text));
        Ok(self.parsed(key, parse)?.and_then(|count| count.try_into().ok()))
    }
}

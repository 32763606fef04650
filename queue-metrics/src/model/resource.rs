use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use serde::de::{Error, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::custom_types::{Custom, CustomAmount, TypeName};

/// Megabytes in a gigabyte.
pub const GB: i64 = 1024;

pub(crate) const BYTES_PER_MB: i64 = 1 << 20;
pub(crate) const MILLICORES_PER_VCORE: i64 = 1000;

/// Hadoop's names for the two types that every resource has.
pub(crate) const MEMORY_MB: &str = "memory-mb";
pub(crate) const VCORES: &str = "vcores";

/// What an event log may write in their place.
pub(crate) const MEMORY_BYTES: &str = "memory-bytes";
pub(crate) const MILLICORES: &str = "millicores";

/// The built-in type that someone who writes `name` most likely means.
pub(crate) fn built_in_type_like(name: &str) -> Option<&'static str> {
    let is_among = |spellings: &[&str]| spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(name));
    if is_among(&[MEMORY_MB, "memory", "mem", "memory_mb", "memorymb"]) {
        Some(MEMORY_MB)
    } else if is_among(&[VCORES, "cpu", "cpus", "cores", "vcore"]) {
        Some(VCORES)
    } else {
        None
    }
}

/// Amounts of memory, CPU and custom types such as `yarn.io/gpu`. A cheap clone.
///
/// It holds bytes and millicores, so Kubernetes sizes are exact. Sums wrap and never panic, so that a release always
/// undoes its allocation.
///
/// For a limit or a share, `i64::MAX` means unbounded, as in Hadoop. It reads back as `i64::MAX` in either unit, and so
/// does any amount that is too large to hold in bytes or millicores.
///
/// With serde it is a map from type to amount, as in an event log: `{"memory-mb":2048,"vcores":1}`. A custom type at 0
/// is written too, since to a limit it means none of that type.
///
/// ```
/// use queue_metrics::{GB, Resource};
///
/// let mut size = Resource::new(2 * GB, 1).with("yarn.io/gpu", 1);
/// size += &Resource::exact(512 << 20, 1500);
/// assert_eq!((size.memory_mb(), size.vcores(), size.millicores()), (2560, 2, 2500));
/// assert_eq!((size.get("yarn.io/gpu"), size.with("millicores", 100).millicores()), (1, 100));
/// ```
#[derive(Clone, Default)]
pub struct Resource {
    bytes: i64,
    millicores: i64,
    custom: Custom,
}

impl Resource {
    /// Whole megabytes and virtual cores.
    #[inline]
    pub const fn new(memory_mb: i64, vcores: i64) -> Self {
        Self::exact(memory_mb.saturating_mul(BYTES_PER_MB), vcores.saturating_mul(MILLICORES_PER_VCORE))
    }

    /// Bytes and thousandths of a core.
    #[inline]
    pub const fn exact(memory_bytes: i64, millicores: i64) -> Self {
        Self { bytes: memory_bytes, millicores, custom: Custom::NONE }
    }

    /// Sets the amount of a type. `memory-mb` and `memory` are in MB, `vcores` and `cpu` in whole cores, and
    /// `memory-bytes` and `millicores` are exact. Near spellings, such as `mem` or `CPUs`, mean the same, and any
    /// other name is a custom type.
    #[must_use]
    pub fn with(self, name: &str, amount: i64) -> Self {
        let name = self.meaning_of(name);
        self.with_exact_name(name, amount)
    }

    /// As [`with`](Self::with), for a tree that declares a custom type called `memory`, `cpu` or the like. Any name
    /// but `memory-mb`, `vcores`, `memory-bytes` and `millicores` is a custom type.
    #[must_use]
    pub fn with_exact_name(mut self, name: &str, amount: i64) -> Self {
        match name {
            MEMORY_MB => self.bytes = Self::new(amount, 0).bytes,
            VCORES => self.millicores = Self::new(0, amount).millicores,
            MEMORY_BYTES => self.bytes = amount,
            MILLICORES => self.millicores = amount,
            _ => *self.custom.open(name, || name.into()) = amount,
        }
        self
    }

    /// The amount of a type, by a name that [`with`](Self::with) takes; 0 if there is none.
    pub fn get(&self, name: &str) -> i64 {
        self.get_exact_name(self.meaning_of(name))
    }

    /// A custom type that it has keeps its name.
    fn meaning_of<'a>(&self, name: &'a str) -> &'a str {
        built_in_type_like(name).filter(|_| self.by_type().all(|(own, _)| own != name)).unwrap_or(name)
    }

    /// For a name that has come from a resource or a limit, and not from a person.
    pub(crate) fn get_exact_name(&self, name: &str) -> i64 {
        match name {
            MEMORY_MB => self.memory_mb(),
            VCORES => self.vcores(),
            MEMORY_BYTES => self.bytes,
            MILLICORES => self.millicores,
            _ => self.entries().iter().find(|(own, _)| **own == *name).map_or(0, |&(_, amount)| amount),
        }
    }

    /// Memory in megabytes, rounded toward zero.
    #[inline]
    pub fn memory_mb(&self) -> i64 {
        whole_units(self.bytes, BYTES_PER_MB)
    }

    /// Virtual cores, rounded toward zero.
    #[inline]
    pub fn vcores(&self) -> i64 {
        whole_units(self.millicores, MILLICORES_PER_VCORE)
    }

    /// Memory in bytes.
    pub fn memory_bytes(&self) -> i64 {
        self.bytes
    }

    /// Thousandths of a core.
    pub fn millicores(&self) -> i64 {
        self.millicores
    }

    /// The custom types whose amount is not 0, by name.
    pub fn custom(&self) -> impl Iterator<Item = (&str, i64)> {
        self.entries().iter().filter(|(_, amount)| *amount != 0).map(|(name, amount)| (&**name, *amount))
    }

    /// Whether every amount is 0.
    pub fn is_zero(&self) -> bool {
        self.amounts().all(|amount| amount == 0)
    }

    /// Whether `room` has at least as much of every type that this has any of.
    ///
    /// ```
    /// use queue_metrics::{GB, Resource};
    ///
    /// let (node, container) = (Resource::new(8 * GB, 4), Resource::new(6 * GB, 1));
    /// assert!(container.fits_in(&node) && !container.fits_in(&(&node - &container)));
    /// ```
    pub fn fits_in(&self, room: &Self) -> bool {
        self.by_type().all(|(name, amount)| amount <= 0 || amount <= room.get_exact_name(name))
    }

    /// Every amount in its finest unit, under its [exact name](Self::with_exact_name).
    pub(crate) fn by_type(&self) -> impl Iterator<Item = (&str, i64)> {
        let custom = self.entries().iter().map(|(name, amount)| (&**name, *amount));
        [(MEMORY_BYTES, self.bytes), (MILLICORES, self.millicores)].into_iter().chain(custom)
    }

    pub(crate) fn amounts(&self) -> impl Iterator<Item = i64> {
        [self.bytes, self.millicores].into_iter().chain(self.entries().iter().map(|&(_, amount)| amount))
    }

    /// Every custom type that it has ever had, zeros too.
    #[inline]
    pub(crate) fn entries(&self) -> &[CustomAmount] {
        self.custom.entries()
    }

    #[inline]
    pub(crate) fn has_custom(&self) -> bool {
        !matches!(self.custom, Custom::Shared(None))
    }

    #[inline]
    pub(crate) fn add_times(&mut self, other: &Self, multiplier: i64) {
        self.add_built_in(other, multiplier);
        self.add_custom(other, multiplier);
    }

    /// The half of [`add_times`](Self::add_times) that makes no call, so that its caller can stay in registers.
    #[inline(always)]
    pub(crate) fn add_built_in(&mut self, other: &Self, multiplier: i64) {
        self.bytes = self.bytes.wrapping_add(other.bytes.wrapping_mul(multiplier));
        self.millicores = self.millicores.wrapping_add(other.millicores.wrapping_mul(multiplier));
    }

    /// The other half.
    #[inline(always)]
    pub(crate) fn add_custom(&mut self, other: &Self, multiplier: i64) {
        self.custom.add_times(&other.custom, multiplier);
    }

    /// Sets the amount of a custom type, and shares its name.
    pub(crate) fn set_custom(&mut self, name: &TypeName, amount: i64) {
        *self.custom.open(name, || name.clone()) = amount;
    }

    #[inline]
    pub(crate) fn times(&self, multiplier: i64) -> Self {
        if multiplier == 1 {
            return self.clone();
        }
        let mut product = Self::default();
        product.add_times(self, multiplier);
        product
    }

    /// Adds, at 0, each custom type of `types` that it lacks.
    pub(crate) fn include_types(&mut self, types: &Self) {
        self.add_times(types, 0);
    }

    /// Sets every amount to 0, and keeps the types.
    #[inline]
    pub(crate) fn clear(&mut self) {
        (self.bytes, self.millicores) = (0, 0);
        self.custom.clear();
    }

    /// Takes the amounts of `other`, and keeps its own types.
    pub(crate) fn assign(&mut self, other: &Self) {
        self.clear();
        *self += other;
    }
}

#[inline]
fn whole_units(parts: i64, parts_per_unit: i64) -> i64 {
    if parts == i64::MAX { i64::MAX } else { parts / parts_per_unit }
}

impl AddAssign<&Resource> for Resource {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.add_times(other, 1);
    }
}

impl SubAssign<&Resource> for Resource {
    #[inline]
    fn sub_assign(&mut self, other: &Self) {
        self.add_times(other, -1);
    }
}

/// Gives an operator every mix of owned and borrowed operands.
macro_rules! operator {
    ($name:ident, $method:ident, $assign:tt) => {
        impl $name<&Resource> for Resource {
            type Output = Resource;

            fn $method(mut self, other: &Resource) -> Resource {
                self $assign other;
                self
            }
        }

        impl $name<Resource> for Resource {
            type Output = Resource;

            fn $method(self, other: Resource) -> Resource {
                self.$method(&other)
            }
        }

        impl $name<&Resource> for &Resource {
            type Output = Resource;

            fn $method(self, other: &Resource) -> Resource {
                self.clone().$method(other)
            }
        }

        impl $name<Resource> for &Resource {
            type Output = Resource;

            fn $method(self, other: Resource) -> Resource {
                self.clone().$method(&other)
            }
        }
    };
}

operator!(Add, add, +=);
operator!(Sub, sub, -=);

impl PartialEq for Resource {
    fn eq(&self, other: &Self) -> bool {
        (self.bytes, self.millicores) == (other.bytes, other.millicores) && self.custom().eq(other.custom())
    }
}

impl Eq for Resource {}

impl Resource {
    /// Memory, then CPU, each in the coarsest unit that holds it exactly.
    fn built_in_amounts(&self) -> [(&'static str, i64); 2] {
        let is_whole = |amount: i64, unit: i64| amount % unit == 0 || amount == i64::MAX;
        let memory = if is_whole(self.bytes, BYTES_PER_MB) { MEMORY_MB } else { MEMORY_BYTES };
        let cpu = if is_whole(self.millicores, MILLICORES_PER_VCORE) { VCORES } else { MILLICORES };
        [memory, cpu].map(|name| (name, self.get(name)))
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fixed = [(MEMORY_BYTES, self.bytes), (MILLICORES, self.millicores)];
        formatter.debug_map().entries(fixed).entries(self.custom()).finish()
    }
}

/// Such as `2048 MB, 500 millicores, 1 yarn.io/gpu`. Nothing is rounded.
impl fmt::Display for Resource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |(name, amount): (&str, i64)| {
            let unit = match name {
                MEMORY_MB => "MB",
                MEMORY_BYTES => "bytes",
                other => other,
            };
            if amount == i64::MAX { format!("unbounded {unit}") } else { format!("{amount} {unit}") }
        };
        let parts: Vec<String> =
            self.built_in_amounts().into_iter().chain(self.custom()).map(spell).collect();
        formatter.pad(&parts.join(", "))
    }
}

impl Serialize for Resource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Some formats must know a map's length first.
        let (built_in, custom) = (self.built_in_amounts(), self.entries());
        let mut map = serializer.serialize_map(Some(built_in.len() + custom.len()))?;
        for (name, amount) in
            built_in.into_iter().chain(custom.iter().map(|(name, amount)| (&**name, *amount)))
        {
            map.serialize_entry(name, &amount)?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Resource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Amounts)
    }
}

/// A built-in type's own name takes no allocation, since a saved replay has millions.
#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "kebab-case")]
enum AmountKey {
    MemoryMb,
    MemoryBytes,
    Vcores,
    Millicores,
    Other(String),
}

struct Amounts;

impl<'de> Visitor<'de> for Amounts {
    type Value = Resource;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Resource, A::Error> {
        // The names under which the built-in types were given.
        let (mut memory, mut cpu) = (None, None);
        let (mut resource, mut others) = (Resource::default(), BTreeMap::new());
        while let Some((key, amount)) = map.next_entry()? {
            let (given, name, [coarse, fine]) = match key {
                AmountKey::MemoryMb => (&mut memory, MEMORY_MB, [MEMORY_MB, MEMORY_BYTES]),
                AmountKey::MemoryBytes => (&mut memory, MEMORY_BYTES, [MEMORY_MB, MEMORY_BYTES]),
                AmountKey::Vcores => (&mut cpu, VCORES, [VCORES, MILLICORES]),
                AmountKey::Millicores => (&mut cpu, MILLICORES, [VCORES, MILLICORES]),
                AmountKey::Other(name) => {
                    others.insert(name, amount);
                    continue;
                }
            };
            if given.replace(name).is_some_and(|before| before != name) {
                return Err(A::Error::custom(format_args!("give `{coarse}` or `{fine}`, not both")));
            }
            resource = resource.with_exact_name(name, amount);
        }
        // Beside a built-in type's own name, as in all that is serialized, a name like it is a custom type.
        let is_free = |built_in: &&str| if *built_in == MEMORY_MB { memory } else { cpu }.is_none();
        Ok(others.iter().fold(resource, |resource, (name, &amount)| {
            resource.with_exact_name(built_in_type_like(name).filter(is_free).unwrap_or(name), amount)
        }))
    }
}

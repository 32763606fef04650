//! The spellings of a capacity: `12.5`, `4w` and `[memory=4Gi,vcores=50%]`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Mode;
use crate::definitions::amounts::{CustomTypes, parse_number};
use crate::definitions::error::unexpected;
use crate::model::{BYTES_PER_MB, DEFAULT_PARTITION};

const MAX_WEIGHT: f64 = 10_000.0;

/// Each with its size in bytes.
const UNITS: [(&str, i128); 10] = [
    ("Ki", 1 << 10),
    ("Mi", 1 << 20),
    ("Gi", 1 << 30),
    ("Ti", 1 << 40),
    ("Pi", 1 << 50),
    ("k", 1000),
    ("M", 1000_i128.pow(2)),
    ("G", 1000_i128.pow(3)),
    ("T", 1000_i128.pow(4)),
    ("P", 1000_i128.pow(5)),
];

/// What a queue is given of one resource type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Portion {
    Amount(i64),
    Percent(f64),
    Weight(f64),
}

#[derive(Clone, Debug)]
pub(super) enum Portions {
    OfAll(Portion),
    ByType(BTreeMap<Arc<str>, Portion>),
}

impl Portion {
    fn mode(self) -> Mode {
        match self {
            Self::Amount(_) => Mode::Absolute,
            Self::Percent(_) => Mode::Percentage,
            Self::Weight(_) => Mode::Weight,
        }
    }
}

impl Portions {
    pub(super) fn parse_capacity(text: &str, types: &mut CustomTypes) -> Result<Self, String> {
        if let Some(items) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            return by_type(items, types).map(Self::ByType);
        }
        text.strip_suffix(['w', 'W']).map_or_else(|| percent(text), weight).map(Self::OfAll).ok_or_else(
            || {
                let forms = "a percentage from 0 to 100 such as `12.5`, a weight from 0w to 10000w, \
                         or amounts such as `[memory=4096,vcores=4]`";
                unexpected(forms, text)
            },
        )
    }

    pub(super) fn parse_maximum(
        text: &str,
        partition: &str,
        types: &mut CustomTypes,
    ) -> Result<Self, String> {
        let is_all = |percent: f64| percent == -1.0 || percent > 100.0 && partition == DEFAULT_PARTITION;
        if parse_number(text).is_some_and(is_all) {
            return Ok(Self::OfAll(Portion::Percent(100.0)));
        }
        let maximum = Self::parse_capacity(text, types)?;
        if maximum.modes().any(|mode| mode == Mode::Weight) {
            return Err("a maximum cannot be a weight".to_owned());
        }
        Ok(maximum)
    }

    /// `None` for a type that is left out.
    pub(super) fn of(&self, name: &str) -> Option<Portion> {
        match self {
            Self::OfAll(portion) => Some(*portion),
            Self::ByType(portions) => portions.get(name).copied(),
        }
    }

    pub(super) fn mode(&self) -> Mode {
        self.modes().reduce(|all, own| if all == own { all } else { Mode::Mixed }).unwrap_or(Mode::Absolute)
    }

    /// Nothing, as a percentage or as amounts.
    pub(super) fn emptied(&self) -> Self {
        match self {
            Self::OfAll(_) => Self::OfAll(Portion::Percent(0.0)),
            Self::ByType(_) => Self::ByType(BTreeMap::new()),
        }
    }

    /// 0 for a type that is not given as an amount.
    pub(super) fn amount(&self, name: &str) -> i64 {
        if let Some(Portion::Amount(amount)) = self.of(name) { amount } else { 0 }
    }

    /// The types that are given as amounts.
    pub(super) fn amounts(&self) -> impl Iterator<Item = (&str, i64)> {
        self.by_type().filter_map(|(name, portion)| match portion {
            Portion::Amount(amount) => Some((name, amount)),
            _ => None,
        })
    }

    fn by_type(&self) -> impl Iterator<Item = (&str, Portion)> {
        let portions = if let Self::ByType(portions) = self { Some(portions) } else { None };
        portions.into_iter().flatten().map(|(name, portion)| (&**name, *portion))
    }

    fn modes(&self) -> impl Iterator<Item = Mode> {
        let of_all = if let Self::OfAll(portion) = self { Some(*portion) } else { None };
        of_all.into_iter().chain(self.by_type().map(|(_, portion)| portion)).map(Portion::mode)
    }
}

fn by_type(items: &str, types: &mut CustomTypes) -> Result<BTreeMap<Arc<str>, Portion>, String> {
    let item = |item: &str| {
        let refusal =
            || unexpected("an item such as `memory=4096`, `memory=4Gi`, `vcores=50%` or `vcores=2w`", item);
        let (name, text) = item.split_once('=').ok_or_else(refusal)?;
        let portion = match (text.strip_suffix('%'), text.strip_suffix(['w', 'W'])) {
            (Some(number), _) => percent(number),
            (_, Some(number)) => weight(number),
            _ => amount(text),
        };
        Ok((types.note(name.trim())?, portion.ok_or_else(refusal)?))
    };
    items.split(',').map(str::trim).filter(|item| !item.is_empty()).map(item).collect()
}

fn percent(text: &str) -> Option<Portion> {
    parse_number(text).filter(|number| (0.0..=100.0).contains(number)).map(Portion::Percent)
}

fn weight(text: &str) -> Option<Portion> {
    parse_number(text).filter(|number| (0.0..=MAX_WEIGHT).contains(number)).map(Portion::Weight)
}

/// With a unit it comes to mebibytes. A fraction is dropped before that, as in YARN.
fn amount(text: &str) -> Option<Portion> {
    let with_unit = UNITS.iter().find_map(|&(unit, bytes)| Some((text.strip_suffix(unit)?, bytes)));
    let (number, bytes) = with_unit.unwrap_or((text, BYTES_PER_MB.into()));
    let whole = parse_number(number).filter(|&number| number >= 0.0)? as i128;
    (whole.checked_mul(bytes)? / i128::from(BYTES_PER_MB)).try_into().ok().map(Portion::Amount)
}

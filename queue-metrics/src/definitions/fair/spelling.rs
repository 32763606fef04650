//! The spellings of resources: `5120 mb, 2 vcores`, `memory-mb=5120`, `50%` and `50% memory, 25% cpu`.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::definitions::amounts::{CustomTypes, parse_number, percent_of};
use crate::definitions::error::unexpected;
use crate::model::{MEMORY_MB, VCORES};

const FORMS: &str = "resources such as `5120 mb, 2 vcores`, `memory-mb=5120, vcores=2`, `50%` or \
                     `50% memory, 25% cpu`, with no number below zero";

/// A cheap clone, since a default goes to every queue.
#[derive(Clone, Debug)]
pub(super) enum Resources {
    Amounts(Arc<BTreeMap<Arc<str>, i64>>),
    /// Of the cluster.
    Percentages(Arc<BTreeMap<Arc<str>, f64>>),
    PercentOfAll(f64),
}

impl Resources {
    pub(super) fn parse(text: &str, declared: &[String], types: &mut CustomTypes) -> Result<Self, String> {
        if text.contains('=') {
            return Self::parse_named(text, declared, types);
        }
        Self::parse_with_units(&text.to_ascii_lowercase()).ok_or_else(|| unexpected(FORMS, text))
    }

    /// The amount of a type of which the cluster has `all`. `None` if it is left out.
    pub(super) fn of(&self, name: &str, all: i64) -> Option<i64> {
        match self {
            Self::Amounts(amounts) => amounts.get(name).copied(),
            Self::Percentages(percentages) => percentages.get(name).map(|&percent| percent_of(all, percent)),
            Self::PercentOfAll(percent) => Some(percent_of(all, *percent)),
        }
    }

    fn parse_named(text: &str, declared: &[String], types: &mut CustomTypes) -> Result<Self, String> {
        let (mut amounts, mut percentages) = (BTreeMap::new(), BTreeMap::new());
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let refusal = || unexpected("a type with a whole number or a percentage, not below zero", item);
            let (name, value) = item.split_once('=').ok_or_else(refusal)?;
            let name = types.note(name.trim())?;
            if ![MEMORY_MB, VCORES].contains(&&*name) && !declared.iter().any(|known| **known == *name) {
                return Err(format!("the type {name:?} is not listed in yarn.resource-types"));
            }
            if let Some(number) = value.strip_suffix('%') {
                percentages.insert(name, non_negative(number).ok_or_else(refusal)?);
            } else {
                amounts
                    .insert(name, value.trim().parse().ok().filter(|&it: &i64| it >= 0).ok_or_else(refusal)?);
            }
        }
        match (amounts.is_empty(), percentages.is_empty()) {
            (_, true) => Ok(Self::Amounts(amounts.into())),
            (true, _) => Ok(Self::Percentages(percentages.into())),
            _ => Err("amounts and percentages cannot be mixed".to_owned()),
        }
    }

    fn parse_with_units(text: &str) -> Option<Self> {
        if !text.contains('%') {
            let amount = |unit| Some(last_number(text.split_once(unit)?.0)? as i64);
            let amounts = [(MEMORY_MB.into(), amount("mb")?), (VCORES.into(), amount("vcores")?)];
            return Some(Self::Amounts(Arc::new(amounts.into())));
        }
        if let Some(percent) = text.strip_suffix('%').and_then(non_negative) {
            return Some(Self::PercentOfAll(percent));
        }
        let percent = |unit| last_number(text.split_once(unit)?.0.trim_end().strip_suffix('%')?);
        let percentages = [(MEMORY_MB.into(), percent("memory")?), (VCORES.into(), percent("cpu")?)];
        Some(Self::Percentages(Arc::new(percentages.into())))
    }
}

/// The number that `text` ends in.
fn last_number(text: &str) -> Option<f64> {
    non_negative(text.trim_end().rsplit(|letter| !matches!(letter, '0'..='9' | '.' | '-')).next()?)
}

fn non_negative(text: &str) -> Option<f64> {
    parse_number(text).filter(|&number| number >= 0.0)
}

//! Gives the settings of a document their meaning, and checks them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use metrics2::config::{Configuration, XmlFile};

use super::document::{
    DEFAULT_MAX_APPS, DEFAULT_MAXIMUM, DEFAULT_POLICY, Document, Element, MAX_APPS, MAXIMUM, MINIMUM, POLICY,
    RESERVATION, WEIGHT,
};
use super::{FairQueue, FairQueues, Policy};
use crate::definitions::amounts::{CustomTypes, parse_number, percent_of};
use crate::definitions::error::{DefinitionError, unexpected};
use crate::definitions::outline::Outline;
use crate::model::{MEMORY_MB, VCORES};

impl FairQueues {
    pub(in crate::definitions) fn read(
        file: &XmlFile,
        configuration: &Configuration,
    ) -> Result<Self, DefinitionError> {
        let Document { outline, queues: elements, defaults } = Document::read(file)?;
        let file = file.path();
        let declared = configuration.get_list("yarn.resource-types")?.unwrap_or_default();
        let mut types = CustomTypes::default();
        let mut resources = |text: &str| Resources::parse(text, &declared, &mut types);

        let defaults = ElementSettings { file, path: None, element: &defaults };
        let default_maximum = defaults.get(DEFAULT_MAXIMUM, &mut resources)?;
        let default_max_apps = defaults.get(DEFAULT_MAX_APPS, count)?;
        let default_policy = defaults.get(DEFAULT_POLICY, policy)?.unwrap_or(Policy::Fair);
        if default_policy == Policy::Fifo {
            return Err(
                defaults.fault(DEFAULT_POLICY, "FIFO cannot be the default, since no parent may have it")
            );
        }

        let mut queues = Vec::<FairQueue>::with_capacity(elements.len());
        for (position, element) in elements.iter().enumerate() {
            let own = ElementSettings { file, path: Some(outline.path(position)), element };
            let queue = FairQueue {
                is_leaf: position != Outline::ROOT
                    && !element.is_marked_parent
                    && outline.children(position).is_empty(),
                weight: own.get(WEIGHT, weight)?.unwrap_or(1.0),
                policy: own.get(POLICY, policy)?.unwrap_or(default_policy),
                max_apps: own.get(MAX_APPS, count)?.or(default_max_apps),
                minimum: own.get(MINIMUM, &mut resources)?,
                maximum: own.get(MAXIMUM, &mut resources)?.or_else(|| default_maximum.clone()),
            };
            own.check(&queue, outline.parent(position).map(|parent| &queues[parent]))?;
            queues.push(queue);
        }
        types.check_amounts(queues.len(), 1).map_err(|cause| DefinitionError::at(file, 1, None, &cause))?;
        Ok(Self { outline, queues, types })
    }
}

struct ElementSettings<'a> {
    file: &'a Path,
    /// `None` for the defaults.
    path: Option<&'a str>,
    element: &'a Element,
}

impl ElementSettings<'_> {
    fn get<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, DefinitionError> {
        let setting = self.element.settings.get(name);
        setting
            .map(|setting| parse(setting.text.trim()).map_err(|cause| self.fault(name, &cause)))
            .transpose()
    }

    fn check(&self, queue: &FairQueue, parent: Option<&FairQueue>) -> Result<(), DefinitionError> {
        if !matches!(queue.minimum, None | Some(Resources::Amounts(_))) {
            Err(self.fault(MINIMUM, "a minimum cannot be a percentage"))
        } else if !queue.is_leaf && self.element.settings.contains_key(RESERVATION) {
            Err(self.fault(RESERVATION, "a parent cannot take reservations"))
        } else if !queue.is_leaf && queue.policy == Policy::Fifo {
            Err(self.fault(POLICY, "only a leaf may be FIFO"))
        } else if queue.policy == Policy::DominantResource
            && parent.is_some_and(|it| it.policy == Policy::Fair)
        {
            Err(self.fault(POLICY, "a DRF queue cannot stand under a parent whose policy is fair"))
        } else {
            Ok(())
        }
    }

    fn fault(&self, name: &str, cause: &str) -> DefinitionError {
        let line = self.element.settings.get(name).map_or(self.element.line, |setting| setting.line);
        let key = self.path.map_or_else(|| name.to_owned(), |path| format!("{path}.{name}"));
        DefinitionError::at(self.file, line, Some(&key), cause)
    }
}

/// YARN takes a number below zero, and then lets no app run.
fn count(text: &str) -> Result<u32, String> {
    let count = text.parse::<i32>().map_err(|_| unexpected("a whole number of 32 bits", text))?;
    Ok(count.try_into().unwrap_or(0))
}

fn weight(text: &str) -> Result<f32, String> {
    parse_number(text).map(|weight| weight as f32).ok_or_else(|| unexpected("a number", text))
}

/// By its short name, or that of YARN's class.
fn policy(text: &str) -> Result<Policy, String> {
    match text.to_ascii_lowercase().rsplit('.').next() {
        Some("fair" | "fairsharepolicy") => Ok(Policy::Fair),
        Some("drf" | "dominantresourcefairnesspolicy") => Ok(Policy::DominantResource),
        Some("fifo" | "fifopolicy") => Ok(Policy::Fifo),
        _ => Err(unexpected("fair, drf or fifo", text)),
    }
}

const FORMS: &str = "resources such as `5120 mb, 2 vcores`, `memory-mb=5120, vcores=2`, `50%` or \
                     `50% memory, 25% cpu`, with no number below zero";

/// Spelled as `5120 mb, 2 vcores`, `memory-mb=5120`, `50%` or `50% memory, 25% cpu`.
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

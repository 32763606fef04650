//! Gives the settings of a document their meaning, and checks them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use metrics2::config::{Configuration, XmlFile};

use super::document::{
    CHILD_MAXIMUM, DEFAULT_MAX_APPS, DEFAULT_MAXIMUM, DEFAULT_POLICY, Document, Element, MAX_APPS, MAXIMUM,
    MINIMUM, POLICY, RESERVATION, WEIGHT,
};
use super::{FairQueue, FairQueues, Policy};
use crate::definitions::amounts::{CustomTypes, declared_types, parse_number, percent_of};
use crate::definitions::error::{DefinitionError, unexpected};
use crate::definitions::outline::Outline;
use crate::model::{MEMORY_MB, VCORES};

impl FairQueues {
    pub(in crate::definitions) fn read(
        file: &XmlFile,
        configuration: &Configuration,
    ) -> Result<Self, DefinitionError> {
        let Document { outline: written, queues: elements, defaults } = Document::read(file)?;
        let file = file.path();
        let declared = declared_types(configuration)?;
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

        let (mut outline, mut queues) = (Outline::new(), Vec::<FairQueue>::with_capacity(elements.len()));
        for (position, element) in elements.iter().enumerate() {
            let path = written.path(position);
            let own = ElementSettings { file, path: Some(path), element };
            let is_parent = position == Outline::ROOT
                || element.is_marked_parent
                || !written.children(position).is_empty();
            let takes_reservations = element.settings.contains_key(RESERVATION);
            if is_parent && takes_reservations {
                return Err(own.fault(RESERVATION, "a parent cannot take reservations"));
            }
            let queue = FairQueue {
                is_leaf: !is_parent && !takes_reservations,
                weight: own.get(WEIGHT, weight)?.unwrap_or(1.0),
                policy: own.get(POLICY, policy)?.unwrap_or(default_policy),
                max_apps: own.get(MAX_APPS, count)?.or(default_max_apps),
                minimum: own.get(MINIMUM, &mut resources)?.filter(|minimum| own.heeds_minimum(minimum)),
                maximum: own.get(MAXIMUM, &mut resources)?.or_else(|| default_maximum.clone()),
                child_maximum: own.get(CHILD_MAXIMUM, &mut resources)?,
            };
            if let Some((parent, name)) = path.rsplit_once('.') {
                let Some(parent) = outline.position(parent) else { continue };
                if let Some(reason) = queue.why_not_under(&queues[parent]) {
                    log::warn!(
                        "{}",
                        own.fault(POLICY, &format!("the queue is left out as in YARN, because {reason}"))
                    );
                    outline.leave_out(path);
                    continue;
                }
                outline.add(parent, name).map_err(|cause| own.fault("name", &cause))?;
            }
            queues.push(queue);
        }
        (types.check_amounts(queues.len(), 1, &declared))
            .map_err(|cause| DefinitionError::at(file, 1, None, &cause))?;
        let unlisted = FairQueue {
            is_leaf: true,
            weight: 1.0,
            policy: default_policy,
            max_apps: default_max_apps,
            minimum: None,
            maximum: default_maximum,
            child_maximum: None,
        };
        Ok(Self { outline, queues, types, unlisted })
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

    fn heeds_minimum(&self, minimum: &Resources) -> bool {
        if minimum.is_in_percent() {
            log::warn!(
                "{}",
                self.fault(MINIMUM, "a minimum in percent counts as 0, as in YARN; write amounts")
            );
        }
        !minimum.is_in_percent()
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
pub(super) struct Resources {
    named: Arc<BTreeMap<Arc<str>, Part>>,
    /// What holds for a type that is not named. The spellings with units allow none of it.
    others: Option<Part>,
}

#[derive(Clone, Copy, Debug)]
enum Part {
    Amount(i64),
    /// Of the cluster.
    Percent(f64),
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
        Some(match self.named.get(name).copied().or(self.others)? {
            Part::Amount(amount) => amount,
            Part::Percent(percent) => percent_of(all, percent),
        })
    }

    pub(super) fn is_in_percent(&self) -> bool {
        matches!(self.named.values().next().or(self.others.as_ref()), Some(Part::Percent(_)))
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
                percentages.insert(name, Part::Percent(non_negative(number).ok_or_else(refusal)?));
            } else {
                let amount = value.trim().parse().ok().filter(|&it: &i64| it >= 0).ok_or_else(refusal)?;
                amounts.insert(name, Part::Amount(amount));
            }
        }
        match (amounts.is_empty(), percentages.is_empty()) {
            (_, true) => Ok(Self { named: amounts.into(), others: None }),
            (true, _) => Ok(Self { named: percentages.into(), others: None }),
            _ => Err("amounts and percentages cannot be mixed".to_owned()),
        }
    }

    fn parse_with_units(text: &str) -> Option<Self> {
        if let Some(percent) = text.strip_suffix('%').and_then(non_negative) {
            return Some(Self { named: Arc::default(), others: Some(Part::Percent(percent)) });
        }
        let before = |unit| Some(text.split_once(unit)?.0);
        let amount = |unit| Some(Part::Amount(last_number(before(unit)?)? as i64));
        let percent = |unit| last_number(before(unit)?.trim_end().strip_suffix('%')?).map(Part::Percent);
        let (memory, cores) = if text.contains('%') {
            (percent("memory")?, percent("cpu")?)
        } else {
            (amount("mb")?, amount("vcores")?)
        };
        let named = Arc::new([(MEMORY_MB.into(), memory), (VCORES.into(), cores)].into());
        Some(Self { named, others: Some(Part::Amount(0)) })
    }
}

/// The number that `text` ends in.
fn last_number(text: &str) -> Option<f64> {
    non_negative(text.trim_end().rsplit(|letter| !matches!(letter, '0'..='9' | '.' | '-')).next()?)
}

fn non_negative(text: &str) -> Option<f64> {
    parse_number(text).filter(|&number| number >= 0.0)
}

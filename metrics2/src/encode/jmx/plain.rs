//! Beans that are not sources.
#![cfg_attr(not(feature = "http"), expect(dead_code, reason = "only the routes read these beans"))]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::Mutex;

use super::object_name::{ObjectName, keys_in_order};
use crate::record::{GaugeValue, MetricValue};

/// The attributes of a [bean that is not a source](crate::MetricsSystem::set_bean). A name that is set again keeps
/// the later value.
#[derive(Debug)]
pub struct Attributes(Vec<(String, OwnedAttribute)>);

/// One value of any bean.
#[derive(Clone, Copy)]
pub(crate) enum Attribute<'a> {
    Tag(Option<&'a str>),
    Metric(&'a MetricValue),
    Flag(bool),
}

#[derive(Debug)]
enum OwnedAttribute {
    Text(String),
    Flag(bool),
    Number(MetricValue),
}

impl Attributes {
    /// Sets a text.
    pub fn text(&mut self, name: &str, text: &str) -> &mut Self {
        self.set(name, OwnedAttribute::Text(text.to_owned()))
    }

    /// Sets `true` or `false`.
    pub fn flag(&mut self, name: &str, flag: bool) -> &mut Self {
        self.set(name, OwnedAttribute::Flag(flag))
    }

    /// Sets a number.
    pub fn number(&mut self, name: &str, number: impl GaugeValue) -> &mut Self {
        self.set(name, OwnedAttribute::Number(number.gauge_value()))
    }

    fn set(&mut self, name: &str, value: OwnedAttribute) -> &mut Self {
        self.0.retain(|(own, _)| own != name);
        self.0.push((name.to_owned(), value));
        self
    }
}

type Fill = Arc<dyn Fn(&mut Attributes) + Send + Sync>;

/// By name, in the order of registration.
#[derive(Default)]
pub(crate) struct PlainBeans(Mutex<Vec<(Arc<str>, Fill)>>);

impl PlainBeans {
    pub(crate) fn allows(name: &str) -> bool {
        ObjectName::parse(name).is_some_and(|name| !name.is_pattern() && !name.domain.contains(['*', '?']))
    }

    pub(crate) fn insert(&self, name: &str, fill: impl Fn(&mut Attributes) + Send + Sync + 'static) {
        let mut beans = self.0.lock();
        let earlier = beans.iter().position(|(own, _)| **own == *name).map(|position| beans.remove(position));
        beans.push((name.into(), Arc::new(fill)));
        // What the earlier one holds may use the system as it is dropped.
        drop((beans, earlier));
    }

    /// A bean that panics is left out. No lock is held while one is filled.
    pub(crate) fn read(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<PlainBean> {
        let beans = self.0.lock().clone();
        let read = |(name, fill): (Arc<str>, Fill)| {
            let mut attributes = Attributes(Vec::new());
            if catch_unwind(AssertUnwindSafe(|| fill(&mut attributes))).is_err() {
                log::error!("the bean `{name}` panicked, and is left out");
                return None;
            }
            Some(PlainBean { name, attributes })
        };
        beans.into_iter().filter(|(name, _)| is_wanted(name)).filter_map(read).collect()
    }
}

/// One bean, as it was read.
pub(crate) struct PlainBean {
    name: Arc<str>,
    attributes: Attributes,
}

impl PlainBean {
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Its `modelerType`: the value of its last key.
    pub(super) fn kind(&self) -> &str {
        keys_in_order(&self.name).and_then(|(_, mut keys)| keys.pop()).map_or("", |(_, value)| value)
    }

    pub(super) fn attributes(&self) -> impl Iterator<Item = (&str, Attribute<'_>)> {
        self.attributes.0.iter().map(|(name, value)| {
            let attribute = match value {
                OwnedAttribute::Text(text) => Attribute::Tag(Some(text)),
                OwnedAttribute::Flag(flag) => Attribute::Flag(*flag),
                OwnedAttribute::Number(number) => Attribute::Metric(number),
            };
            (name.as_str(), attribute)
        })
    }
}

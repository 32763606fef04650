//! A source's records as the attributes of one bean.

use super::attribute::Attribute;
use super::json::Json;
use super::object_name::bean_name;
use super::plain::PlainBean;
use crate::record::MetricsRecord;

pub(crate) struct Bean<'a> {
    pub(crate) name: String,
    source: &'a str,
    records: &'a [MetricsRecord],
    plain: Option<&'a PlainBean>,
}

impl<'a> Bean<'a> {
    pub(crate) fn new(prefix: &str, source: &'a str, records: &'a [MetricsRecord]) -> Self {
        Self { name: bean_name(prefix, source), source, records, plain: None }
    }

    pub(crate) fn of_plain(plain: &'a PlainBean) -> Self {
        Self { name: plain.name().to_owned(), source: plain.kind(), records: &[], plain: Some(plain) }
    }

    pub(super) fn write_identity(&self, json: &mut Json) {
        json.key("name").scalar(&self.name);
        json.key("modelerType").scalar(self.source);
    }

    pub(super) fn write_listing(&self, json: &mut Json) {
        self.each_attribute(|key, attribute| {
            let odd = key.bytes().any(|byte| matches!(byte, b' ' | b'=' | b':'));
            if !odd && !matches!(key, "name" | "modelerType") {
                attribute.write(json.key(key));
            }
        });
    }

    /// False, with nothing written, if it [lacks](Self::has) the attribute.
    pub(super) fn write_attribute(&self, json: &mut Json, wanted: &str) -> bool {
        let Some(attribute) = self.find(wanted) else { return false };
        attribute.write(json.key(wanted));
        true
    }

    /// False if the attribute is missing or is an unset tag.
    pub(super) fn has(&self, wanted: &str) -> bool {
        self.find(wanted).is_some()
    }

    fn find(&self, wanted: &str) -> Option<Attribute<'a>> {
        let mut found = None;
        self.each_attribute(|key, attribute| {
            if key == wanted && !matches!(attribute, Attribute::Tag(None)) {
                found = Some(attribute);
            }
        });
        found
    }

    pub(crate) fn each_attribute(&self, mut visit: impl FnMut(&str, Attribute<'a>)) {
        for (key, attribute) in self.plain.into_iter().flat_map(PlainBean::attributes) {
            visit(key, attribute);
        }
        let mut key = String::new();
        for (index, record) in self.records.iter().enumerate() {
            let tags = record.tags().iter().map(|tag| ("tag.", tag.name(), Attribute::Tag(tag.value())));
            let metrics =
                record.metrics().iter().map(|metric| ("", metric.name(), Attribute::Metric(metric.value())));
            let suffix = if index == 0 { String::new() } else { format!(".{index}") };
            for (prefix, name, attribute) in tags.chain(metrics) {
                key.clear();
                key.extend([prefix, name, &suffix]);
                visit(&key, attribute);
            }
        }
    }
}

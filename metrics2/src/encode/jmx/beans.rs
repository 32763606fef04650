//! The document of beans, written one bean at a time.

use std::io;

use super::json::{Json, Layout};
use super::object_name::{BeanPattern, bean_name};
use super::plain::{Attribute, PlainBean};
use crate::encode::document::{Document, PIECE_BYTES, PIECE_CAPACITY, Piece};
use crate::record::{Histogram, MetricValue, MetricsRecord};
use crate::snapshot::{Everything, Snapshot, SourceCursor, Wanted};

/// The `Content-Type` that Hadoop gives the document.
pub const CONTENT_TYPE: &str = "application/json; charset=utf8";

/// Every bean, on one line and with no line break after it.
///
/// ```
/// use metrics2::{MetricsRegistry, MetricsSystem, MutableCounterLong};
///
/// let system = MetricsSystem::new("NameNode");
/// let rpc = system.register("Rpc", MetricsRegistry::new("Rpc"))?;
/// rpc.insert("Calls", MutableCounterLong::new())?.incr();
///
/// let json = metrics2::jmx::encode(&system.snapshot());
/// assert!(json.starts_with(r#"{"beans":[{"name":"Hadoop:service=NameNode,name=Rpc","modelerType":"Rpc","#));
/// assert!(json.contains(r#""Calls":1}"#));
/// # Ok::<(), metrics2::Error>(())
/// ```
pub fn encode(snapshot: &Snapshot) -> String {
    answer(snapshot, Ok(Query::ALL)).body
}

/// Writes what [`encode`] gives in large pieces, so that the whole text is never in memory.
///
/// # Errors
///
/// Those of `writer`.
pub fn write(snapshot: &Snapshot, writer: impl io::Write) -> io::Result<()> {
    Beans::new(snapshot.clone(), Query::ALL).write_to(writer)
}

/// Answers `/jmx?qry=<pattern>`, laid out as Hadoop does.
///
/// The pattern is a JMX object name. Its keys come in any order, `*` and `?` work in the domain and in values, and
/// a bean must have no other keys unless one item is `*`. A malformed pattern, or one above 4,096 bytes, gets 400.
///
/// ```
/// # let system = metrics2::MetricsSystem::new("NameNode");
/// system.register("Rpc,port=8020", metrics2::MetricsRegistry::new("Rpc"))?;
///
/// let answer = metrics2::jmx::query(&system.snapshot(), "Hadoop:name=Rpc,*");
/// assert_eq!(answer.status(), 200);
/// assert!(answer.body().contains(r#""modelerType" : "Rpc,port=8020""#));
/// # Ok::<(), metrics2::Error>(())
/// ```
pub fn query(snapshot: &Snapshot, pattern: &str) -> Answer {
    answer(snapshot, Query::of_pattern(pattern, snapshot.prefix()))
}

/// Answers `/jmx?get=<pattern>::<attribute>`: the matching beans, each with that attribute alone.
///
/// A bean that lacks the attribute ends the list with an error, and the status is 404. No `::` gets 400.
pub fn get(snapshot: &Snapshot, bean_and_attribute: &str) -> Answer {
    answer(snapshot, Query::of_attribute(bean_and_attribute, snapshot.prefix()))
}

/// What `/jmx` sends back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    status: u16,
    body: String,
}

impl Answer {
    /// The HTTP status: 200, 400 or 404.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The JSON.
    pub fn body(&self) -> &str {
        &self.body
    }

    /// Gives up the JSON.
    pub fn into_body(self) -> String {
        self.body
    }
}

fn answer(snapshot: &Snapshot, query: Result<Query, Malformed>) -> Answer {
    let beans = match query {
        Ok(query) => Beans::new(snapshot.clone(), query),
        Err(Malformed(body)) => return Answer { status: 400, body: body.to_owned() },
    };
    let mut bytes = Vec::new();
    beans.write_to(&mut bytes).expect("memory takes any bytes");
    Answer { status: beans.status(), body: String::from_utf8(bytes).expect("only whole texts were written") }
}

/// What a request asks of `/jmx`.
pub(crate) struct Query {
    /// `None` for every bean, on one line.
    pattern: Option<BeanPattern>,
    attribute: Option<String>,
}

/// The body of the 400 that a malformed request gets.
pub(crate) struct Malformed(pub(crate) &'static str);

impl Query {
    pub(super) const ALL: Self = Self { pattern: None, attribute: None };

    /// For the parameter `qry`.
    pub(crate) fn of_pattern(pattern: &str, prefix: &str) -> Result<Self, Malformed> {
        Ok(Self {
            pattern: Some(BeanPattern::parse(pattern, prefix).ok_or(Malformed("{ }"))?),
            attribute: None,
        })
    }

    /// For the parameter `get`.
    pub(crate) fn of_attribute(bean_and_attribute: &str, prefix: &str) -> Result<Self, Malformed> {
        // From the right, since a quoted value in the bean's name may hold `::` too.
        match bean_and_attribute.rsplit_once("::").filter(|(_, attribute)| !attribute.is_empty()) {
            Some((pattern, attribute)) => {
                Ok(Self { attribute: Some(attribute.to_owned()), ..Self::of_pattern(pattern, prefix)? })
            }
            None => Err(Malformed(
                "{\n  \"result\" : \"ERROR\",\n  \"message\" : \"query format is not as expected.\"\n}",
            )),
        }
    }

    #[cfg(feature = "http")]
    pub(crate) fn names_one_bean(&self) -> bool {
        self.pattern.as_ref().is_some_and(BeanPattern::names_one_bean)
    }

    pub(crate) fn wanted(&self) -> &dyn Wanted {
        self.pattern.as_ref().map_or(&Everything, |pattern| pattern)
    }
}

pub(crate) struct Beans {
    snapshot: Snapshot,
    /// Those that match the query. They come after the sources.
    plain: Vec<PlainBean>,
    query: Query,
}

#[derive(Default)]
struct NextBean {
    source: SourceCursor,
    plain: usize,
}

#[derive(Default)]
pub(crate) struct BeansCursor {
    next: NextBean,
    /// `None` at the start.
    json: Option<Json>,
}

impl Beans {
    pub(crate) fn new(snapshot: Snapshot, query: Query) -> Self {
        Self { snapshot, plain: Vec::new(), query }
    }

    #[cfg(feature = "http")]
    pub(crate) fn with_plain(self, beans: &super::PlainBeans) -> Self {
        let is_wanted = |name: &str| self.query.pattern.as_ref().is_none_or(|pattern| pattern.matches(name));
        Self { plain: beans.read(is_wanted), ..self }
    }

    /// 404 if a bean lacks the attribute that is asked for. This must be known before the first piece is sent.
    pub(crate) fn status(&self) -> u16 {
        let Some(attribute) = &self.query.attribute else { return 200 };
        let mut cursor = NextBean::default();
        let mut has_it = std::iter::from_fn(|| self.visit_next(&mut cursor, |bean| bean.has(attribute)));
        if has_it.all(|has_it| has_it) { 200 } else { 404 }
    }

    fn visit_next<R>(&self, cursor: &mut NextBean, mut visit: impl FnMut(&Bean<'_>) -> R) -> Option<R> {
        let visit_source = |source: &str, records: &[MetricsRecord]| {
            visit(&Bean::new(self.snapshot.prefix(), source, records))
        };
        let is_wanted = |source: &str| self.query.wanted().wants_source(source);
        self.snapshot.visit_next(&mut cursor.source, is_wanted, visit_source).or_else(|| {
            let plain = self.plain.get(cursor.plain)?;
            cursor.plain += 1;
            Some(visit(&Bean::of_plain(plain)))
        })
    }

    /// False if the bean lacks the attribute that is asked for, which ends the list.
    fn write_bean(&self, json: &mut Json, bean: &Bean<'_>) -> bool {
        bean.write_identity(json);
        match &self.query.attribute {
            None => bean.write_listing(json),
            Some(key) if bean.write_attribute(json, key) => {}
            Some(key) => {
                // The words are Hadoop's, since clients may match on them.
                json.key("result").scalar("ERROR");
                json.key("message").scalar(format!("No attribute with name {key} was found."));
                return false;
            }
        }
        true
    }
}

impl Document for Beans {
    type Cursor = BeansCursor;

    fn piece(&self, cursor: &mut BeansCursor) -> Piece {
        let json = cursor.json.get_or_insert_with(|| {
            let mut json =
                Json::new(if self.query.pattern.is_some() { Layout::Indented } else { Layout::OneLine });
            json.open_object();
            json.key("beans").open_array();
            json
        });
        json.bytes().reserve(PIECE_CAPACITY);
        let mut is_last = false;
        while !is_last && json.bytes().len() < PIECE_BYTES {
            let write = |bean: &Bean<'_>| json.item().object(|json| self.write_bean(json, bean));
            is_last = self.visit_next(&mut cursor.next, write) != Some(true);
        }
        if is_last {
            json.close_array();
            json.close_object();
        }
        Piece { bytes: std::mem::take(json.bytes()), is_last }
    }
}

/// A source's records as the attributes of one bean.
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

impl Attribute<'_> {
    fn write(self, json: &mut Json) {
        match self {
            Self::Tag(text) => json.scalar(text),
            Self::Metric(value) => write_value(json, value),
            Self::Flag(flag) => json.scalar(flag),
        }
    }
}

fn write_value(json: &mut Json, value: &MetricValue) {
    match value {
        MetricValue::CounterInt(count) | MetricValue::CounterLong(count) => json.scalar(count),
        MetricValue::GaugeInt(level) | MetricValue::GaugeLong(level) => json.scalar(level),
        MetricValue::Histogram(histogram) => json.object(|json| write_histogram(json, histogram)),
        _ if value.as_f64().is_some_and(f64::is_finite) => json.number(value),
        _ => json.scalar(value.to_string()),
    }
}

fn write_histogram(json: &mut Json, histogram: &Histogram) {
    json.key("count").scalar(histogram.count());
    write_value(json.key("sum"), &MetricValue::GaugeDouble(histogram.sum()));
    json.key("buckets").object(|json| {
        for (bound, count) in histogram.buckets() {
            json.key(&MetricValue::GaugeDouble(bound).to_string()).scalar(count);
        }
    });
}

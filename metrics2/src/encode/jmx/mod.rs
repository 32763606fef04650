//! The JSON document of Hadoop's `/jmx`, and its parameters `qry` and `get`.
//!
//! Each source is a bean named `Hadoop:service=<prefix>,name=<source>`. It has `name`, `modelerType` (the source's
//! name), `tag.<Tag>` for each tag, and then the metrics, in Java's notation for numbers. The keys of a source's
//! second record end in `.1`, those of its third in `.2`. As in Hadoop, a key that holds a space, `=` or `:` is
//! left out of listings, and [`get`] finds it; the same goes for a metric called `name` or `modelerType`.
//!
//! Unlike Hadoop's, the document is always valid JSON, and has every source:
//!
//! - A number that is not finite is the string `"NaN"`, `"Infinity"` or `"-Infinity"`.
//! - A histogram is `{"count": 2, "sum": 7.0, "buckets": {"5.0": 1, "Infinity": 2}}`, with cumulative counts.
//! - A source's name that JMX would refuse is quoted whole: `a:b` is the bean `Hadoop:service=S,name="a:b"`.

mod attribute;
mod beans;
mod json;
pub(crate) mod object_name;
mod plain;
#[cfg(feature = "platform-beans")]
pub(crate) mod platform;

use std::io;

#[cfg(feature = "jmx-exporter")]
pub(crate) use self::attribute::Attribute;
#[cfg(feature = "jmx-exporter")]
pub(crate) use self::beans::Bean;
pub(crate) use self::beans::{Beans, Malformed, Query};
#[cfg(feature = "jmx-exporter")]
pub(crate) use self::object_name::BeanPattern;
pub use self::plain::Attributes;
pub(crate) use self::plain::PlainBeans;
use super::document::Document;
use crate::snapshot::Snapshot;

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

//! The JSON document of Hadoop's `/jmx`, and its parameters `qry` and `get`. Writing it needs the feature `json`.
//!
//! Each source is a bean named `Hadoop:service=<prefix>,name=<source>`. It has `name`, `modelerType` (the source's
//! name), `tag.<Tag>` for each tag, and then the metrics, in Java's notation for numbers. The keys of a source's
//! second record end in `.1`, those of its third in `.2`. As in Hadoop, a key that holds a space, `=` or `:` is
//! left out of listings, and `get` finds it; the same goes for a metric called `name` or `modelerType`.
//!
//! Unlike Hadoop's, the document is always valid JSON, and has every source:
//!
//! - A number that is not finite is the string `"NaN"`, `"Infinity"` or `"-Infinity"`.
//! - A histogram is `{"count": 2, "sum": 7.0, "buckets": {"5.0": 1, "Infinity": 2}}`, with cumulative counts.
//! - A source's name that JMX would refuse is quoted whole: `a:b` is the bean `Hadoop:service=S,name="a:b"`.

#[cfg(feature = "json")]
mod beans;
#[cfg(feature = "json")]
mod json;
#[cfg_attr(not(feature = "json"), expect(dead_code, reason = "only the JSON is queried by pattern"))]
pub(crate) mod object_name;
mod plain;
#[cfg(feature = "platform-beans")]
pub(crate) mod platform;

#[cfg(feature = "json")]
pub use self::beans::{Answer, CONTENT_TYPE, encode, get, query, write};
#[cfg(feature = "http")]
pub(crate) use self::beans::{Beans, Malformed, Query};
pub use self::plain::Attributes;
pub(crate) use self::plain::PlainBeans;
#[cfg(feature = "jmx-exporter")]
pub(crate) use self::{beans::Bean, object_name::BeanPattern, plain::Attribute};

//! Writes an event as its line.

use std::fmt::{self, Display, Formatter};
use std::time::{Duration, SystemTime};

use crate::events::{Event, Value};
use crate::model::{
    BYTES_PER_MB, MEMORY_BYTES, MEMORY_MB, MILLICORES, MILLICORES_PER_VCORE, Resource, VCORES,
};

/// The year 10,000, which a date cannot spell.
const END_OF_DATES: Duration = Duration::from_secs(253_402_300_800);

/// One line of JSON, without its newline.
impl Display for Event<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (mut before, mut outcome) = ('{', Ok(()));
        let mut write = |name: &str, value: Value<'_>| {
            let before = std::mem::replace(&mut before, ',');
            outcome = outcome.and_then(|()| write!(out, "{before}\"{name}\":{value}"));
        };
        self.op.describe(&mut write);
        if let Some(at) = self.at {
            write("at", Value::Time(at));
        }
        outcome.and_then(|()| out.write_str("}"))
    }
}

impl Display for Value<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Id(text)
            | Self::Name(text)
            | Self::Path(text)
            | Self::Remark(text)
            | Self::Prose(text)
            | Self::Word(text) => write!(out, "{}", serde_json::Value::from(text)),
            Self::Tags(tags) => write!(out, "{}", serde_json::Value::from(tags)),
            Self::Flag(flag) => write!(out, "{flag}"),
            Self::Count(count) => write!(out, "{count}"),
            Self::Integer(number) => write!(out, "{number}"),
            Self::Ratio(ratio) | Self::Progress(ratio) => write!(out, "{ratio}"),
            Self::Amounts(resource, _) => write_amounts(resource, out),
            Self::Span(span) => write!(out, "\"{}.{:09}s\"", span.as_secs(), span.subsec_nanos()),
            Self::Time(time) => match time.duration_since(SystemTime::UNIX_EPOCH) {
                Ok(since) if since < END_OF_DATES => write!(out, "\"{}\"", humantime::format_rfc3339(time)),
                Ok(since) => write!(out, "{}.{:06}", since.as_millis(), since.subsec_nanos() % 1_000_000),
                Err(before) => write!(out, "-{}", before.duration().as_millis()),
            },
        }
    }
}

/// Amounts of 0 are written too, since in a limit they differ from none.
fn write_amounts(resource: &Resource, out: &mut Formatter<'_>) -> fmt::Result {
    let memory = if resource.memory_bytes() % BYTES_PER_MB == 0 { MEMORY_MB } else { MEMORY_BYTES };
    let cpu = if resource.millicores() % MILLICORES_PER_VCORE == 0 { VCORES } else { MILLICORES };
    write!(out, "{{\"{memory}\":{},\"{cpu}\":{}", resource.get(memory), resource.get(cpu))?;
    for (name, amount) in resource.entries() {
        write!(out, ",{}:{amount}", Value::Name(name))?;
    }
    out.write_str("}")
}

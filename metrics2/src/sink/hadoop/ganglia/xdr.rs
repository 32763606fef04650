//! Ganglia 3.1's two datagrams for a value, in XDR: big-endian integers, and strings padded to four bytes.

use std::time::Duration;

use super::{Metadata, Slope};
use crate::record::MetricValue;

const METADATA_MESSAGE: u32 = 128;
const TEXT_VALUE_MESSAGE: u32 = 133;
const NOT_SPOOFED: u32 = 0;
const EXTRA_FIELDS: u32 = 1;

pub(super) struct GangliaSample<'a> {
    pub(super) host: &'a str,
    pub(super) group: &'a str,
    pub(super) name: &'a str,
    pub(super) value: &'a MetricValue,
    pub(super) metadata: &'a Metadata,
}

#[derive(Default)]
struct Xdr(Vec<u8>);

impl GangliaSample<'_> {
    pub(super) fn datagrams(&self) -> [Vec<u8>; 2] {
        let Metadata { units, slope, tmax, dmax } = self.metadata;
        let slope = slope.unwrap_or(if self.value.is_counter() { Slope::Positive } else { Slope::Both });
        let start =
            |message: u32| Xdr::default().int(message).text(self.host).text(self.name).int(NOT_SPOOFED);
        let metadata = start(METADATA_MESSAGE)
            .text(self.type_name())
            .text(self.name)
            .text(units)
            .int(slope as u32)
            .seconds(tmax.unwrap_or(Duration::from_secs(60)))
            .seconds(*dmax)
            .int(EXTRA_FIELDS)
            .text("GROUP")
            .text(self.group);
        [metadata.0, start(TEXT_VALUE_MESSAGE).text("%s").text(&self.value.to_string()).0]
    }

    fn type_name(&self) -> &'static str {
        let fits = self.value.as_i128().is_some_and(|whole| i32::try_from(whole).is_ok());
        match self.value {
            MetricValue::CounterInt(_) | MetricValue::GaugeInt(_) if fits => "int32",
            MetricValue::GaugeFloat(_) => "float",
            _ => "double",
        }
    }
}

impl Xdr {
    fn int(mut self, number: u32) -> Self {
        self.0.extend(number.to_be_bytes());
        self
    }

    fn seconds(self, time: Duration) -> Self {
        self.int(u32::try_from(time.as_secs()).unwrap_or(u32::MAX))
    }

    fn text(self, text: &str) -> Self {
        let Self(mut bytes) = self.int(text.len() as u32);
        bytes.extend(text.as_bytes());
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        Self(bytes)
    }
}

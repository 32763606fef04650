//! Makes a sink from its class name.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{FileSink, GangliaSink, GraphiteSink, MetricsSink, RollingFileSink, StatsDSink};
use crate::__private::{SinkClass, boxed};
use crate::config::{ConfigError, SinkConfig};

/// A plain table, since `inventory` finds nothing on some platforms.
static BUILT_IN: [SinkClass; 5] = [
    SinkClass {
        name: "org.apache.hadoop.metrics2.sink.FileSink",
        build: |it| boxed(FileSink::from_config(it)),
    },
    SinkClass {
        name: "org.apache.hadoop.metrics2.sink.RollingFileSystemSink",
        build: |it| boxed(RollingFileSink::from_config(it)),
    },
    SinkClass {
        name: "org.apache.hadoop.metrics2.sink.GraphiteSink",
        build: |it| boxed(GraphiteSink::from_config(it)),
    },
    SinkClass {
        name: "org.apache.hadoop.metrics2.sink.StatsDSink",
        build: |it| boxed(StatsDSink::from_config(it)),
    },
    SinkClass {
        name: "org.apache.hadoop.metrics2.sink.ganglia.GangliaSink31",
        build: |it| boxed(GangliaSink::from_config(it)),
    },
];

/// `class` is a whole name or its last part, in any case.
pub(crate) fn build(class: &str, config: &SinkConfig) -> Result<Box<dyn MetricsSink>, ConfigError> {
    let mut offered: Vec<&SinkClass> = inventory::iter::<SinkClass>.into_iter().collect();
    offered.sort_by_key(|known| known.name);
    let known = || BUILT_IN.iter().chain(offered.iter().copied());
    let is_it = |known: &&SinkClass| {
        [Some(known.name), known.name.rsplit('.').next()]
            .iter()
            .flatten()
            .any(|name| name.eq_ignore_ascii_case(class))
    };
    let Some(found) = known().find(is_it) else {
        let names: Vec<&str> = known().map(|known| known.name).collect();
        return Err(config
            .invalid("class", format!("unknown class {class:?}; the known ones are {}", names.join(", "))));
    };
    catch_unwind(AssertUnwindSafe(|| (found.build)(config)))
        .unwrap_or_else(|_| Err(config.invalid("class", "making the sink panicked")))
}

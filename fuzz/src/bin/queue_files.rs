//! Gives a tree the queues of a file, and makes the views of that.
//!
//! Text that is not XML is read as lines of `key=value` for the capacity scheduler, which reaches its rules sooner.
#![no_main]

use fuzz::{file_with, make_views, mutate, or_message, system};
use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};
use metrics2::config::{Configuration, XmlFile};
use queue_metrics::events::Replay;
use queue_metrics::{QueueDefinitions, QueueTree};

const LOG: &str = r#"
{"op":"set_node","node":"n1","resource":{"memory-mb":65536,"vcores":16,"gpu":4},"at":1000}
{"op":"set_node","node":"n2","resource":{"memory-mb":1024,"vcores":1},"partition":"x"}
{"op":"set_app","app":"a1","queue":"root.a.made.here","user":"ann","state":"running"}
{"op":"set_app","app":"a2","queue":"root.b","user":"bo","state":"running"}
{"op":"set_container","container":"c1","app":"a1","resource":{"vcores":2},"state":"running","node":"n1"}
{"op":"set_container","container":"c2","app":"a2","resource":{"gpu":9},"state":"pending","at":2000}"#;

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate(data, size, max_size, seed)
});

fuzz_target!(|bytes: &[u8]| -> Corpus {
    let file = XmlFile::read(file_with(bytes)).unwrap();
    // A file may include only itself, or one beside it that is missing.
    if !file.text().split("href").skip(1).all(|it| it.starts_with("=\"input\"") || it.starts_with("=\"no\""))
    {
        return Corpus::Reject;
    }
    apply(&file);
    Corpus::Keep
});

fn apply(file: &XmlFile) -> Option<()> {
    let mut configuration = Configuration::new();
    configuration.set("yarn.resource-types", "gpu,yarn.io/gpu");
    let definitions = match file.first_element().as_deref() {
        Some("allocations") => QueueDefinitions::from_fair_xml(file, &configuration),
        Some(_) => {
            or_message(configuration.add_xml(file))?;
            QueueDefinitions::from_capacity_configuration(&configuration)
        }
        None => {
            for (key, value) in file.text().lines().filter_map(|line| line.split_once('=')) {
                configuration.set(&format!("yarn.scheduler.capacity.{key}"), value);
            }
            QueueDefinitions::from_capacity_configuration(&configuration)
        }
    };
    let (builder, definitions) = (QueueTree::builder().configure(&configuration), or_message(definitions)?);
    let (builder, system) = (or_message(builder)?.lean(true).definitions(definitions.clone()), system());
    let mut replay = or_message(Replay::new(builder, &system))?;
    replay.read(LOG.as_bytes()).for_each(|step| _ = or_message(step));
    or_message(replay.tree().set_definitions(definitions));
    make_views(replay.tree(), &system);
    Some(())
}

//! Every scenario, for us and for each peer: `cargo run --release -p benches [-- GROUP...]`.
//!
//! `docs/performance.md` has the method, and how to add Hadoop's own jar.

mod bridges;
mod families;
mod floor;
mod growth;
mod hadoop;
mod outputs;
mod page;
mod pauses;
mod queues;
mod race;
mod replay;
mod scaling;
mod scrape;
mod serve;
mod slurm;
mod state;
mod updates;

use crate::hadoop::Hadoop;

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let hadoop = Hadoop::measure();
    let groups: [(&str, &dyn Fn()); 16] = [
        ("counters", &updates::counters),
        ("gauges", &updates::gauges),
        ("samples", &|| updates::samples(hadoop.as_ref())),
        ("families", &families::run),
        ("bridges", &bridges::run),
        ("outputs", &outputs::run),
        ("queues", &queues::run),
        ("replay", &replay::run),
        ("serve", &serve::run),
        ("state", &state::run),
        ("slurm", &slurm::run),
        ("scrape", &|| scrape::run(hadoop.as_ref())),
        ("scaling", &scaling::run),
        ("growth", &growth::run),
        ("page", &page::run),
        ("pauses", &pauses::run),
    ];
    let names = groups.map(|(name, _)| name);
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the groups are {names:?}");
    for (_, run) in groups.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name))
    {
        run();
    }
}

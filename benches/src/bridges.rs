//! Each bridge beside the same call in its own crate's usual recorder or registry.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use metrics2::facade::Recorder;
use metrics2::{MetricsSystem, prometheus};
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use crate::families::user_names;
use crate::race::{Contestant, Race, Results, at_most};

const TARGET: f64 = 1.25;
const BOUNDS: [f64; 6] = [0.001, 0.01, 0.1, 1.0, 10.0, 100.0];
const RACE: Race = Race { calls: 100_000, rounds: 41, threads: 1 };

fn scrape(system: &MetricsSystem) -> String {
    prometheus::Encoder::new().text(&system.snapshot()).to_string()
}

/// The sum of the series called `name`.
fn total(text: &str, name: &str) -> u64 {
    let series =
        text.lines().filter(|line| line.strip_prefix(name).is_some_and(|rest| rest.starts_with([' ', '{'])));
    series.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum::<f64>() as u64
}

fn judge(results: &Results) {
    at_most("our cost over theirs", results.lead("theirs", "ours"), TARGET);
}

/// `$prepare` runs once with each recorder, and gives the call.
macro_rules! race {
    ($facade:ident, $exporter:ident, $threads:expr, $title:literal, $name:literal, $prepare:expr) => {{
        let system = MetricsSystem::new("Bench");
        let ours = system.register("Facade", Recorder::new().with_bounds(BOUNDS)).expect("a new name");
        let theirs = $exporter::PrometheusBuilder::new()
            .set_buckets(&BOUNDS)
            .expect("there are bounds")
            .build_recorder();
        let recorders: [&(dyn $facade::Recorder + Sync); 2] = [&*ours, &theirs];
        let [our_call, their_call] = recorders.map(|recorder| {
            let call = $facade::with_local_recorder(recorder, || $prepare);
            move |_: usize, number: u64| $facade::with_local_recorder(recorder, || call(number))
        });
        judge(&Race { threads: $threads, ..RACE }.run(
            concat!(stringify!($facade), ": ", $title),
            &[
                Contestant::new("ours", our_call, || total(&scrape(&system), $name)),
                Contestant::new("theirs", their_call, || total(&theirs.handle().render(), $name)),
            ],
        ));
    }};
}

macro_rules! facade {
    ($facade:ident, $exporter:ident) => {{
        let users = user_names();
        let user = |number: u64| black_box(users[(number % 100) as usize]);
        for threads in [1, 2] {
            race!($facade, $exporter, threads, "counter!", "calls", |_| $facade::counter!("calls").increment(1));
            race!($facade, $exporter, threads, "counter! with a label", "calls", |number| {
                $facade::counter!("calls", "user" => user(number)).increment(1)
            });
        }
        race!($facade, $exporter, 1, "gauge!", "depth", |_| $facade::gauge!("depth").increment(1.0));
        race!($facade, $exporter, 1, "histogram!", "wait_count", |number| {
            $facade::histogram!("wait").record((number % 50) as f64)
        });
        race!($facade, $exporter, 1, "a counter's handle", "calls", {
            let calls = $facade::counter!("calls");
            move |_| calls.increment(1)
        });
    }};
}

pub(crate) fn run() {
    facade!(metrics, metrics_exporter_prometheus);
    facade!(metrics_0_24, metrics_exporter_prometheus_0_18);
    client();
}

fn client() {
    let users = user_names();
    let [(ours, bridged), (theirs, alone)] = [(); 2].map(|()| {
        let (calls, mut registry) = (Family::<[(&str, &str); 1], Counter>::default(), Registry::default());
        registry.register("calls", "Calls", calls.clone());
        (calls, registry)
    });
    let system = MetricsSystem::new("Bench");
    system.register("Client", bridged).expect("a new name");
    let own_text = || {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &alone).expect("a string takes any text");
        text
    };
    let labels = |number: u64| [("user", black_box(users[(number % 100) as usize]))];
    judge(&RACE.run(
        "prometheus-client: family lookup, then increment",
        &[
            Contestant::new(
                "ours",
                |_, it| _ = ours.get_or_create(&labels(it)).inc(),
                || total(&scrape(&system), "calls_total"),
            ),
            Contestant::new(
                "theirs",
                |_, it| _ = theirs.get_or_create(&labels(it)).inc(),
                || total(&own_text(), "calls_total"),
            ),
        ],
    ));

    let results = Race { calls: 100, ..RACE }.run(
        "prometheus-client: a scrape of those 100 series",
        &[scraper("ours", || scrape(&system)), scraper("theirs", own_text)],
    );
    println!(
        "  => our cost over theirs: {:.2} (we read its text, and then write ours)",
        results.lead("theirs", "ours")
    );
}

fn scraper<'a>(name: &'static str, scrape: impl Fn() -> String + Sync + 'a) -> Contestant<'a> {
    let scrapes = Arc::new(AtomicU64::new(0));
    let counted = Arc::clone(&scrapes);
    let call = move |_, _| _ = counted.fetch_add(scrape().contains("user099").into(), Relaxed);
    Contestant::new(name, call, move || scrapes.load(Relaxed))
}

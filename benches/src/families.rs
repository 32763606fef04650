//! Finds one of 100 series by a name that is known only at run time, and increments it.

use std::sync::atomic::Ordering::Relaxed;

use metrics2::{Family, Labels, MutableCounterLong};
use prometheus_client::encoding::EncodeLabelSet;

use crate::race::{Contestant, Race, Results, at_least};
use crate::updates::{recorder, rendered};

#[derive(Labels)]
struct Ours<'a> {
    user: &'a str,
}

/// prometheus-client can look up a borrowed name only if that lives for ever, which is its fastest form.
#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Client {
    user: &'static str,
}

#[derive(measured::LabelGroup)]
#[label(set = InternedSet)]
struct Interned<'a> {
    #[label(dynamic_with = paracord::ParaCord, default)]
    user: &'a str,
}

pub(crate) fn user_names() -> Vec<&'static str> {
    (0..100).map(|number| &*format!("user{number:03}").leak()).collect()
}

pub(crate) fn run() {
    let users = user_names();
    let user = |number: u64| std::hint::black_box(users[(number % 100) as usize]);
    let ours: Family<Ours<'static>, MutableCounterLong> = Family::default();
    let client: prometheus_client::metrics::family::Family<
        Client,
        prometheus_client::metrics::counter::Counter,
    > = Default::default();
    let tikv = prometheus::IntCounterVec::new(prometheus::Opts::new("calls", "calls"), &["user"])
        .expect("a legal name");
    let measured: measured::CounterVec<InternedSet> = measured::CounterVec::new();
    let recorder = recorder();
    let handle = recorder.handle();
    let sum = |value: &dyn Fn(&'static str) -> u64| users.iter().map(|user| value(user)).sum::<u64>();

    let results: Results = Race { calls: 200_000, ..Race::QUICK }.run(
        "family lookup, then increment",
        &[
            Contestant::new(
                "ours",
                |_, it| ours.get_or_create(&Ours { user: user(it) }).incr(),
                || sum(&|user| ours.get_or_create(&Ours { user }).value()),
            ),
            Contestant::new(
                "prometheus-client",
                |_, it| _ = client.get_or_create(&Client { user: user(it) }).inc(),
                || sum(&|user| client.get_or_create(&Client { user }).get()),
            ),
            Contestant::new(
                "prometheus",
                |_, it| tikv.with_label_values(&[user(it)]).inc(),
                || sum(&|user| tikv.with_label_values(&[user]).get()),
            ),
            Contestant::new(
                "metrics",
                |_, it| {
                    metrics::with_local_recorder(&recorder, || {
                        metrics::counter!("calls", "user" => user(it)).increment(1)
                    })
                },
                || rendered(&handle, "calls"),
            ),
            Contestant::new(
                "measured",
                |_, it| measured.inc(Interned { user: user(it) }),
                || {
                    sum(&|user| {
                        measured.get_metric(measured.with_labels(Interned { user })).count.load(Relaxed)
                    })
                },
            ),
        ],
    );
    at_least("lead over the fastest peer", results.lead_over_peers("ours"), 1.0);
}

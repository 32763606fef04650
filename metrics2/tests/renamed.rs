//! All three derives work where the dependency has another name.

extern crate metrics2 as renamed;
// A derive that still wrote `::metrics2` would now fail to compile.
extern crate std as metrics2;

use renamed::testing::{assert_counter, get_metrics, with_tag};
use renamed::{Family, LabelValue, Labels, Metrics, MutableCounterLong};

#[derive(LabelValue)]
#[label(crate = renamed)]
enum Outcome {
    #[label(name = "served")]
    Served,
}

#[derive(Labels)]
#[labels(crate = renamed)]
struct Call {
    outcome: Outcome,
}

#[derive(Default, Metrics)]
#[metrics(crate = renamed)]
struct Rpc {
    #[metric]
    calls: Family<Call, MutableCounterLong>,
}

#[test]
fn each_derive_takes_the_path_of_the_crate() {
    let rpc = Rpc::default();
    rpc.calls.get_or_create(&Call { outcome: Outcome::Served }).incr();
    assert_counter("Calls", 1, with_tag("outcome", "served", get_metrics(&rpc)));
}

#![deny(deprecated)]

use std::sync::Arc;

#[derive(metrics2::Metrics)]
struct Disk {
    #[metric(extended, interval = 5, inverse)]
    reads: metrics2::MutableCounterLong,
    #[metric(extended, inverse)]
    sync: Option<Arc<metrics2::MutableStat>>,
    #[metric(inverse, interval = 5, value_name = "Latency")]
    seek: metrics2::MutableQuantiles,
}

fn main() {}

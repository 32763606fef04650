#[derive(metrics2::Metrics)]
struct Source {
    #[metric]
    calls: metrics2::MutableCounterLong,
    #[metric(name = "Calls")]
    other: metrics2::MutableCounterLong,
}

fn main() {}

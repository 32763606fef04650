#[derive(metrics2::Metrics)]
struct Source {
    #[metric(flatten)]
    calls: metrics2::MutableCounterLong,
}

fn main() {}

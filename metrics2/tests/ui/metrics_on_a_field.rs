#[derive(metrics2::Metrics)]
struct Source {
    #[metrics]
    calls: metrics2::MutableCounterLong,
}

fn main() {}

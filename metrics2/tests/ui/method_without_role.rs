#[derive(metrics2::Metrics)]
#[metric(method = size)]
struct Source {
    #[metric]
    calls: metrics2::MutableCounterLong,
}

fn main() {}

#[derive(metrics2::Metrics)]
struct Source {
    #[metric(flatten, name = "A")]
    calls: metrics2::MutableCounterLong,
}

fn main() {}

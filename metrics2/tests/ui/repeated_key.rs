#[derive(metrics2::Metrics)]
struct Source {
    #[metric(name = "A", name = "B")]
    calls: metrics2::MutableCounterLong,
}

fn main() {}

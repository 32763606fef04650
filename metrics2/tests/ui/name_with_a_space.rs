#[derive(metrics2::Metrics)]
struct Source {
    #[metric(name = "Two words")]
    calls: metrics2::MutableCounterLong,
}

fn main() {}

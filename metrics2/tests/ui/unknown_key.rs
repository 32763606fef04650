#[derive(metrics2::Metrics)]
struct Source {
    #[metric(nmae = "Calls")]
    calls: metrics2::MutableCounterLong,
}

fn main() {}

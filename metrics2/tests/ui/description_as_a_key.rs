#[derive(metrics2::Metrics)]
struct Source {
    #[metric(help = "Calls")]
    calls: metrics2::MutableCounterLong,
}

fn main() {}

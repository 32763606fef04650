#[derive(metrics2::Metrics)]
struct Source {
    #[metric(interval = 0)]
    calls: metrics2::MutableQuantiles,
}

fn main() {}

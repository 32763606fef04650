const NAME: &str = "Two words";
const SECONDS: u64 = 0;

#[derive(metrics2::Metrics)]
struct Source {
    #[metric(name = NAME)]
    calls: metrics2::MutableCounterLong,
    #[metric(interval = SECONDS)]
    wait: metrics2::MutableQuantiles,
}

fn main() {}

#[derive(metrics2::Metrics)]
struct Source {
    #[metric(gauge, counter)]
    calls: u64,
}

fn main() {}

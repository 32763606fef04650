#[derive(metrics2::Metrics)]
struct Source {
    #[metric(gauge, method = calls)]
    calls: u64,
}

fn main() {}

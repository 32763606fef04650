#[derive(metrics2::Metrics)]
struct Source {
    #[metric(gauge, extended)]
    calls: u64,
}

fn main() {}

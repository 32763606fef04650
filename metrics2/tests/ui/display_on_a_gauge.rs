#[derive(metrics2::Metrics)]
struct Source {
    #[metric(gauge, display)]
    calls: u64,
}

fn main() {}

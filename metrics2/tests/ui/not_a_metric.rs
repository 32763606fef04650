#[derive(metrics2::Metrics)]
struct Source {
    #[metric]
    calls: u64,
}

fn main() {}

#[derive(metrics2::Metrics)]
struct Source {
    #[metric(gauge, buckets = [1])]
    level: u64,
}

fn main() {}

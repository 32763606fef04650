#[derive(metrics2::Metrics)]
struct Source {
    #[metric(counter)]
    calls: i64,
}

fn main() {}

#[derive(metrics2::Metrics)]
struct Source {
    calls: u64,
}

fn main() {}

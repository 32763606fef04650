#[derive(metrics2::Metrics)]
struct Source {
    #[metric(tag)]
    calls: Vec<u8>,
}

fn main() {}

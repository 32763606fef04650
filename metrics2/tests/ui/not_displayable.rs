#[derive(metrics2::Metrics)]
struct Source {
    #[metric(tag, display)]
    calls: Vec<u8>,
}

fn main() {}

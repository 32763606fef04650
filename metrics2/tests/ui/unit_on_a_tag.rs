#[derive(metrics2::Metrics)]
struct Source {
    #[metric(tag, unit = Bytes)]
    size: String,
}

fn main() {}

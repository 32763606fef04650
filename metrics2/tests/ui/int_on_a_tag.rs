#[derive(metrics2::Metrics)]
struct Source {
    #[metric(tag, int)]
    calls: String,
}

fn main() {}

#[derive(metrics2::Metrics)]
struct Source {
    #[metric(gauge)]
    calls: String,
}

fn main() {}

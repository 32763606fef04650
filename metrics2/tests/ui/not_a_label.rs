#[derive(metrics2::Labels)]
struct Call {
    ratio: f64,
}

fn main() {}

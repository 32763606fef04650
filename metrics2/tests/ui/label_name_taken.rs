#[derive(metrics2::Labels)]
struct Call {
    hostname: String,
}

fn main() {}

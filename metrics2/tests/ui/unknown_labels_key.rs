#[derive(metrics2::Labels)]
#[labels(name = "Call")]
struct Call {
    status: u16,
}

fn main() {}

#[derive(metrics2::Labels)]
enum Call {
    Get,
}

fn main() {}

#[derive(metrics2::Metrics)]
enum Source {
    Up,
}

fn main() {}

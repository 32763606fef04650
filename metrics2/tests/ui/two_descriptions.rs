#[derive(metrics2::Metrics)]
struct Source {
    #[metric("Calls", "Calls served")]
    calls: metrics2::MutableCounterLong,
}

fn main() {}

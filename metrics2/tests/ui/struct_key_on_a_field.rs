#[derive(metrics2::Metrics)]
struct Source {
    #[metric(context = "dfs")]
    calls: metrics2::MutableCounterLong,
}

fn main() {}

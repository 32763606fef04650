#[derive(metrics2::Metrics)]
#[metrics(contxt = "dfs")]
struct Source {
    #[metric]
    calls: metrics2::MutableCounterLong,
}

fn main() {}

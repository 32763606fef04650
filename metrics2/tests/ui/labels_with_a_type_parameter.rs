#[derive(metrics2::Labels)]
struct Call<T> {
    user: T,
}

fn main() {}

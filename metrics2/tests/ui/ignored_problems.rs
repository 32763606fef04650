#![deny(unused_must_use)]

fn main() -> Result<(), metrics2::Error> {
    metrics2::MetricsSystem::new("Job").start(&Default::default())?;
    Ok(())
}

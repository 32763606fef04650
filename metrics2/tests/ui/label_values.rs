#[derive(metrics2::LabelValue)]
struct NoEnum;

#[derive(metrics2::LabelValue)]
enum WithFields {
    Other(String),
}

#[derive(metrics2::LabelValue)]
enum Repeated {
    Get,
    #[label(name = "Get")]
    Head,
}

#[derive(metrics2::LabelValue)]
#[label(name = "Method")]
enum Misplaced {
    Get,
}

#[derive(metrics2::LabelValue)]
enum UnknownKey {
    #[label(rename = "get")]
    Get,
}

fn main() {}

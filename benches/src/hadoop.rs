//! Hadoop's own figures, from a Java program that times its jar.

use std::process::Command;

pub(crate) struct Hadoop {
    /// `MutableRate.add` on one thread and on two.
    pub(crate) rate_nanos: [f64; 2],
    pub(crate) scrape_nanos: f64,
}

impl Hadoop {
    /// `None` unless `HADOOP_JARS` names the folder of Hadoop's jars.
    pub(crate) fn measure() -> Option<Self> {
        let jars = std::env::var("HADOOP_JARS").ok()?;
        let program = concat!(env!("CARGO_MANIFEST_DIR"), "/HadoopBench.java");
        let run =
            Command::new("java").args(["-Xms1g", "-Xmx1g", "-cp", &format!("{jars}/*"), program]).output();
        let report = String::from_utf8_lossy(&run.expect("cannot run java").stdout).into_owned();
        print!("Hadoop on {report}");
        let number = |line: &str, label: &str| -> f64 {
            let after = report.split_once(line).and_then(|(_, rest)| rest.split(label).nth(1));
            after
                .and_then(|text| text.split_whitespace().next()?.parse().ok())
                .expect("the Java program failed")
        };
        Some(Self {
            rate_nanos: ["1 thread(s)", "2 thread(s)"].map(|label| number("MutableRate.add", label)),
            scrape_nanos: number("sources x", "best whole round") * 1e6,
        })
    }
}

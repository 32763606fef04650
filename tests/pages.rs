//! Compiles and runs the examples of the README and the docs.

macro_rules! pages {
    ($($name:ident: $file:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../", $file))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    guide: "docs/guide.md",
    queue_metrics: "docs/queue-metrics.md",
    configuration: "docs/configuration.md",
    http: "docs/http.md",
    bridges: "docs/bridges.md",
    otlp: "docs/otlp.md",
}

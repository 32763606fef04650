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
    event_log: "docs/event-log.md",
    sinks: "docs/sinks.md",
    http: "docs/http.md",
    dashboards: "docs/dashboards.md",
    queue_files: "docs/queue-files.md",
    bridges: "docs/bridges.md",
    otlp: "docs/otlp.md",
}

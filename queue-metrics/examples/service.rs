//! An axum service with three kinds of metrics, all on one `/metrics` and all pushed by OTLP:
//! `OTEL_EXPORTER_OTLP_ENDPOINT=http://collector:4318 cargo run --example service`.

use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{Response, StatusCode};
use axum::routing::get;
use metrics2::MetricsSystem;
use metrics2::config::MetricsConfig;
use metrics2::facade::Recorder;
use metrics2::http::Handler;
use metrics2::sink::{OtlpSink, SinkOptions};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use queue_metrics::{Containers, GB, QueueTree, Resource};

/// Stands for a dependency, which knows only the `metrics` crate.
fn look_up_quota() {
    let started = Instant::now();
    metrics::counter!("quota_lookups_total", "result" => "granted").increment(1);
    metrics::histogram!("quota_lookup_seconds").record(started.elapsed());
}

/// A collection blocks, so it runs beside the runtime's own threads. The body is then made as the socket drains.
async fn serve_metrics(
    State(handler): State<Handler>,
    request: Request,
) -> Result<Response<Body>, StatusCode> {
    let request = request.map(drop);
    let response = tokio::task::spawn_blocking(move || handler.stream(&request)).await;
    let response = response.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(response.map(|body| Body::from_stream(futures_util::stream::iter(body))))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // What the service had before.
    let (mut registry, submissions) = (Registry::default(), Counter::<u64>::default());
    registry.register("submissions", "Jobs submitted", submissions.clone());

    // The set-up.
    let system = MetricsSystem::new("Scheduler");
    system.set_tag("Cluster", "east");
    Recorder::new().install(&system)?;
    system.register("Service", registry)?;
    let tree = QueueTree::builder().register(&system)?;
    system.add_sink("otlp", OtlpSink::builder().build()?, SinkOptions::new())?;
    for problem in system.start(&MetricsConfig::new())? {
        eprintln!("{problem}");
    }
    let app = Router::new().fallback(serve_metrics).with_state(Handler::new(&system));

    let queue = tree.queue("root.etl")?;
    let submit = async move || {
        look_up_quota();
        submissions.inc();
        queue.incr_pending_resources("alice", &Containers::each(1, Resource::new(2 * GB, 1)));
        "Submitted\n"
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("see http://{}/submit and then /metrics", listener.local_addr()?);
    Ok(axum::serve(listener, app.route("/submit", get(submit))).await?)
}

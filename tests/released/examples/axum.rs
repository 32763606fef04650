//! Mounts `/jmx`, `/prom` and `/metrics` in an axum server: `cargo run --example axum`.

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{Response, StatusCode};
use axum::routing::get;
use metrics2::http::Handler;
use metrics2::{Metrics, MetricsSystem, MutableCounterLong};

#[derive(Default, Metrics)]
struct Greeter {
    /// Greetings given.
    #[metric]
    greetings: MutableCounterLong,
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
    let system = MetricsSystem::new("Service");
    let greeter = system.register("Greeter", Greeter::default())?;
    let greet = async move || {
        greeter.greetings.incr();
        "Hello\n"
    };
    let app = Router::new().route("/", get(greet)).fallback(serve_metrics).with_state(Handler::new(&system));

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("see http://{}/jmx", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}

// Compiled, and not run: it serves for ever.

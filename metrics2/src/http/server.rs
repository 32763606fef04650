//! An embedded server: hyper, on a private thread with a runtime of its own.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use http::{Request, Response};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::{Handler, PLAIN_TEXT, respond};

const MAX_HEAD_BYTES: usize = 32 << 10;

/// Each answer that is being made holds a snapshot, so few are made at once.
const ANSWERING_THREADS: usize = 4;

/// Serves a [`Handler`] over HTTP/1.1 until it is dropped. It needs no async runtime from the caller.
///
/// It has no TLS and no authentication. Each connection serves one request, whose head is at most 32 KiB.
///
/// ```
/// use metrics2::http::{Handler, Server};
///
/// let system = metrics2::MetricsSystem::new("NameNode");
/// let server = Server::builder().start(Handler::new(&system))?;
/// println!("see http://{}/jmx", server.local_addr());
/// assert!(server.shutdown(std::time::Duration::from_secs(5)));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct Server {
    address: SocketAddr,
    /// Takes the time that open requests get, and a way to say whether that was enough.
    stop: Option<oneshot::Sender<(Duration, mpsc::Sender<bool>)>>,
}

/// The settings of a [`Server`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ServerBuilder {
    address: SocketAddr,
    max_connections: u16,
    header_timeout: Duration,
    connection_timeout: Duration,
}

impl Server {
    /// Starts on a server's settings.
    pub fn builder() -> ServerBuilder {
        ServerBuilder::default()
    }

    /// The address that it listens on, with the port that it was given.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Stops listening, and gives open requests `timeout` to finish. False if some were cut off.
    pub fn shutdown(mut self, timeout: Duration) -> bool {
        self.stop_within(timeout)
    }

    fn stop_within(&mut self, timeout: Duration) -> bool {
        let (sender, finished) = mpsc::channel();
        self.stop.take().is_some_and(|stop| stop.send((timeout, sender)).is_ok())
            && finished.recv().unwrap_or(false)
    }
}

/// Cuts off open requests, and returns once the port is free.
impl Drop for Server {
    fn drop(&mut self) {
        self.stop_within(Duration::ZERO);
    }
}

impl Default for ServerBuilder {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            max_connections: 64,
            header_timeout: Duration::from_secs(5),
            connection_timeout: Duration::from_secs(60),
        }
    }
}

impl ServerBuilder {
    /// Sets where to listen. The default is a free port on 127.0.0.1.
    pub fn address(self, address: impl Into<SocketAddr>) -> Self {
        Self { address: address.into(), ..self }
    }

    /// Sets how many connections are open at once: 64 by default, and at least 1. Any more wait their turn.
    pub fn max_connections(self, connections: u16) -> Self {
        Self { max_connections: connections.max(1), ..self }
    }

    /// Sets how long a client has to send its request. The default is 5 seconds.
    pub fn header_timeout(self, timeout: Duration) -> Self {
        Self { header_timeout: timeout, ..self }
    }

    /// Sets how long a connection may last in all. The default is a minute.
    pub fn connection_timeout(self, timeout: Duration) -> Self {
        Self { connection_timeout: timeout, ..self }
    }

    /// Binds the address, and starts to serve.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound, or the thread cannot be started.
    pub fn start(self, handler: Handler) -> io::Result<Server> {
        let ((stop, stopped), (report, reported)) = (oneshot::channel(), mpsc::channel());
        // The runtime is made and dropped on its own thread, since the caller may be inside another.
        std::thread::Builder::new().name("metrics2-http".to_owned()).spawn(move || match self.bind() {
            Ok((runtime, listener)) => {
                _ = report.send(listener.local_addr());
                self.serve(runtime, listener, handler, stopped);
            }
            Err(error) => _ = report.send(Err(error)),
        })?;
        Ok(Server { address: reported.recv().map_err(io::Error::other)??, stop: Some(stop) })
    }

    fn bind(&self) -> io::Result<(Runtime, TcpListener)> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(ANSWERING_THREADS)
            .build()?;
        let listener = runtime.block_on(TcpListener::bind(self.address))?;
        Ok((runtime, listener))
    }

    fn serve(
        self,
        runtime: Runtime,
        listener: TcpListener,
        handler: Handler,
        stopped: oneshot::Receiver<(Duration, mpsc::Sender<bool>)>,
    ) {
        let all: u32 = self.max_connections.into();
        let places = Arc::new(Semaphore::new(all as usize));
        let accepting = runtime.spawn(self.accept(listener, handler, Arc::clone(&places)));
        let outcome = runtime.block_on(async {
            let (timeout, finished) = stopped.await.ok()?;
            accepting.abort();
            _ = accepting.await;
            Some((finished, tokio::time::timeout(timeout, places.acquire_many(all)).await.is_ok()))
        });
        // A source that hangs keeps its thread, and is not waited for.
        runtime.shutdown_background();
        if let Some((finished, in_time)) = outcome {
            _ = finished.send(in_time);
        }
    }

    async fn accept(self, listener: TcpListener, handler: Handler, places: Arc<Semaphore>) {
        while let Ok(place) = Arc::clone(&places).acquire_owned().await {
            match listener.accept().await {
                Ok((stream, _)) => {
                    _ = tokio::spawn(self.clone().converse(stream, handler.clone(), Arc::new(place)))
                }
                Err(error) => {
                    // Most likely out of file descriptors, which trying again at once would not mend.
                    log::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn converse(self, stream: TcpStream, handler: Handler, place: Arc<OwnedSemaphorePermit>) {
        let service = service_fn(|request: Request<Incoming>| {
            answer(handler.clone(), request.map(drop), Arc::clone(&place))
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.header_timeout.min(Duration::from_secs(u32::MAX.into())))
            .max_buf_size(MAX_HEAD_BYTES)
            .keep_alive(false)
            .half_close(true)
            .serve_connection(TokioIo::new(stream), service);
        if let Ok(Err(error)) = tokio::time::timeout(self.connection_timeout, connection).await {
            log::debug!("a connection failed: {error}");
        }
    }
}

/// The work keeps its connection's place even if the client leaves, so that work cannot pile up.
async fn answer(
    handler: Handler,
    request: Request<()>,
    place: Arc<OwnedSemaphorePermit>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let answered = tokio::task::spawn_blocking(move || (handler.handle(&request), place)).await;
    let response =
        answered.map_or_else(|_| respond(500, PLAIN_TEXT, "The route panicked.\n"), |(response, _)| response);
    Ok(response.map(Full::from))
}

//! An embedded server: hyper, on a private thread with a runtime of its own.

mod connection;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, oneshot};

use self::connection::{Service, Timeouts};
use super::Handler;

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
    handler: Arc<Mutex<Handler>>,
    /// Takes the time that open requests get, and a way to say whether that was enough.
    stop: Option<oneshot::Sender<(Duration, mpsc::Sender<bool>)>>,
}

/// The settings of a [`Server`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ServerBuilder {
    address: SocketAddr,
    max_connections: u16,
    timeouts: Timeouts,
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

    /// Answers with `handler` from now on, as when a program has become ready. Answers that have begun go on.
    pub fn set_handler(&self, handler: Handler) {
        // Bound to a name, so that its routes are dropped after the lock is released.
        let _former = std::mem::replace(&mut *self.handler.lock(), handler);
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
        Self { address: (Ipv4Addr::LOCALHOST, 0).into(), max_connections: 64, timeouts: Timeouts::USUAL }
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
        Self { timeouts: Timeouts { head: timeout, ..self.timeouts }, ..self }
    }

    /// Sets how long a connection may last in all.
    ///
    /// By default it may last for as long as it makes progress. It is cut off after a minute with none, or after two
    /// seconds if it has begun its answer and no place is left for another.
    pub fn connection_timeout(self, timeout: Duration) -> Self {
        Self { timeouts: Timeouts { whole: Some(timeout), ..self.timeouts }, ..self }
    }

    /// Binds the address, and starts to serve.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound, or the thread cannot be started.
    pub fn start(self, handler: Handler) -> io::Result<Server> {
        let ((stop, stopped), (report, reported)) = (oneshot::channel(), mpsc::channel());
        let handler = Arc::new(Mutex::new(handler));
        let served = Arc::clone(&handler);
        // The runtime is made and dropped on its own thread, since the caller may be inside another.
        std::thread::Builder::new().name("metrics2-http".to_owned()).spawn(move || match self.bind() {
            Ok((runtime, listener)) => {
                _ = report.send(listener.local_addr());
                self.serve(runtime, listener, served, stopped);
            }
            Err(error) => _ = report.send(Err(error)),
        })?;
        Ok(Server { address: reported.recv().map_err(io::Error::other)??, handler, stop: Some(stop) })
    }

    fn bind(&self) -> io::Result<(Runtime, TcpListener)> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(self.max_connections.into())
            .build()?;
        let listener = runtime.block_on(TcpListener::bind(self.address))?;
        Ok((runtime, listener))
    }

    fn serve(
        self,
        runtime: Runtime,
        listener: TcpListener,
        handler: Arc<Mutex<Handler>>,
        stopped: oneshot::Receiver<(Duration, mpsc::Sender<bool>)>,
    ) {
        let all: u32 = self.max_connections.into();
        let places = Arc::new(Semaphore::new(all as usize));
        let accepting =
            runtime.spawn(accept(listener, Service::new(handler, self.timeouts, Arc::clone(&places))));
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
}

async fn accept(listener: TcpListener, service: Arc<Service>) {
    while let Some(place) = service.free_place().await {
        match listener.accept().await {
            Ok((stream, _)) => _ = tokio::spawn(Arc::clone(&service).converse(stream, place)),
            Err(error) => {
                // Most likely out of file descriptors, which trying again at once would not mend.
                log::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

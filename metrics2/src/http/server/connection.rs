//! One connection: its request, its answer as the socket drains, and its end if that stalls.

use std::convert::Infallible;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use http::{Request, Response};
use hyper::body::{Bytes, Frame, Incoming, SizeHint};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::http::request::{PLAIN_TEXT, respond};
use crate::http::{Body, Handler, Route};

const MAX_HEAD_BYTES: usize = 32 << 10;

/// A route that is not streamed may hold anything while it works, so few of them run at once.
const WHOLE_ANSWERS_AT_ONCE: usize = 4;

/// A whole answer is sent in frames of this size, so that its progress can be seen.
const MAX_FRAME_BYTES: usize = 256 << 10;

const WATCH_PERIOD: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug)]
pub(super) struct Timeouts {
    pub(super) head: Duration,
    pub(super) whole: Option<Duration>,
    pub(super) stall: Duration,
    /// While every place is taken.
    pub(super) crowded_stall: Duration,
}

impl Timeouts {
    pub(super) const USUAL: Self = Self {
        head: Duration::from_secs(5),
        whole: None,
        stall: Duration::from_secs(60),
        crowded_stall: Duration::from_secs(2),
    };
}

/// What all connections share.
pub(super) struct Service {
    handler: Arc<Mutex<Handler>>,
    timeouts: Timeouts,
    places: Arc<Semaphore>,
    whole_answers: Arc<Semaphore>,
}

#[derive(Clone, Copy)]
struct Progress {
    stage: ConnectionStage,
    since: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum ConnectionStage {
    ReadingHead,
    Answering,
    Sending { is_streamed: bool },
}

/// A socket that is reset, and not just closed, if it is dropped in the middle of a streamed answer. To a client of
/// HTTP/1.0 a clean close would be the end of a complete page.
struct Socket {
    stream: TcpStream,
    progress: Arc<Mutex<Progress>>,
    is_complete: bool,
}

impl Service {
    pub(super) fn new(handler: Arc<Mutex<Handler>>, timeouts: Timeouts, places: Arc<Semaphore>) -> Arc<Self> {
        Arc::new(Self {
            handler,
            timeouts,
            places,
            whole_answers: Arc::new(Semaphore::new(WHOLE_ANSWERS_AT_ONCE)),
        })
    }

    pub(super) async fn free_place(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.places).acquire_owned().await.ok()
    }

    pub(super) async fn converse(self: Arc<Self>, stream: TcpStream, place: OwnedSemaphorePermit) {
        let (place, opened) = (Arc::new(place), Instant::now());
        let progress = Arc::new(Mutex::new(Progress { stage: ConnectionStage::ReadingHead, since: opened }));
        let mut socket = Socket { stream, progress: Arc::clone(&progress), is_complete: false };
        let service = service_fn(|request: Request<Incoming>| {
            self.answer(request.map(drop), Arc::clone(&place), Arc::clone(&progress))
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.timeouts.head.min(Duration::from_secs(u32::MAX.into())))
            .max_buf_size(MAX_HEAD_BYTES)
            .max_header_size(MAX_HEAD_BYTES)
            .keep_alive(false)
            .half_close(true)
            .serve_connection(TokioIo::new(&mut socket.stream), service);
        socket.is_complete = self.watch(connection, opened, &progress).await;
    }

    /// Whether the connection came to its end.
    async fn watch(
        &self,
        connection: impl Future<Output = hyper::Result<()>>,
        opened: Instant,
        progress: &Mutex<Progress>,
    ) -> bool {
        let mut connection = pin!(connection);
        let period = self.timeouts.whole.map_or(WATCH_PERIOD, |whole| whole.min(WATCH_PERIOD));
        loop {
            match tokio::time::timeout(period, &mut connection).await {
                Ok(Ok(())) => return true,
                Ok(Err(error)) => {
                    log::debug!("a connection failed: {error}");
                    return false;
                }
                Err(_still_open) => {}
            }
            let Progress { stage, since } = *progress.lock();
            let stall = match stage {
                ConnectionStage::ReadingHead => Duration::MAX,
                ConnectionStage::Sending { .. } if self.places.available_permits() == 0 => {
                    self.timeouts.crowded_stall
                }
                _ => self.timeouts.stall,
            };
            if since.elapsed() >= stall || self.timeouts.whole.is_some_and(|whole| opened.elapsed() >= whole)
            {
                let (open, idle) = (opened.elapsed().as_secs(), since.elapsed().as_secs());
                log::warn!(
                    "a connection was cut off after {open} s, the last {idle} s of them without progress"
                );
                // A streamed body counts itself.
                if matches!(
                    stage,
                    ConnectionStage::Answering | ConnectionStage::Sending { is_streamed: false }
                ) {
                    self.handler.lock().system.count_answer_cut_short();
                }
                return false;
            }
        }
    }

    /// The work keeps its connection's place even if the client leaves, so that work cannot pile up.
    async fn answer(
        &self,
        request: Request<()>,
        place: Arc<OwnedSemaphorePermit>,
        progress: Arc<Mutex<Progress>>,
    ) -> Result<Response<Frames>, Infallible> {
        *progress.lock() = Progress { stage: ConnectionStage::Answering, since: Instant::now() };
        let handler = self.handler.lock().clone();
        let turn = match handler.route_of(&request) {
            Some(Route::Whole(_)) => Arc::clone(&self.whole_answers).acquire_owned().await.ok(),
            _ => None,
        };
        let answered = tokio::task::spawn_blocking(move || {
            let _held = (place, turn);
            handler.stream(&request)
        });
        let response = answered
            .await
            .unwrap_or_else(|_| respond(500, PLAIN_TEXT, "The route panicked.\n").map(Body::from));
        let length = response.body().content_length();
        *progress.lock() = Progress {
            stage: ConnectionStage::Sending { is_streamed: length.is_none() },
            since: Instant::now(),
        };
        Ok(response.map(|body| Frames { body, unsent: Bytes::new(), length, has_yielded: true, progress }))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if !self.is_complete && self.progress.lock().stage == (ConnectionStage::Sending { is_streamed: true })
        {
            _ = self.stream.set_zero_linger();
        }
    }
}

/// A body for hyper, which asks for a frame only when the socket has taken the last.
struct Frames {
    body: Body,
    unsent: Bytes,
    length: Option<usize>,
    has_yielded: bool,
    progress: Arc<Mutex<Progress>>,
}

impl hyper::body::Body for Frames {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        // One thread serves every connection, so each gives way after a frame, and a short answer never waits long.
        if !std::mem::replace(&mut self.has_yielded, true) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        self.has_yielded = false;
        self.progress.lock().since = Instant::now();
        if self.unsent.is_empty() {
            match self.body.next() {
                Some(piece) => self.unsent = piece?.into(),
                None => return Poll::Ready(None),
            }
        }
        let length = self.unsent.len().min(MAX_FRAME_BYTES);
        Poll::Ready(Some(Ok(Frame::data(self.unsent.split_to(length)))))
    }

    fn size_hint(&self) -> SizeHint {
        self.length.map(|length| SizeHint::with_exact(length as u64)).unwrap_or_default()
    }
}

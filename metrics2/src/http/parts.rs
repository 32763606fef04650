//! Long documents of a caller's own, streamed like the built-in ones.

use std::fmt;
use std::sync::Arc;

use http::{Request, Response, header};

use super::body::Body;
use super::plain::{PLAIN_TEXT, respond};
use super::shared_answers::{SharedAnswers, SharingLimits};
use super::{Handler, Route};
use crate::encode::document::{Document, PIECE_BYTES, Piece};

type WritePart = Box<dyn Fn(usize, &mut Vec<u8>) + Send + Sync>;

/// A document that is written a part at a time, for [`Handler::route_parts`].
pub struct Parts {
    count: usize,
    write: WritePart,
}

impl Parts {
    /// `write` appends the part with an index below `count`. It should be quick, and must not block. Readers who
    /// share the document each ask for every part.
    pub fn new(count: usize, write: impl Fn(usize, &mut Vec<u8>) + Send + Sync + 'static) -> Self {
        Self { count, write: Box::new(write) }
    }
}

impl From<Vec<u8>> for Parts {
    fn from(whole: Vec<u8>) -> Self {
        Self::new(1, move |_, bytes| bytes.extend(&whole))
    }
}

impl Document for Parts {
    type Cursor = usize;

    fn piece(&self, next: &mut usize) -> Piece {
        let mut bytes = Vec::new();
        while *next < self.count && bytes.len() < PIECE_BYTES {
            (self.write)(*next, &mut bytes);
            *next += 1;
        }
        Piece { bytes, is_last: *next == self.count }
    }
}

impl fmt::Debug for Parts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Parts").field("count", &self.count).finish_non_exhaustive()
    }
}

impl Handler {
    /// Adds or replaces a route whose answer can be long. Like `/prom` it is [streamed](Self::stream), and calls
    /// `answer` once for all the waiting requests that have the same address and `Accept`.
    ///
    /// ```
    /// use metrics2::http::{Handler, Parts, Request, respond};
    ///
    /// let handler = Handler::new(&metrics2::MetricsSystem::new("NameNode")).route_parts("/blocks", |_| {
    ///     let blocks = [7, 9];
    ///     let parts = Parts::new(blocks.len(), move |index, text| text.extend(format!("{}\n", blocks[index]).bytes()));
    ///     respond(200, "text/plain", []).map(|_| parts)
    /// });
    /// assert_eq!(handler.handle(&Request::get("/blocks").body(())?).body(), b"7\n9\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn route_parts(
        self,
        path: &str,
        answer: impl Fn(&Request<()>) -> Response<Parts> + Send + Sync + 'static,
    ) -> Self {
        // Apart, so that a query never waits for the readers of the whole document.
        let (system, whole, queries) = (
            self.system.clone(),
            SharedAnswers::new(SharingLimits::USUAL),
            SharedAnswers::new(SharingLimits::USUAL),
        );
        let route = move |request: &Request<()>| {
            let answers = if request.uri().query().is_some() { &queries } else { &whole };
            let accepted: Vec<_> = request.headers().get_all(header::ACCEPT).iter().collect();
            let reader =
                answers.share(&format!("{} {accepted:?}", request.uri()), || answer(request).into_parts());
            let (head, mut next) = (reader.read().map(|made| made.0.clone()), 0);
            let pieces = move || Some(reader.read()?.1.piece(&mut next));
            match head.zip(Body::begin(Box::new(pieces), &system)) {
                Some((head, body)) => Response::from_parts(head, body),
                None => respond(500, PLAIN_TEXT, "The answer could not be made.\n").map(Body::from),
            }
        };
        self.with(path, Route::Streamed(Arc::new(route)))
    }
}

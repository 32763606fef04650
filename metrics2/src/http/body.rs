//! The body of an answer, made as it is read.

use std::fmt;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::encode::document::Piece;
use crate::system::MetricsSystem;

/// A shorter body is not worth compressing.
const MIN_GZIP_BYTES: usize = 256;

/// Gives the next piece, or `None` if the document has gone.
pub(super) type Pieces = Box<dyn FnMut() -> Option<Piece> + Send + Sync>;

/// The body of an answer from [`Handler::stream`](super::Handler::stream), as pieces of bytes.
///
/// Each piece is made when it is asked for, in about a millisecond at most and without blocking, so async code may
/// take them directly. After an error the answer is incomplete: break the connection, so that the client knows.
pub struct Body {
    /// What has been made and not yet taken.
    ready: Vec<u8>,
    /// `None` if there is no more.
    rest: Option<Rest>,
}

struct Rest {
    pieces: Pieces,
    gzip: Option<GzEncoder<Vec<u8>>>,
    unfinished: Unfinished,
}

/// Counts an answer that is dropped before its end, whatever the cause.
struct Unfinished(Option<MetricsSystem>);

impl Body {
    /// Makes the first piece, so that a short document is whole from the start. `None` if that fails.
    pub(super) fn begin(mut pieces: Pieces, system: &MetricsSystem) -> Option<Self> {
        let Piece { bytes, is_last } = next_piece(&mut pieces).ok()?;
        let rest =
            (!is_last).then(|| Rest { pieces, gzip: None, unfinished: Unfinished(Some(system.clone())) });
        Some(Self { ready: bytes, rest })
    }

    /// The number of bytes left, if that is known: for a short answer it is.
    pub fn content_length(&self) -> Option<usize> {
        self.rest.is_none().then_some(self.ready.len())
    }

    /// Compresses it from the start, unless it is too short. Returns whether it did.
    pub(super) fn compress(&mut self) -> bool {
        if self.content_length().is_some_and(|length| length < MIN_GZIP_BYTES) {
            return false;
        }
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        self.ready = pack(&mut gzip, &self.ready, self.rest.is_none());
        if let Some(rest) = &mut self.rest {
            rest.gzip = Some(gzip);
        }
        true
    }

    /// For `HEAD`, whose answer is complete without its body.
    pub(super) fn excuse(&mut self) {
        if let Some(rest) = &mut self.rest {
            rest.unfinished.0 = None;
        }
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Self { ready: bytes, rest: None }
    }
}

impl Iterator for Body {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            // On an error it is not put back. The compressor's trailer goes with it, and is never sent.
            let mut rest = self.rest.take()?;
            let Piece { bytes, is_last } = match next_piece(&mut rest.pieces) {
                Ok(piece) => piece,
                Err(error) => return Some(Err(error)),
            };
            self.ready = match &mut rest.gzip {
                Some(gzip) => pack(gzip, &bytes, is_last),
                None => bytes,
            };
            if is_last {
                rest.unfinished.0 = None;
            } else {
                self.rest = Some(rest);
            }
        }
        Some(Ok(std::mem::take(&mut self.ready)))
    }
}

fn next_piece(pieces: &mut Pieces) -> io::Result<Piece> {
    match catch_unwind(AssertUnwindSafe(pieces)) {
        Ok(piece) => {
            piece.ok_or_else(|| io::Error::other("the answer was cut off, to make room for other readers"))
        }
        Err(_) => {
            log::error!("an answer was cut off, because a source panicked");
            Err(io::Error::other("a source panicked"))
        }
    }
}

/// What `bytes` have made ready, which may be nothing yet.
fn pack(gzip: &mut GzEncoder<Vec<u8>>, bytes: &[u8], is_last: bool) -> Vec<u8> {
    let packed = gzip.write_all(bytes).and_then(|()| if is_last { gzip.try_finish() } else { Ok(()) });
    packed.expect("memory takes any bytes");
    std::mem::take(gzip.get_mut())
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(system) = &self.0 {
            system.count_answer_cut_short();
        }
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Body").field("content_length", &self.content_length()).finish_non_exhaustive()
    }
}

//! Long documents, written a piece at a time.

use std::io;

/// A piece ends with the line or bean that takes it past this size. With its last line it fits one segment of TCP's
/// offload, which costs the kernel a fifth less than twice the size does.
pub(crate) const PIECE_BYTES: usize = 60 << 10;

/// Room for a piece and the line that ends it, so that its buffer seldom grows.
pub(crate) const PIECE_CAPACITY: usize = PIECE_BYTES + (8 << 10);

/// A document that any number of readers can go through at once, each from a place of their own.
pub(crate) trait Document: Send + Sync + 'static {
    /// The default is the start.
    type Cursor: Default + Send;

    /// The piece at `cursor`, which moves on to the next.
    fn piece(&self, cursor: &mut Self::Cursor) -> Piece;

    fn write_to(&self, mut writer: impl io::Write) -> io::Result<()> {
        let mut cursor = Self::Cursor::default();
        loop {
            let Piece { bytes, is_last } = self.piece(&mut cursor);
            writer.write_all(&bytes)?;
            if is_last {
                return Ok(());
            }
        }
    }
}

pub(crate) struct Piece {
    pub(crate) bytes: Vec<u8>,
    pub(crate) is_last: bool,
}

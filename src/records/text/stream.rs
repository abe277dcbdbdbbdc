//! From a file's bytes to UTF-8 text: decompression and decoding.

use std::io::{self, BufReader, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::decoders::decoder;
use super::signatures::{
    SIGNATURE_LEN, compression_of, is_signature_unfinished, require_text, skippable_frame_len,
};
use crate::error::Result;
use crate::records::{Compression, Rules};

pub(crate) type Stream<'a> = Box<dyn Read + Send + 'a>;

/// The text of a whole file, whose name suggests the compression `named`. Text that claims to be
/// UTF-8 passes through unchanged, byte-order mark and all, so that its offsets are those of the
/// file.
pub(crate) fn text_of<'a>(
    source: Stream<'a>,
    named: Compression,
    rules: &Rules,
) -> Result<Stream<'a>> {
    let (encoding, has_encoding) = (rules.decoder()?, rules.encoding.is_some());
    let source = decompress(source, named)?;
    // A file is refused before any of it is taken for a record. A pipe may give less at first.
    let (start, source) = peek(source, Vec::new(), |_| false)?;
    require_text(&start, has_encoding)?;
    let seen = if start.len() == SIGNATURE_LEN { start.clone() } else { Vec::new() };
    let source = Cursor::new(start).chain(source);
    Ok(Box::new(
        DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(encoding.is_none())
            .bom_override(true)
            .build(Start { source, seen, has_encoding, pause: false }),
    ))
}

/// Whether [`text_of`] would pass on the bytes of a file that begins with `start` as they are,
/// unless they need decoding.
pub(crate) fn is_plain(start: &[u8], named: Compression, rules: &Rules) -> bool {
    compression_of(start, named) == Compression::None
        && require_text(start, rules.encoding.is_some()).is_ok()
}

fn decompress(source: Stream<'_>, named: Compression) -> io::Result<Stream<'_>> {
    let (mut start, mut source) = peek(source, Vec::new(), is_signature_unfinished)?;
    let mut how = compression_of(&start, named);
    // Both zstd and lz4 have skippable frames, so the first other frame tells which this is.
    while let Some(len) = skippable_frame_len(&start) {
        let peeked = start.drain(..len.min(start.len() as u64) as usize).len() as u64;
        if io::copy(&mut source.by_ref().take(len - peeked), &mut io::sink())? < len - peeked {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "incomplete frame"));
        }
        (start, source) = peek(source, start, is_signature_unfinished)?;
        how = match compression_of(&start, Compression::None) {
            Compression::Lz4 => Compression::Lz4,
            _ => Compression::Zstd,
        };
    }
    let is_plain = how == Compression::None || start.is_empty();
    let source = Cursor::new(start).chain(source);
    match is_plain {
        true => Ok(Box::new(source)),
        false => decoder(how, BufReader::with_capacity(64 << 10, source)),
    }
}

/// Reads into `start` until it is not empty and `needs_more` returns `false`, so that a live pipe
/// is not waited for without need. Returns those bytes, and the rest of the source.
fn peek(
    mut source: Stream<'_>,
    mut start: Vec<u8>,
    needs_more: fn(&[u8]) -> bool,
) -> io::Result<(Vec<u8>, Stream<'_>)> {
    let mut buffer = [0; SIGNATURE_LEN];
    while start.is_empty() || needs_more(&start) {
        match source.read(&mut buffer[start.len()..]) {
            // A terminal reports its end only once, so it must not be read again.
            Ok(0) => return Ok((start, Box::new(io::empty()))),
            Ok(len) => start.extend(&buffer[start.len()..][..len]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok((start, source))
}

/// Adds the bytes taken from `source` to `count`.
pub(crate) struct CountedBytes<R> {
    pub(crate) source: R,
    pub(crate) count: Arc<AtomicU64>,
}

impl<R: Read> Read for CountedBytes<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.source.read(buffer)?;
        self.count.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

/// Refuses what is not text, as its first bytes go by.
///
/// The decoder waits for three bytes or an empty read before it rules out a byte-order mark,
/// which would hold back a shorter first line on a live pipe. This also gives it the empty read.
struct Start<R> {
    source: R,
    seen: Vec<u8>,
    has_encoding: bool,
    pause: bool,
}

impl<R: Read> Read for Start<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.pause) {
            return Ok(0);
        }
        let len = self.source.read(buffer)?;
        if self.seen.len() < SIGNATURE_LEN {
            self.seen.extend(buffer[..len].iter().take(SIGNATURE_LEN - self.seen.len()));
            self.pause = len == self.seen.len() && matches!(self.seen[..], [..0xef] | [..0xef, _]);
            require_text(&self.seen, self.has_encoding)?;
        }
        Ok(len)
    }
}

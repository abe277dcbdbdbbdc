//! From a file's bytes to UTF-8 text: decompression and decoding.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::GzDecoder;

use super::binary::{SIGNATURE_LEN, require_text};
use super::format::Compression;

/// The most memory that an xz stream may ask for; `xz -9` asks for 65 MiB.
const MAX_XZ_KIB: u32 = 129 << 10;

pub(super) type Stream<'a> = Box<dyn Read + Send + 'a>;

/// The text of a whole file. Text that claims to be UTF-8 passes through unchanged, byte-order
/// mark and all, so that its offsets are those of the file.
pub(super) fn text_of<'a>(
    source: Stream<'a>,
    compression: Compression,
    encoding: Option<&'static Encoding>,
) -> io::Result<Stream<'a>> {
    let source = decompress(source, compression)?;
    Ok(Box::new(
        DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(encoding.is_none())
            .bom_override(true)
            .build(Start { source, seen: Vec::new(), pause: false }),
    ))
}

fn decompress(source: Stream<'_>, how: Compression) -> io::Result<Stream<'_>> {
    if how == Compression::None {
        return Ok(source);
    }
    let mut source = BufReader::with_capacity(64 << 10, source);
    if source.fill_buf()?.is_empty() {
        return Ok(Box::new(io::empty()));
    }
    Ok(match how {
        Compression::None => Box::new(source),
        Compression::Gzip => Box::new(GzipMembers(Some(GzDecoder::new(source)))),
        Compression::Zstd => Box::new(zstd::Decoder::with_buffer(source)?),
        Compression::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(source, true, MAX_XZ_KIB)),
        Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
        Compression::Lz4 => Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(source))),
    })
}

/// Every member, past the zeros with which tapes and block devices pad one.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            if let len @ 1.. = member.read(buffer)? {
                return Ok(len);
            }
            let rest = member.get_mut();
            while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                rest.consume(zeros);
            }
            let more = !rest.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| more).map(|done| GzDecoder::new(done.into_inner()));
        }
        Ok(0)
    }
}

/// Every frame. The decoder reports the end of each as the end of the data.
struct Lz4Frames<R: Read>(lz4_flex::frame::FrameDecoder<R>);

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.0.read(buffer)?;
            if len > 0 || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(len);
            }
        }
    }
}

/// Adds the bytes taken from `source` to `count`.
pub(super) struct CountedBytes<R> {
    pub(super) source: R,
    pub(super) count: Arc<AtomicU64>,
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
            require_text(&self.seen).map_err(io::Error::other)?;
        }
        Ok(len)
    }
}

//! From a file's bytes to UTF-8 text: decompression and decoding.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, bail};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

pub(super) type Stream<'a> = Box<dyn Read + Send + 'a>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    pub(super) fn of_path(path: &Path) -> Self {
        match path.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("gz") => Self::Gzip,
            Some(extension) if extension.eq_ignore_ascii_case("zst") => Self::Zstd,
            _ => Self::None,
        }
    }
}

/// The text of `source`, less any byte-order mark. Text that claims to be UTF-8 passes through
/// unchanged. The bytes taken from `source` are added to `count`.
pub(super) fn open<'a>(
    source: impl Read + Send + 'a,
    compression: Compression,
    encoding: Option<&'static Encoding>,
    count: Arc<AtomicU64>,
) -> io::Result<Stream<'a>> {
    let bytes = decompress(Counted { source, count }, compression)?;
    Ok(Box::new(
        DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(encoding.is_none())
            .bom_override(true)
            .strip_bom(true)
            .build(ShortStart { source: bytes, started: false, pause: false }),
    ))
}

fn decompress<'a>(source: impl Read + Send + 'a, how: Compression) -> io::Result<Stream<'a>> {
    if how == Compression::None {
        return Ok(Box::new(source));
    }
    let mut source = BufReader::with_capacity(64 << 10, source);
    Ok(if source.fill_buf()?.is_empty() {
        Box::new(io::empty())
    } else if how == Compression::Gzip {
        Box::new(flate2::bufread::MultiGzDecoder::new(source))
    } else {
        Box::new(zstd::Decoder::with_buffer(source)?)
    })
}

/// Compressed bytes would pass for lines, and every real key would then be missed.
pub(super) fn refuse_compressed(start: &[u8]) -> Result<()> {
    let (format, remedy) = match start {
        [0x1f, 0x8b, 8, ..] => ("gzip", "end its name in .gz, or decompress it"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ("zstd", "end its name in .zst, or decompress it"),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => ("xz", "decompress it"),
        [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..] if rest.starts_with(b"1AY&SY") => {
            ("bzip2", "decompress it")
        }
        [b'P', b'K', 3, 4, ..] => ("zip", "extract it, or save a spreadsheet as CSV"),
        _ => return Ok(()),
    };
    bail!("it is not text but compressed with {format}; {remedy}")
}

struct Counted<R> {
    source: R,
    count: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.source.read(buffer)?;
        self.count.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

/// The decoder waits for three bytes or an empty read before it rules out a byte-order mark,
/// which would hold back a shorter first line on a live pipe. This gives it the empty read.
struct ShortStart<R> {
    source: R,
    started: bool,
    pause: bool,
}

impl<R: Read> Read for ShortStart<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.pause) {
            return Ok(0);
        }
        let len = self.source.read(buffer)?;
        if !std::mem::replace(&mut self.started, true) {
            self.pause = matches!(buffer[..len], [first] | [first, _] if first < 0xef);
        }
        Ok(len)
    }
}

//! A reader for each compression. The libraries decode; this joins their streams and frames as
//! each format's own tool does.

use std::io::{self, BufRead, Cursor, Read};

use super::signatures::{LZ4_LEGACY_MAGIC, LZ4_MAGIC, skippable_frame_len};
use crate::records::format::Compression;

/// The most memory that an xz or lzma stream may ask for; `xz -9` asks for 65 MiB.
const MAX_XZ_KIB: u32 = 129 << 10;

/// The longest block of a legacy lz4 frame, before compression.
const LZ4_LEGACY_BLOCK_LEN: usize = 8 << 20;

/// The longest chunk of Hadoop's block format. Hadoop writes 256 KiB unless it is told otherwise,
/// but Arrow wrote a whole Parquet page as one chunk.
const MAX_CHUNK_LEN: usize = 1 << 30;

/// The most that one byte of lz4 or Snappy can stand for.
const MAX_RATIO: usize = 255;

pub(crate) fn decoder<'a, R: BufRead + Send + 'a>(
    how: Compression,
    source: R,
) -> io::Result<Box<dyn Read + Send + 'a>> {
    use bzip2::bufread::BzDecoder;
    use flate2::bufread::{GzDecoder, ZlibDecoder};
    Ok(match how {
        Compression::None => Box::new(source),
        Compression::Gzip => Members::boxed(source, GzDecoder::new, GzDecoder::into_inner),
        Compression::Zlib => Members::boxed(source, ZlibDecoder::new, ZlibDecoder::into_inner),
        Compression::Bzip2 => Members::boxed(source, BzDecoder::new, BzDecoder::into_inner),
        Compression::Zstd => Box::new(zstd::Decoder::with_buffer(source)?),
        Compression::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(source, true, MAX_XZ_KIB)),
        Compression::Lzma => {
            Box::new(lzma_rust2::LzmaReader::new_mem_limit(source, MAX_XZ_KIB, None)?)
        }
        Compression::Brotli => Box::new(brotli_decompressor::Decompressor::new(source, 64 << 10)),
        Compression::Snappy => Box::new(snap::read::FrameDecoder::new(source)),
        Compression::Lz4 => {
            let frame = lz4_flex::frame::FrameDecoder::new(Lz4Source { magic: &[], source });
            Box::new(Lz4Frames {
                frame,
                is_in_frame: false,
                is_legacy: false,
                block: Cursor::default(),
            })
        }
        Compression::HadoopLz4 => Box::new(HadoopBlocks::new(source, lz4_block)),
        Compression::HadoopSnappy => Box::new(HadoopBlocks::new(source, snappy_block)),
    })
}

/// Decompresses one block into room that is large enough, and returns the length that it filled.
type BlockDecoder = fn(&[u8], &mut [u8]) -> io::Result<usize>;

pub(crate) fn lz4_block(block: &[u8], room: &mut [u8]) -> io::Result<usize> {
    lz4_flex::block::decompress_into(block, room).map_err(io::Error::other)
}

pub(crate) fn snappy_block(block: &[u8], room: &mut [u8]) -> io::Result<usize> {
    Ok(snap::raw::Decoder::new().decompress(block, room)?)
}

fn invalid(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

fn four_bytes(source: &mut impl Read) -> io::Result<[u8; 4]> {
    let mut bytes = [0; 4];
    source.read_exact(&mut bytes).map(|()| bytes)
}

/// Reads a block that is `stored_len` long, and decompresses it to at most `most` bytes.
fn read_block(
    source: &mut impl Read,
    stored_len: u32,
    most: usize,
    decode: BlockDecoder,
) -> io::Result<Cursor<Vec<u8>>> {
    let (mut stored, stored_len) = (Vec::new(), stored_len as usize);
    if stored_len > MAX_CHUNK_LEN {
        return Err(invalid("a compressed block is too long; the file is damaged"));
    } else if source.take(stored_len as u64).read_to_end(&mut stored)? < stored_len {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut block = vec![0; most.min(MAX_CHUNK_LEN).min(stored_len.saturating_mul(MAX_RATIO))];
    let len = decode(&stored, &mut block)?;
    block.truncate(len);
    Ok(Cursor::new(block))
}

/// Every member of a file, past the zeros with which tapes and block devices pad one.
struct Members<R, D> {
    member: Option<D>,
    open: fn(R) -> D,
    close: fn(D) -> R,
}

impl<'a, R: BufRead + 'a, D: Read + Send + 'a> Members<R, D> {
    fn boxed(source: R, open: fn(R) -> D, close: fn(D) -> R) -> Box<dyn Read + Send + 'a> {
        Box::new(Self { member: Some(open(source)), open, close })
    }
}

impl<R: BufRead, D: Read> Read for Members<R, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            let len = member.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            let Some(mut rest) = self.member.take().map(self.close) else { break };
            while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                rest.consume(zeros);
            }
            self.member = (!rest.fill_buf()?.is_empty()).then(|| (self.open)(rest));
        }
        Ok(0)
    }
}

/// Every frame of lz4. The library's decoder stops after each frame, fails on a skippable one, and
/// takes the magic number after a legacy frame for a block's length.
struct Lz4Frames<R: Read> {
    frame: lz4_flex::frame::FrameDecoder<Lz4Source<R>>,
    is_in_frame: bool,
    is_legacy: bool,
    /// What is left of a legacy frame's block.
    block: Cursor<Vec<u8>>,
}

/// Gives the library's decoder the magic number that has been taken from `source`, and then the rest.
struct Lz4Source<R> {
    magic: &'static [u8],
    source: R,
}

impl<R: Read> Read for Lz4Source<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.magic.is_empty() { self.source.read(buffer) } else { self.magic.read(buffer) }
    }
}

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = if self.is_in_frame {
                self.frame.read(buffer)?
            } else {
                self.block.read(buffer)?
            };
            let Lz4Source { magic, source } = self.frame.get_mut();
            if len > 0 || buffer.is_empty() || source.fill_buf()?.is_empty() {
                return Ok(len);
            }
            let word = four_bytes(source)?;
            self.is_in_frame = word == LZ4_MAGIC;
            if self.is_in_frame {
                (*magic, self.is_legacy) = (&LZ4_MAGIC, false);
            } else if word == LZ4_LEGACY_MAGIC {
                self.is_legacy = true;
            } else if skippable_frame_len([word, [0; 4]].as_flattened()).is_some() {
                let len = u32::from_le_bytes(four_bytes(source)?).into();
                if io::copy(&mut source.take(len), &mut io::sink())? < len {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            } else if self.is_legacy {
                self.block =
                    read_block(source, u32::from_le_bytes(word), LZ4_LEGACY_BLOCK_LEN, lz4_block)?;
            } else {
                return Err(invalid("an lz4 frame is followed by data that is not lz4"));
            }
        }
    }
}

/// The format of Hadoop's `BlockCompressorStream`. A block is its decompressed length and then one
/// or more chunks, each after its stored length. The lengths are big-endian.
pub(crate) struct HadoopBlocks<R> {
    source: R,
    decode: BlockDecoder,
    /// How many bytes of the block are in chunks that are still to be read.
    left: usize,
    chunk: Cursor<Vec<u8>>,
}

impl<R> HadoopBlocks<R> {
    pub(crate) fn new(source: R, decode: BlockDecoder) -> Self {
        Self { source, decode, left: 0, chunk: Cursor::default() }
    }
}

impl<R: BufRead> Read for HadoopBlocks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.chunk.read(buffer)?;
            if len > 0 || buffer.is_empty() || self.left == 0 && self.source.fill_buf()?.is_empty()
            {
                return Ok(len);
            }
            let len = u32::from_be_bytes(four_bytes(&mut self.source)?);
            if self.left == 0 {
                self.left = len as usize;
            } else {
                self.chunk = read_block(&mut self.source, len, self.left, self.decode)?;
                self.left -= self.chunk.get_ref().len();
            }
        }
    }
}

//! Decompresses a page to the length that its header claims, and never further.

use std::cell::RefCell;
use std::io::{self, Read};

use bytes::Bytes;
use parquet::basic::CompressionCodec;

use super::damaged;
use crate::error::{Error, Result};
use crate::records::text::decoders::{HadoopBlocks, lz4_block, snappy_block};

/// A page up to this long is allocated at once. A longer page's buffer grows as data arrives.
const TRUSTED_LEN: usize = 8 << 20;

// The highest compression ratio of each codec.
const MAX_SNAPPY_RATIO: usize = 22;
const MAX_LZ4_RATIO: usize = 255;

thread_local! {
    static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

pub(super) fn decompress(codec: CompressionCodec, stored: Bytes, len: usize) -> Result<Bytes> {
    let input = &stored[..];
    let page = match codec {
        CompressionCodec::UNCOMPRESSED => return Ok(stored),
        CompressionCodec::LZO => return Err(Error::unsupported("LZO compression is not read")),
        // A page of nulls may have no values, and then no compressed bytes either.
        _ if len == 0 => Ok(Vec::new()),
        CompressionCodec::SNAPPY => in_place(input, len, MAX_SNAPPY_RATIO, snappy_block),
        CompressionCodec::LZ4_RAW => in_place(input, len, MAX_LZ4_RATIO, lz4_block),
        // Hadoop and two generations of Arrow each wrote a different format under this name.
        CompressionCodec::LZ4 => streamed(HadoopBlocks::new(input, lz4_block), len)
            .and_then(|page| {
                if page.len() == len { Ok(page) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
            })
            .or_else(|_| streamed(lz4_flex::frame::FrameDecoder::new(input), len))
            .or_else(|_| in_place(input, len, MAX_LZ4_RATIO, lz4_block)),
        CompressionCodec::ZSTD if len <= TRUSTED_LEN => ZSTD.with_borrow_mut(|zstd| {
            let mut page = Vec::with_capacity(len);
            zstd.decompress_to_buffer(input, &mut page).map(|_| page)
        }),
        CompressionCodec::ZSTD => {
            zstd::Decoder::with_buffer(input).and_then(|decoder| streamed(decoder, len))
        }
        CompressionCodec::GZIP => streamed(flate2::bufread::MultiGzDecoder::new(input), len),
        CompressionCodec::BROTLI => streamed(brotli_decompressor::Decompressor::new(input, 0), len),
    };
    match page {
        Ok(page) if page.len() == len => Ok(page.into()),
        Ok(_) => Err(damaged("a page is not as long as its header says")),
        Err(cause) => Err(damaged(format_args!("a page does not decompress: {cause}"))),
    }
}

fn streamed(decoder: impl Read, len: usize) -> io::Result<Vec<u8>> {
    let mut page = Vec::with_capacity(len.min(TRUSTED_LEN));
    decoder.take(len as u64 + 1).read_to_end(&mut page).map(|_| page)
}

fn in_place(
    input: &[u8],
    len: usize,
    max_ratio: usize,
    decode: fn(&[u8], &mut [u8]) -> io::Result<usize>,
) -> io::Result<Vec<u8>> {
    let mut page = vec![0; len.min(input.len().saturating_mul(max_ratio))];
    let len = decode(input, &mut page)?;
    page.truncate(len);
    Ok(page)
}

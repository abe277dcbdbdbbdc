//! Tells data that is not text by its first bytes. It would pass for lines, and every real key
//! would then be missed.

use std::io;

use encoding_rs::Encoding;
use infer::MatcherType;

use crate::records::{Compression, Problem, ProblemKind};

/// Enough for every signature that counts here.
pub(crate) const SIGNATURE_LEN: usize = 1024;

pub(crate) const LZ4_MAGIC: [u8; 4] = *b"\x04\x22\x4d\x18";
pub(crate) const LZ4_LEGACY_MAGIC: [u8; 4] = *b"\x02\x21\x4c\x18";

/// Every file of a Lucene index, including its filters, starts with these bytes.
const LUCENE_MAGIC: &[u8] = b"\x3f\xd7\x6c\x17";

/// No magic number holds a line break, so waiting for the rest of one never delays a line.
const MAGICS: [(&[u8], Compression); 8] = [
    (b"\x1f\x8b", Compression::Gzip),
    (b"\x28\xb5\x2f\xfd", Compression::Zstd),
    (b"\xfd7zXZ\0", Compression::Xz),
    (&LZ4_MAGIC, Compression::Lz4),
    (&LZ4_LEGACY_MAGIC, Compression::Lz4),
    (b"\x5d\0\0", Compression::Lzma),
    (b"\x78\x9c", Compression::Zlib),
    (b"\xff\x06\0\0sNaPpY", Compression::Snappy),
];

/// The length of a bzip2 header and of the first block's magic number. `BZh` alone may be text.
const BZIP2_MAGIC_LEN: usize = 10;

/// The length of a skippable frame's magic number and size.
const SKIPPABLE_HEADER_LEN: usize = 8;

/// The whole length of the skippable frame of zstd or lz4 that `start` begins.
pub(crate) fn skippable_frame_len(start: &[u8]) -> Option<u64> {
    let [0x50..=0x5f, 0x2a, 0x4d, 0x18, size @ ..] =
        *start.first_chunk::<SKIPPABLE_HEADER_LEN>()?
    else {
        return None;
    };
    Some(SKIPPABLE_HEADER_LEN as u64 + u64::from(u32::from_le_bytes(size)))
}

/// Whether more bytes could make `start` the signature of a compression.
pub(crate) fn is_signature_unfinished(start: &[u8]) -> bool {
    let agrees = |bytes: &[u8], magic: &[u8]| bytes.iter().zip(magic).all(|(a, b)| a == b);
    let may_be_bzip2 = agrees(start, b"BZh") && !start.iter().any(|byte| b"\r\n".contains(byte));
    let may_be_skippable =
        matches!(start, [0x50..=0x5f, rest @ ..] if agrees(rest, b"\x2a\x4d\x18"));
    MAGICS.iter().any(|(magic, _)| start.len() < magic.len() && agrees(start, magic))
        || may_be_bzip2 && start.len() < BZIP2_MAGIC_LEN
        || may_be_skippable && start.len() < SKIPPABLE_HEADER_LEN
}

/// The compression of the data that `start` begins. The one that is `named` by the file's extension
/// counts only for data that is not text and has no signature: Brotli and Hadoop's blocks have
/// none, and the decoder reports a file whose signature is damaged.
pub(crate) fn compression_of(start: &[u8], named: Compression) -> Compression {
    if let Some(&(_, compression)) = MAGICS.iter().find(|(magic, _)| start.starts_with(magic)) {
        return compression;
    }
    match start {
        [b'B', b'Z', b'h', _, block @ ..]
            if block.starts_with(b"1AY&SY") || block.starts_with(b"\x17rE8P\x90") =>
        {
            Compression::Bzip2
        }
        _ if skippable_frame_len(start).is_some() => Compression::Zstd,
        // Text can start with these headers of zlib too.
        [0x78, 0x01 | 0x5e | 0xda, ..] if !is_utf8(start) && inflates(start) => Compression::Zlib,
        _ if named == Compression::None || Encoding::for_bom(start).is_some() => Compression::None,
        // The file was cut short inside its signature.
        [_, _, ..] if is_signature_unfinished(start) => named,
        _ if !has_control_bytes(start) && (named != Compression::Brotli || is_utf8(start)) => {
            Compression::None
        }
        _ if is_parquet_start(start) => Compression::None,
        _ if named == Compression::Lz4 => Compression::HadoopLz4,
        _ if named == Compression::Snappy => Compression::HadoopSnappy,
        _ => named,
    }
}

fn inflates(start: &[u8]) -> bool {
    let mut inflater = flate2::Decompress::new(true);
    inflater.decompress(start, &mut [0; 4096], flate2::FlushDecompress::None).is_ok()
}

/// Whether `start` is UTF-8, which may be cut inside a character.
fn is_utf8(start: &[u8]) -> bool {
    str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none())
}

/// Whether `start` has control characters other than white space, bells and terminal escapes.
fn has_control_bytes(start: &[u8]) -> bool {
    start.iter().fold(false, |has, byte| has | matches!(byte, 0..=6 | 0x0e..=0x1a | 0x1c..=0x1f))
}

/// A Thrift field follows the magic number, which tells it from a line such as `PAR1-host`.
pub(crate) fn is_parquet_start(start: &[u8]) -> bool {
    matches!(
        start.strip_prefix(b"PAR"),
        Some([b'1', 0x15 | 0x16 | 0x19, ..] | [b'E', 0x15 | 0x1c, ..] | [b'E', _, _, _, 0, ..])
    )
}

/// Fails if `start` begins something other than text. Any compression has been removed from it.
/// `has_encoding` says that the user has named the encoding.
pub(crate) fn require_text(start: &[u8], has_encoding: bool) -> io::Result<()> {
    let opaque = |what: &str| Err(Problem::refusal(ProblemKind::Opaque, format!("it is {what}")));
    let not_data = |what: &str| {
        Err(Problem::refusal(ProblemKind::NotData, format!("it is not text but {what}")))
    };
    if is_parquet_start(start) {
        let message = "it is Parquet, which is read only by field, and from a file as it is";
        return Err(Problem::refusal(ProblemKind::NeedsField, message));
    } else if matches!(start, [0x89, b'F', b'Z', _, b'\r', b'\n', 0x1a, ..])
        || start.starts_with(LUCENE_MAGIC)
    {
        return not_data("a filter, whose keys cannot be listed");
    } else if compression_of(start, Compression::None) != Compression::None {
        return opaque("compressed twice; decompress it once");
    } else if is_utf32(start) {
        return opaque("UTF-32; convert it to UTF-8");
    } else if let Some(format) = data_format(start) {
        return opaque(&format!("not text but {format}; export it as Parquet, CSV or JSON Lines"));
    } else if Encoding::for_bom(start).is_some() {
        return Ok(());
    } else if let Some(encoding) = unmarked_utf16(start) {
        let message =
            format!("it is UTF-16 with no byte-order mark; name its encoding, {encoding}");
        let refusal = Problem::refusal(ProblemKind::NeedsEncoding, message);
        return if has_encoding { Ok(()) } else { Err(refusal) };
    } else if start.starts_with(b"%PDF-1.") || start.starts_with(b"%PDF-2.") {
        return not_data("a PDF document");
    }
    // Many signatures are a few letters, such as `BM`, `MZ` and `ID3`, which a line can start with.
    // The files that they stand for have control bytes close behind.
    let head = &start[..start.len().min(64)];
    let is_binary = head.contains(&0) || has_control_bytes(head) && !is_utf8(head);
    let is_archive =
        start.starts_with(b"PK\x03\x04") || start.contains(&0) && infer::archive::is_tar(start);
    let Some(kind) =
        (is_binary || is_archive || !is_utf8(head) && !has_encoding && head[0] >= 0x80)
            .then(|| infer::get(start))
            .flatten()
    else {
        return Ok(());
    };
    let name = kind.extension();
    match (kind.matcher_type(), name) {
        // These signatures are too weak: two bytes, or text.
        (MatcherType::Text, _) | (_, "pem" | "rtf" | "ps" | "bz2") => Ok(()),
        (_, "aac" | "mp3" | "der" | "obj") if !is_binary => Ok(()),
        (_, "sqlite") => opaque("not text but an SQLite database; export its tables as CSV"),
        (MatcherType::Book, _) | (_, "pdf" | "docx" | "pptx" | "odt" | "odp") => {
            not_data(&format!("a document ({name})"))
        }
        (MatcherType::Doc, _) | (_, "msi") => {
            opaque("not text but an office document; save it as CSV or text")
        }
        (_, "zip") => {
            opaque("not text but compressed with zip; extract it, or save a spreadsheet as CSV")
        }
        (MatcherType::Image, _) => not_data(&format!("an image ({name})")),
        (MatcherType::Audio, _) => not_data(&format!("audio ({name})")),
        (MatcherType::Video, _) | (_, "swf") => not_data(&format!("a video ({name})")),
        (MatcherType::Font, _) | (_, "eot") => not_data(&format!("a font ({name})")),
        (_, "der") => not_data("a certificate or key (der)"),
        (MatcherType::App, _) if name != "qcow2" => not_data(&format!("a program ({name})")),
        _ => opaque(&format!("not text but an archive ({name}); extract it")),
    }
}

/// The name of a format of records or of compression that `infer` does not know.
fn data_format(start: &[u8]) -> Option<&'static str> {
    Some(match start {
        // A stream, a stripe's footer or the file's footer follows, and none starts as text does.
        [b'O', b'R', b'C', rest @ ..] if has_control_bytes(&rest[..rest.len().min(8)]) => "ORC",
        [b'O', b'b', b'j', 1, ..] if memchr::memmem::find(start, b"avro.").is_some() => "Avro",
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0, ..] | [b'F', b'E', b'A', b'1', 0, ..] => {
            "Arrow (Feather)"
        }
        [0xff, 0xff, 0xff, 0xff, _, _, _, 0, _, 0, 0, 0, ..] => "an Arrow stream",
        [b'S', b'E', b'Q', 4..=6, ..] => "a Hadoop SequenceFile",
        [b'R', b'C', b'F', 1, ..] => "a Hive RCFile",
        [0x89, b'H', b'D', b'F', ..] => "HDF5",
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => "a NumPy array",
        [0x80, 4 | 5, 0x95, ..] => "a Python pickle",
        [_, _, _, _, _, _, _, _, b'D', b'U', b'C', b'K', _, _, 0, 0, ..] => "a DuckDB database",
        [b'P', b'G', b'D', b'M', b'P', 1, ..] => "a PostgreSQL dump",
        [b'L', b'P', b'K', b'S', b'H', b'H', b'R', b'H', ..] => "a systemd journal",
        [0x89, b'L', b'Z', b'O', 0, ..] => "compressed with lzop",
        [0x82, b'S', b'N', b'A', b'P', b'P', b'Y', 0, ..] => "a snappy-java stream",
        [b'L', b'Z', b'4', b'B', b'l', b'o', b'c', b'k', 0x10..=0x2f, _, _, _, 0, ..] => {
            "an lz4-java stream"
        }
        _ => return None,
    })
}

fn is_utf32(start: &[u8]) -> bool {
    let two_characters = matches!(start, [1..=0xff, _, 0, 0, 1..=0xff, _, 0, 0, ..])
        || matches!(start, [0, 0, _, 1..=0xff, 0, 0, _, 1..=0xff, ..]);
    two_characters || start.starts_with(b"\xff\xfe\0\0") || start.starts_with(b"\0\0\xfe\xff")
}

/// The encoding of text that starts with characters of Latin-1 in UTF-16. Four are proof enough, as
/// is a shorter line.
fn unmarked_utf16(start: &[u8]) -> Option<&'static str> {
    let shows = |unit_of: fn([u8; 2]) -> u16| {
        let units = start.as_chunks().0.iter().map(|&pair| unit_of(pair));
        let latin = units.take_while(|unit| matches!(unit, 9 | 10 | 13 | 0x20..=0xff));
        latin.enumerate().any(|(at, unit)| at == 3 || at > 0 && unit == 10)
    };
    if shows(u16::from_le_bytes) {
        Some("utf-16le")
    } else {
        shows(u16::from_be_bytes).then_some("utf-16be")
    }
}

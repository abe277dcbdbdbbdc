//! Tells data that is not text by its first bytes. It would pass for lines, and every real key
//! would then be missed.

use std::fs::File;
use std::io::{self, Read};
use std::sync::LazyLock;

use infer::Infer;

use super::format::Compression;
use super::problem::{Fatal, Trouble};
use crate::error::Error;
use crate::lucene::FileKind;

/// Enough for every signature that counts here.
pub(super) const SIGNATURE_LEN: usize = 32;

static TYPES: LazyLock<Infer> = LazyLock::new(|| {
    let mut types = Infer::new();
    // A Thrift field follows the magic number, which tells it from a line such as `PAR1-host`.
    types.add("", "parquet", |start| {
        matches!(
            start.strip_prefix(b"PAR"),
            Some([b'1', 0x15 | 0x16 | 0x19, ..] | [b'E', 0x15 | 0x1c, ..] | [b'E', _, _, _, 0, ..])
        )
    });
    // Either zstd or lz4; what follows the frame may be any distance away.
    types.add("", "zst", |start| matches!(start, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]));
    types.add("", "lz4", |start| start.starts_with(b"\x02\x21\x4c\x18"));
    types.add("", "utf-32", |start| {
        let two_characters = matches!(start, [1..=0xff, _, 0, 0, 1..=0xff, _, 0, 0, ..])
            || matches!(start, [0, 0, _, 1..=0xff, 0, 0, _, 1..=0xff, ..]);
        two_characters || start.starts_with(b"\xff\xfe\0\0") || start.starts_with(b"\0\0\xfe\xff")
    });
    types.add("", "filter", |start| {
        matches!(start, [0x89, b'F', b'Z', _, b'\r', b'\n', 0x1a, ..])
            || matches!(FileKind::sniff(start), Some(FileKind::Blm | FileKind::CompoundData))
    });
    types
});

/// The usual extension of the type that `start` shows.
fn type_of(start: &[u8]) -> Option<&'static str> {
    let extension = TYPES.get(start)?.extension();
    // Three letters alone are no signature.
    let is_text =
        extension == "bz2" && !matches!(start.get(4..10), Some(b"1AY&SY" | b"\x17rE8P\x90"));
    (!is_text).then_some(extension)
}

pub(super) fn is_parquet(file: &File) -> io::Result<bool> {
    let mut start = Vec::new();
    file.take(SIGNATURE_LEN as u64).read_to_end(&mut start)?;
    Ok(type_of(&start) == Some("parquet"))
}

/// Fails if `start` begins something that holds keys in another form than text.
pub(super) fn require_text(start: &[u8]) -> Result<(), Fatal> {
    let extension = type_of(start).unwrap_or_default();
    let (format, remedy) = match extension {
        "parquet" => {
            let message = "it is Parquet, which is read only by field, and from a file as it is";
            return Err(Fatal::wrong_kind(Trouble::NeedsField, message));
        }
        "filter" => {
            let message = "it is not text but a filter, whose keys cannot be listed";
            return Err(Fatal::wrong_kind(Trouble::NotData, message));
        }
        "utf-32" => return Err(Error::unsupported("it is UTF-32; convert it to UTF-8").into()),
        "zip" | "xlsx" | "ods" => ("zip", "extract it, or save a spreadsheet as CSV".to_owned()),
        "7z" | "rar" | "Z" => (extension, "extract it".to_owned()),
        _ => match Compression::ALL.iter().find(|(_, end, _)| *end == extension) {
            Some((_, end, name)) => (*name, format!("end its name in .{end}, or decompress it")),
            None => return Ok(()),
        },
    };
    Err(Error::unsupported(format!("it is not text but compressed with {format}; {remedy}")).into())
}

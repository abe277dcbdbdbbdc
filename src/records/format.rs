//! What a file's name says about its format and its compression.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::error::Error;

/// How a file is cut into records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Each line is a record, and its own key.
    Lines,
    /// A table with a header row; its separator is `,` `;` tab or `|`.
    Csv,
    /// Like [`Format::Csv`], but a table of one column is taken to be tab-separated.
    Tsv,
    /// One JSON value a line.
    Jsonl,
    /// JSON values, on any number of lines. The elements of an array are records.
    Json,
    /// Apache Parquet, which needs the feature `parquet`.
    Parquet,
}

const NAMES: [(&str, Format); 7] = [
    ("lines", Format::Lines),
    ("csv", Format::Csv),
    ("tsv", Format::Tsv),
    ("jsonl", Format::Jsonl),
    ("ndjson", Format::Jsonl),
    ("json", Format::Json),
    ("parquet", Format::Parquet),
];

impl Format {
    /// The extensions of the formats that have fields, for messages.
    pub(crate) const EXTENSIONS: &str = ".csv, .tsv, .jsonl, .ndjson, .json or .parquet";

    /// The format that a file's extension names, in any letter case. A compression's extension and
    /// a log rotation's number or date may follow: `app.jsonl.2.gz`, `app.csv.gz-20260131`.
    pub fn of_path(path: &Path) -> Option<Self> {
        let extension = extensions(path).find(|&it| Compression::of_extension(it).is_none())?;
        str::from_utf8(extension).ok()?.parse().ok().filter(|&format| format != Self::Lines)
    }

    pub(crate) fn is_table(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv)
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let named = NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        named.map(|&(_, format)| format).ok_or_else(|| {
            let names = NAMES.map(|(name, _)| name).join(", ");
            Error::invalid(format!("unknown format {text}; the formats are {names}"))
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES.iter().find(|(_, format)| format == self).map_or("", |(name, _)| name))
    }
}

/// A file name's extensions, from the last, without the numbers and dates that rotation adds.
fn extensions(path: &Path) -> impl Iterator<Item = &[u8]> {
    let is_rotation = |text: &[u8]| text.iter().all(|byte| b"0123456789-_".contains(byte));
    let mut pieces = path.file_name().unwrap_or_default().as_encoded_bytes().split(|&b| b == b'.');
    pieces.next();
    pieces.rev().filter(move |piece| !is_rotation(piece)).map(move |piece| {
        let dash = piece.iter().position(|byte| b"-_".contains(byte));
        dash.filter(|&dash| is_rotation(&piece[dash..])).map_or(piece, |dash| &piece[..dash])
    })
}

/// An indexed part's digest includes the variant's name, so no variant may be renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Zstd,
    Xz,
    Bzip2,
    Lz4,
    Lzma,
    Zlib,
    Brotli,
    Snappy,
    HadoopLz4,
    HadoopSnappy,
}

impl Compression {
    /// The compression that a file's name suggests. This is only a hint: the file's first bytes
    /// decide how it is read.
    pub(crate) fn of_path(path: &Path) -> Self {
        extensions(path).next().and_then(Self::of_extension).unwrap_or(Self::None)
    }

    fn of_extension(extension: &[u8]) -> Option<Self> {
        Some(match &extension.to_ascii_lowercase()[..] {
            b"gz" | b"gzip" | b"bgz" => Self::Gzip,
            b"zst" | b"zstd" => Self::Zstd,
            b"xz" => Self::Xz,
            b"bz2" | b"bzip2" => Self::Bzip2,
            b"lz4" => Self::Lz4,
            b"lzma" => Self::Lzma,
            b"deflate" | b"zlib" | b"zz" => Self::Zlib,
            b"br" | b"brotli" => Self::Brotli,
            b"snappy" | b"sz" => Self::Snappy,
            _ => return None,
        })
    }
}

/// Whether a file is a marker without data, such as the `_SUCCESS` of Hadoop and Spark.
pub(crate) fn is_marker(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let looks_like_one = ["_SUCCESS", "_metadata", "_common_metadata", "_last_checkpoint"]
        .contains(&&*name)
        || ["_started_", "_committed_"].iter().any(|start| name.starts_with(start))
        || [".crc", "_$folder$"].iter().any(|end| name.ends_with(end));
    looks_like_one && Format::of_path(path).is_none()
}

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
    /// The same; a table of one column is taken to be tab-separated.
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

    /// The format that a file's extension names, in any letter case. It may be followed by that of
    /// a compression, and by a rotation's number or date: `app.jsonl.2.gz`, `app.csv-20260131`.
    pub fn of_path(path: &Path) -> Option<Self> {
        let mut name = path.file_name()?.as_encoded_bytes();
        if Compression::of_path(path) != Compression::None {
            name = path.file_stem()?.as_encoded_bytes();
        }
        let end = name.iter().rposition(|byte| !b"0123456789.-_".contains(byte))? + 1;
        if name.get(end).is_some_and(u8::is_ascii_digit) {
            return None;
        }
        let extension = &name[name[..end].iter().rposition(|&byte| byte == b'.')? + 1..end];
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Zstd,
    Xz,
    Bzip2,
    Lz4,
}

impl Compression {
    /// Each with its extension and its name.
    pub(super) const ALL: [(Self, &str, &str); 5] = [
        (Self::Gzip, "gz", "gzip"),
        (Self::Zstd, "zst", "zstd"),
        (Self::Xz, "xz", "xz"),
        (Self::Bzip2, "bz2", "bzip2"),
        (Self::Lz4, "lz4", "lz4"),
    ];

    pub(crate) fn of_path(path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default();
        let named = Self::ALL.iter().find(|(_, end, _)| extension.eq_ignore_ascii_case(end));
        named.map_or(Self::None, |&(compression, ..)| compression)
    }
}

/// Whether a file is one that Hadoop, Spark and their kin leave beside data, and holds none.
pub(crate) fn is_marker(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let looks_like_one = ["_SUCCESS", "_metadata", "_common_metadata", "_last_checkpoint"]
        .contains(&&*name)
        || ["_started_", "_committed_"].iter().any(|start| name.starts_with(start))
        || [".crc", "_$folder$"].iter().any(|end| name.ends_with(end));
    looks_like_one && Format::of_path(path).is_none()
}

//! The options that decide what a key is.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use xxhash_rust::xxh3::xxh3_64;

use super::text::Compression;

/// Raised by any change that takes other keys from the same file, so that filters made under the
/// old rules are no longer trusted.
const RULES_VERSION: u32 = 1;

const HEADING: &str = "What a key is";

/// How a file is cut into records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Each line is a key
    Lines,
    /// A table with a header row; its separator is , ; tab or |
    Csv,
    /// The same; a table of one column is taken to be tab-separated
    Tsv,
    /// One JSON value a line
    #[value(alias = "ndjson")]
    Jsonl,
}

impl Format {
    /// The format that a file's extension names, under any `.gz` or `.zst`.
    pub fn of_path(path: &Path) -> Option<Self> {
        let path = match Compression::of_path(path) {
            Compression::None => path,
            _ => Path::new(path.file_stem()?),
        };
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "csv" => Some(Self::Csv),
            "tsv" => Some(Self::Tsv),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            _ => None,
        }
    }
}

/// The flags of every command that reads keys.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct KeyArgs {
    /// Take keys from this column of a table, or this member of JSON Lines (a.b for a nested
    /// one), not from whole lines
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    pub field: Option<String>,

    /// The files' format, whatever their extension; with --field, stdin needs it
    #[arg(long, value_enum, ignore_case = true, help_heading = HEADING)]
    pub format: Option<Format>,

    /// The encoding of text without a byte-order mark, such as windows-1252 or utf-16le
    /// [default: utf-8]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    pub encoding: Option<String>,

    /// Keys are binary, written in hexadecimal
    #[arg(long, help_heading = HEADING)]
    pub hex: bool,
}

impl KeyArgs {
    /// Checks the flags against each other.
    pub fn rules(&self) -> Result<Rules> {
        match (&self.field, self.format) {
            (Some(field), _) if field.trim().is_empty() => bail!("--field needs a name"),
            (Some(_), Some(Format::Lines)) => {
                bail!("plain lines have no fields: drop --field, or give another --format")
            }
            (None, Some(Format::Csv | Format::Tsv | Format::Jsonl)) => {
                bail!("this --format needs --field, to name the column or member with the keys")
            }
            _ => {}
        }
        let encoding =
            self.encoding.as_deref().map_or(Ok(None), encoding_named).context("--encoding")?;
        Ok(Rules {
            field: self.field.clone(),
            format: self.format.filter(|&format| format != Format::Lines),
            encoding,
            hex: self.hex,
        })
    }
}

/// `None` is UTF-8, which needs no decoding.
fn encoding_named(name: &str) -> Result<Option<&'static Encoding>> {
    let encoding = Encoding::for_label_no_replacement(name.as_bytes()).with_context(|| {
        format!(
            "unknown encoding {name}; \
             known names include utf-8, utf-16le, windows-1252, latin1, shift_jis and gbk"
        )
    })?;
    Ok(Some(encoding).filter(|&encoding| encoding != UTF_8))
}

/// Checked [`KeyArgs`]. The default takes each line of UTF-8 as a key.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub(super) field: Option<String>,
    pub(super) format: Option<Format>,
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) hex: bool,
}

impl Rules {
    /// The value of `--field`.
    pub fn field(&self) -> Option<&str> {
        self.field.as_deref()
    }

    /// Identifies these options and the version of the rules: under equal schemas, a file has
    /// the same keys.
    pub fn schema(&self) -> u64 {
        let format = match self.format {
            None | Some(Format::Lines) => "",
            Some(Format::Csv) => "csv",
            Some(Format::Tsv) => "tsv",
            Some(Format::Jsonl) => "jsonl",
        };
        let encoding = self.encoding.unwrap_or(UTF_8).name();
        let (hex, field) = (u8::from(self.hex), self.field().unwrap_or_default());
        xxh3_64(format!("keys {RULES_VERSION}\0{format}\0{encoding}\0{hex}\0{field}").as_bytes())
    }

    /// How to read the file at `path`; `None` if there is a field and the file's type has none.
    pub fn format_of(&self, path: &Path) -> Option<Format> {
        match self.field {
            None => Some(Format::Lines),
            Some(_) => self.format.or_else(|| Format::of_path(path)),
        }
    }

    /// The same rules for files of one format.
    pub fn with_format(&self, format: Format) -> Self {
        match format {
            Format::Lines => Self { field: None, format: None, ..self.clone() },
            _ => Self { format: Some(format), ..self.clone() },
        }
    }

    /// The same rules for text of another encoding.
    pub fn with_encoding(&self, name: &str) -> Result<Self> {
        Ok(Self { encoding: encoding_named(name)?, ..self.clone() })
    }

    /// The name of the encoding, unless it is UTF-8.
    pub fn encoding_name(&self) -> Option<&'static str> {
        self.encoding.map(Encoding::name)
    }

    /// The key that `text` spells: itself, or with `--hex` the bytes of its digits.
    pub fn key<'a>(&self, text: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        if !self.hex {
            return Ok(text.into());
        }
        let text = text.trim_ascii();
        let digits = text.strip_prefix(b"0x").or(text.strip_prefix(b"0X")).unwrap_or(text);
        let key = hex::decode(digits).context("not hexadecimal")?;
        ensure!(!key.is_empty(), "not hexadecimal: no digits");
        Ok(key.into())
    }
}

//! Where an index's files are, and which files are ours.
//!
//! Each key schema has a store: a directory `keys-SCHEMA.fuzzyset`, which holds one
//! `NAME.HASH.fzs` for each segment, and catalogs named `catalog.HASH.fzc`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fmt::Write;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fuzzyset::{Header, KeySchema, OpenOptions};
use xxhash_rust::xxh3::xxh3_128;

const DEFAULT_INDEX_DIR: &str = ".fuzzyset";

/// How much of a segment's file name is repeated in its filter's, for people to read.
const MAX_LABEL_LEN: usize = 48;

/// The filters and catalogs of one key schema.
pub struct Store {
    index_dir: PathBuf,
    pub dir: PathBuf,
    pub schema: u64,
}

/// The names of a store's files.
#[derive(Default)]
pub struct Contents {
    pub filters: HashSet<String>,
    /// Sorted.
    pub catalogs: Vec<String>,
}

impl Store {
    pub fn new(dir: &Path, index_dir: Option<&Path>, schema: u64) -> Self {
        Self::within(index_dir_of(dir, index_dir), schema)
    }

    fn within(index_dir: PathBuf, schema: u64) -> Self {
        Self { dir: index_dir.join(format!("keys-{schema:016x}.fuzzyset")), index_dir, schema }
    }

    /// Every store of an index directory.
    pub fn all_in(index_dir: &Path) -> io::Result<Vec<Self>> {
        let mut schemas = Vec::new();
        for entry in fs::read_dir(index_dir)? {
            schemas.extend(schema_in(&entry?.file_name()));
        }
        schemas.sort_unstable();
        Ok(schemas.into_iter().map(|schema| Self::within(index_dir.to_owned(), schema)).collect())
    }

    pub fn index_dir(&self) -> &Path {
        &self.index_dir
    }

    pub fn create(&self) -> Result<()> {
        fs::create_dir_all(&self.dir).with_context(|| {
            let place = self.index_dir.display();
            format!("{place}: cannot keep the index here (--index-dir names another place)")
        })
    }

    /// Opens only filters of this store's key schema.
    pub fn opener(&self) -> OpenOptions {
        OpenOptions::new().key_schema(KeySchema(self.schema))
    }

    /// The header of a segment's filter, current or not.
    pub fn header_of(&self, segment: &Path) -> Option<Header> {
        let filter = self.opener().open_unmapped(self.dir.join(filter_name(segment))).ok()?;
        Some(filter.header().clone())
    }

    /// Removes what it can of the store. A file that is not ours stays, with its directory.
    pub fn discard(&self) {
        let contents = self.contents().unwrap_or_default();
        for name in contents.filters.iter().chain(&contents.catalogs) {
            let _ = self.remove(name);
        }
        let _ = fs::remove_dir(&self.dir);
    }

    pub fn contents(&self) -> io::Result<Contents> {
        let mut contents = Contents::default();
        for entry in fs::read_dir(&self.dir)? {
            match entry?.file_name().into_string() {
                Ok(name) if is_ours(&name, ".fzs") => drop(contents.filters.insert(name)),
                Ok(name) if is_ours(&name, ".fzc") => contents.catalogs.push(name),
                _ => {}
            }
        }
        contents.catalogs.sort_unstable();
        Ok(contents)
    }

    /// Removes one of [`Contents`], unless another run has.
    pub fn remove(&self, file_name: &str) -> Result<()> {
        let path = self.dir.join(file_name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome.with_context(|| format!("{}: cannot remove", path.display())),
        }
    }
}

pub fn index_dir_of(dir: &Path, index_dir: Option<&Path>) -> PathBuf {
    index_dir.map_or_else(|| dir.join(DEFAULT_INDEX_DIR), Path::to_owned)
}

/// Whether `path` is a directory that has an index in the usual place.
pub fn is_indexed(path: &Path) -> bool {
    index_dir_of(path, None).is_dir()
}

/// The file name of a segment's filter. It is short and plain whatever the segment's name is.
pub fn filter_name(segment: &Path) -> String {
    let file_name = segment.file_name().unwrap_or_default().as_encoded_bytes();
    let plain = |&byte: &u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'.' | b'-' => char::from(byte),
        _ => '_',
    };
    let mut name = String::with_capacity(MAX_LABEL_LEN + 37);
    name.extend(file_name.iter().take(MAX_LABEL_LEN).map(plain));
    let _ = write!(name, ".{:032x}.fzs", xxh3_128(segment.as_os_str().as_encoded_bytes()));
    name
}

/// The file name of the catalog whose members have these segment ids.
pub fn catalog_name(members: &[[u8; 16]]) -> String {
    format!("catalog.{:032x}.fzc", xxh3_128(members.as_flattened()))
}

pub fn is_store_name(name: &OsStr) -> bool {
    schema_in(name).is_some()
}

fn schema_in(name: &OsStr) -> Option<u64> {
    let digits = name.to_str()?.strip_prefix("keys-")?.strip_suffix(".fuzzyset")?;
    u64::from_str_radix(digits, 16).ok().filter(|_| is_hex(digits, 16))
}

fn is_ours(name: &str, extension: &str) -> bool {
    let parts = name.strip_suffix(extension).and_then(|stem| stem.rsplit_once('.'));
    parts.is_some_and(|(_, hash)| is_hex(hash, 32))
}

fn is_hex(digits: &str, len: usize) -> bool {
    // Counting has no branch for random digits to mispredict.
    let valid =
        digits.bytes().filter(|digit| digit.is_ascii_digit() | (b'a'..=b'f').contains(digit));
    digits.len() == len && valid.count() == len
}

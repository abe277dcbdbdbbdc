//! Where an index's files are, and which files are ours. `spec/index.md` has the names.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::error::{Error, Result};
use crate::records::{Digest, Rules};
use crate::{KeySchema, OpenOptions, SegmentId};

/// Raised by any change that takes other keys from the same file, so that filters made under the
/// old rules are not trusted.
const RULES_VERSION: u32 = 3;

/// The first version of the rules whose stores record their settings.
const OLDEST_RULES_VERSION: u32 = 2;

pub(super) const MANIFEST: &str = "parts.fzp";

/// A manifest without files, from which a store can be rebuilt if its manifest is lost.
pub(super) const OPTIONS: &str = "options.fzo";

/// What decides the keys of a store's filters: settings of [`Rules`], with one field at most, and
/// `words`.
pub(super) type KeySettings = Vec<(String, String)>;

/// The settings of each store that serves these rules, in the order of their fields.
pub(super) fn settings_of(rules: &Rules, words: bool) -> Vec<KeySettings> {
    let alone = |field: Option<&String>| {
        let rules = Rules { fields: field.into_iter().cloned().collect(), ..rules.clone() };
        let settings = rules.settings().into_iter().chain(words.then(|| ("words", String::new())));
        settings.map(|(name, value)| (name.to_owned(), value)).collect()
    };
    (0..rules.fields.len().max(1)).map(|field| alone(rules.fields.get(field))).collect()
}

/// A folder with the manifest, filters and catalogs of one key schema.
#[derive(Clone, Debug)]
pub(super) struct FieldStore {
    pub(super) dir: PathBuf,
    pub(super) schema: KeySchema,
}

/// The names of a store's files.
#[derive(Default)]
pub(super) struct StoreFiles {
    pub(super) filters: HashSet<String>,
    /// Sorted.
    pub(super) catalogs: Vec<String>,
}

impl StoreFiles {
    /// These names, and those of the two manifests.
    pub(super) fn all(&self) -> impl Iterator<Item = &str> {
        self.filters.iter().chain(&self.catalogs).map(String::as_str).chain([MANIFEST, OPTIONS])
    }
}

impl FieldStore {
    pub(super) fn new(index_dir: &Path, settings: &KeySettings) -> Self {
        Self::under_rules(RULES_VERSION, index_dir, settings)
    }

    /// The stores that these settings have under each version of the rules, from the current one.
    pub(super) fn versions(index_dir: &Path, settings: &KeySettings) -> impl Iterator<Item = Self> {
        let versions = (OLDEST_RULES_VERSION..=RULES_VERSION).rev();
        versions.map(|version| Self::under_rules(version, index_dir, settings))
    }

    /// Whether it is the store of these settings, under any version of the rules.
    pub(super) fn is_of(&self, settings: &KeySettings) -> bool {
        Self::versions("".as_ref(), settings).any(|store| store.schema == self.schema)
    }

    fn under_rules(version: u32, index_dir: &Path, settings: &KeySettings) -> Self {
        let listed = settings.iter().map(|(name, value)| format!("\0{name}\0{value}"));
        let description = format!("keys {version}{}", listed.collect::<String>());
        Self::within(index_dir, xxh3_64(description.as_bytes()))
    }

    fn within(index_dir: &Path, schema: u64) -> Self {
        Self {
            dir: index_dir.join(format!("keys-{schema:016x}.fuzzyset")),
            schema: KeySchema(schema),
        }
    }

    /// Every store of an index directory.
    pub(super) fn all_in(index_dir: &Path) -> io::Result<Vec<Self>> {
        let mut schemas = Vec::new();
        for entry in fs::read_dir(index_dir)? {
            schemas.extend(schema_in(&entry?.file_name()));
        }
        schemas.sort_unstable();
        Ok(schemas.into_iter().map(|schema| Self::within(index_dir, schema)).collect())
    }

    /// Opens only filters of this store's key schema.
    pub(super) fn opener(&self) -> OpenOptions {
        OpenOptions::new().key_schema(self.schema)
    }

    pub(super) fn filter_path(&self, digest: &Digest) -> PathBuf {
        self.dir.join(filter_name(digest))
    }

    /// Creates or replaces one of the store's files, which is no more readable than the folder.
    /// Only the options are synced, since the rest can be rebuilt from them.
    pub(super) fn publish<T>(
        &self,
        file_name: &str,
        write: impl FnOnce(&mut dyn Write) -> Result<T>,
    ) -> Result<T> {
        let folder = fs::metadata(&self.dir).map_err(|is| Error::from(is).in_file(&self.dir))?;
        let permissions = Permissions::from_mode(folder.permissions().mode() & 0o666);
        crate::fs::publish_with(&self.dir.join(file_name), file_name == OPTIONS, permissions, write)
    }

    pub(super) fn files(&self) -> Result<StoreFiles> {
        let (mut files, named) =
            (StoreFiles::default(), |cause| Error::from(cause).in_file(&self.dir));
        for entry in fs::read_dir(&self.dir).map_err(named)? {
            match entry.map_err(named)?.file_name().into_string() {
                Ok(name) if is_ours(&name, ".fzs") => drop(files.filters.insert(name)),
                Ok(name) if is_ours(&name, ".fzc") => files.catalogs.push(name),
                _ => {}
            }
        }
        files.catalogs.sort_unstable();
        Ok(files)
    }

    /// Removes one of the store's files, unless another run has.
    pub(super) fn remove(&self, file_name: &str) -> Result<()> {
        let path = self.dir.join(file_name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => {
                outcome.map_err(|cause| Error::from(cause).about("cannot remove").in_file(path))
            }
        }
    }

    /// Removes the store, if there is one. A file that is not ours stays, with its folder.
    pub(super) fn discard(&self) -> Result<()> {
        if !self.dir.is_dir() {
            return Ok(());
        }
        self.files()?.all().try_for_each(|name| self.remove(name))?;
        crate::fs::remove_dead_temporaries(&self.dir)?;
        let _ = fs::remove_dir(&self.dir);
        Ok(())
    }
}

pub(super) fn filter_name(digest: &Digest) -> String {
    hex::encode(digest) + ".fzs"
}

/// The segment id of a part's filter: the part's digest, then the rate that was asked for.
pub(super) fn filter_id(digest: &Digest, fpp: f64) -> SegmentId {
    let mut id = [0; 16];
    id[..digest.len()].copy_from_slice(digest);
    id[digest.len()..].copy_from_slice(&(fpp as f32).to_le_bytes());
    SegmentId(id)
}

pub(super) fn digest_in(id: SegmentId) -> Digest {
    std::array::from_fn(|at| id.0[at])
}

/// The file name of the catalog whose members have these segment ids.
pub(super) fn catalog_name(members: &[[u8; 16]]) -> String {
    format!("catalog.{:032x}.fzc", xxh3_128(members.as_flattened()))
}

/// Whether an entry of a folder belongs to an index: it is an index's folder, a store, a lock or a
/// temporary file.
pub(super) fn is_index_name(name: &OsStr) -> bool {
    let name_bytes = name.as_encoded_bytes();
    name == ".fuzzyset" || name_bytes.starts_with(b".fuzzyset-") || schema_in(name).is_some()
}

fn schema_in(name: &OsStr) -> Option<u64> {
    let digits = name.to_str()?.strip_prefix("keys-")?.strip_suffix(".fuzzyset")?;
    u64::from_str_radix(digits, 16).ok().filter(|_| is_hex(digits, 16))
}

/// A part's filter has its digest for a name, and a catalog has a label and a hash.
fn is_ours(name: &str, extension: &str) -> bool {
    name.strip_suffix(extension).is_some_and(|stem| match stem.rsplit_once('.') {
        Some((_, hash)) => is_hex(hash, 32),
        None => is_hex(stem, 2 * size_of::<Digest>()),
    })
}

fn is_hex(digits: &str, len: usize) -> bool {
    digits.len() == len && digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

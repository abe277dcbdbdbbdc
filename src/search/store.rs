//! The layout of an index on disk. An index has one *store* for each field and set of rules: a
//! folder with a manifest, filters and catalogs. `spec/index.md` defines their names.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::error::{Error, Result};
use crate::records::{Digest, Rules};
use crate::storage::{self, Audience, Storage};
use crate::{Catalog, KeySchema, OpenOptions, Reader, SegmentId};

/// Raise this whenever the same file would give other keys, so that old filters are not trusted.
const RULES_VERSION: u32 = 3;

/// The first version of the rules whose stores record their settings.
const OLDEST_RULES_VERSION: u32 = 2;

/// The name of an index that is kept in its directory.
pub(super) const LOCAL_NAME: &str = ".fuzzyset";

const LOCK: &str = ".fuzzyset-lock";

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

/// The key schemas that these settings have under each version of the rules, from the current one.
pub(super) fn schemas_of(settings: &KeySettings) -> impl Iterator<Item = KeySchema> + use<> {
    let listed: String =
        settings.iter().map(|(name, value)| format!("\0{name}\0{value}")).collect();
    let versions = (OLDEST_RULES_VERSION..=RULES_VERSION).rev();
    versions.map(move |version| KeySchema(xxh3_64(format!("keys {version}{listed}").as_bytes())))
}

/// The folder of a directory's index, which has a store for each set of settings.
#[derive(Clone, Debug)]
pub(super) struct IndexFolder {
    pub(super) storage: Arc<dyn Storage>,
    pub(super) path: PathBuf,
}

impl IndexFolder {
    pub(super) fn at(path: PathBuf) -> Result<Self> {
        Ok(Self { storage: storage::at(&path)?, path })
    }

    pub(super) fn exists(&self) -> bool {
        self.storage.is_folder(&self.path)
    }

    pub(super) fn store(&self, settings: &KeySettings) -> FieldStore {
        self.store_of(schemas_of(settings).next().unwrap_or_default())
    }

    /// The stores that these settings have under each version of the rules, from the current one.
    pub(super) fn versions(&self, settings: &KeySettings) -> impl Iterator<Item = FieldStore> {
        schemas_of(settings).map(|schema| self.store_of(schema))
    }

    pub(super) fn stores(&self) -> io::Result<Vec<FieldStore>> {
        let mut schemas =
            Vec::from_iter(self.storage.names(&self.path)?.iter().filter_map(|is| schema_in(is)));
        schemas.sort_unstable();
        Ok(schemas.into_iter().map(|schema| self.store_of(KeySchema(schema))).collect())
    }

    fn store_of(&self, schema: KeySchema) -> FieldStore {
        let dir = self.path.join(format!("keys-{:016x}.fuzzyset", schema.0));
        FieldStore { storage: self.storage.clone(), dir, schema }
    }

    /// Waits for any other update. Two updates would remove each other's new filters, which only
    /// costs scans, so an update goes on where there are no locks.
    pub(super) fn lock(&self) -> Option<Box<dyn Send>> {
        self.storage.lock(&self.path.join(LOCK)).ok()
    }

    /// Removes the lock of an index that has no store, and if `with_folder` its folder too.
    pub(super) fn remove_if_unused(&self, with_folder: bool) {
        if self.stores().is_ok_and(|stores| stores.is_empty()) {
            let _ = self.storage.remove(&self.path.join(LOCK));
            let _ = with_folder.then(|| self.storage.remove(&self.path));
        }
    }

    pub(super) fn cannot_keep(&self, cause: io::Error) -> Error {
        let error = Error::from(cause).about("cannot keep the index here; name another place");
        error.with_setting("index-dir").in_file(&self.path)
    }
}

/// A folder with the manifest, filters and catalogs of one key schema.
#[derive(Clone, Debug)]
pub(super) struct FieldStore {
    pub(super) storage: Arc<dyn Storage>,
    pub(super) dir: PathBuf,
    pub(super) schema: KeySchema,
}

#[derive(Default)]
pub(super) struct StoreFiles {
    pub(super) filters: HashSet<String>,
    pub(super) catalogs: Vec<String>,
}

impl StoreFiles {
    /// These names, and those of the two manifests.
    pub(super) fn all(&self) -> impl Iterator<Item = &str> {
        self.filters.iter().chain(&self.catalogs).map(String::as_str).chain([MANIFEST, OPTIONS])
    }
}

impl FieldStore {
    pub(super) fn exists(&self) -> bool {
        self.storage.is_folder(&self.dir)
    }

    /// Whether this store belongs to these settings, under any version of the rules.
    pub(super) fn is_of(&self, settings: &KeySettings) -> bool {
        schemas_of(settings).any(|schema| schema == self.schema)
    }

    /// Whether this store belongs to these settings under the current rules.
    pub(super) fn is_current_for(&self, settings: &KeySettings) -> bool {
        schemas_of(settings).next() == Some(self.schema)
    }

    /// Opens a filter for `lookups` keys, if it has the store's key schema and any `id` that is given.
    pub(super) fn open_filter(
        &self,
        name: &str,
        id: Option<SegmentId>,
        lookups: usize,
    ) -> Result<Reader<'static>> {
        let demands = id
            .into_iter()
            .fold(OpenOptions::new().key_schema(self.schema), OpenOptions::segment_id);
        self.storage.open_filter(&self.dir.join(name), &demands, lookups)
    }

    pub(super) fn open_catalog(&self, name: &str) -> Result<Catalog<'static>> {
        let catalog = self.storage.open_catalog(&self.dir.join(name))?;
        self.schema.require(catalog.key_schema()).map(|()| catalog)
    }

    /// Creates or replaces one of the store's files. Only the options are made durable, since the
    /// rest can be rebuilt from them.
    pub(super) fn publish(
        &self,
        name: &str,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let path = self.dir.join(name);
        self.storage
            .publish(&path, name == OPTIONS, Box::new(write))
            .map_err(|error| error.in_file(path))
    }

    pub(super) fn files(&self) -> Result<StoreFiles> {
        let mut files = StoreFiles::default();
        for name in
            self.storage.names(&self.dir).map_err(|is| Error::from(is).in_file(&self.dir))?
        {
            match name.into_string() {
                Ok(name) if is_ours(&name, ".fzs") => drop(files.filters.insert(name)),
                Ok(name) if is_ours(&name, ".fzc") => files.catalogs.push(name),
                _ => {}
            }
        }
        files.catalogs.sort_unstable();
        Ok(files)
    }

    /// Closes the store to users outside `audience`. Call this before indexing more private files.
    pub(super) fn narrow(&self, audience: Audience) -> Result<()> {
        let refusal =
            |cause| Error::from(cause).about("cannot make the index as private as its data");
        self.storage
            .narrow(&self.dir, is_store_file, audience)
            .map_err(|is| refusal(is).in_file(&self.dir))
    }

    /// Opens the store to `audience`, who must be allowed to read every file that it knows. If that
    /// fails, the store stays private, which only costs other users a scan.
    pub(super) fn widen(&self, audience: Audience) {
        let _ = self.storage.widen(&self.dir, is_store_file, audience);
    }

    pub(super) fn remove(&self, name: &str) -> Result<()> {
        let path = self.dir.join(name);
        self.storage
            .remove(&path)
            .map_err(|is| Error::from(is).about("cannot remove").in_file(path))
    }

    /// Removes the store, if there is one. A file that is not ours stays, with its folder.
    pub(super) fn discard(&self) -> Result<()> {
        if self.exists() {
            self.files()?.all().try_for_each(|name| self.remove(name))?;
            self.storage.tidy(&self.dir)?;
            let _ = self.storage.remove(&self.dir);
        }
        Ok(())
    }
}

fn is_store_file(name: &str) -> bool {
    [MANIFEST, OPTIONS].contains(&name) || is_ours(name, ".fzs") || is_ours(name, ".fzc")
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
    name == LOCAL_NAME || name_bytes.starts_with(b".fuzzyset-") || schema_in(name).is_some()
}

fn schema_in(name: &OsStr) -> Option<u64> {
    let digits = name.to_str()?.strip_prefix("keys-")?.strip_suffix(".fuzzyset")?;
    u64::from_str_radix(digits, 16).ok().filter(|_| is_hex(digits, 16))
}

/// A filter is named by its part's digest, and a catalog by a hash of its members.
fn is_ours(name: &str, extension: &str) -> bool {
    let (start, digits) =
        if extension == ".fzc" { ("catalog.", 32) } else { ("", 2 * size_of::<Digest>()) };
    name.strip_prefix(start)
        .and_then(|rest| rest.strip_suffix(extension))
        .is_some_and(|is| is_hex(is, digits))
}

fn is_hex(digits: &str, len: usize) -> bool {
    digits.len() == len && digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

//! The layout of an index. An index has one *store* for each field and set of rules: a
//! folder with a manifest and a few packs of filters. `spec/index.md` defines their names.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};
use crate::records::{Digest, Rules};
use crate::storage::{Audience, Child, Connections, Revision, Storage, Version};
use crate::{KeySchema, Layout};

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
    pub(super) fn at(connections: &Connections, path: PathBuf) -> Result<Self> {
        Ok(Self { storage: connections.at(&path)?, path })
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
        let mut schemas = Vec::from_iter(
            self.storage.children(&self.path)?.iter().filter_map(|is| schema_in(&is.name)),
        );
        schemas.sort_unstable();
        Ok(schemas.into_iter().map(|schema| self.store_of(KeySchema(schema))).collect())
    }

    fn store_of(&self, schema: KeySchema) -> FieldStore {
        let dir = self.path.join(format!("keys-{:016x}.fuzzyset", schema.0));
        FieldStore { storage: self.storage.clone(), dir, schema }
    }

    /// Waits for any other update on a disk. Two updates would remove each other's new packs, which
    /// only costs scans, so an update goes on where there are no locks. A bucket needs none.
    pub(super) fn lock(&self) -> Option<Box<dyn Send>> {
        self.storage.lock(&self.path.join(LOCK))
    }

    /// Removes the lock of an index that has no store, and if `with_folder` its folder too.
    pub(super) fn remove_if_unused(&self, with_folder: bool) {
        if !self.storage.is_bucket() && self.stores().is_ok_and(|stores| stores.is_empty()) {
            let _ = self.storage.remove(&self.path.join(LOCK));
            if with_folder {
                self.storage.remove_folder(&self.path);
            }
        }
    }

    pub(super) fn cannot_keep(&self, cause: io::Error) -> Error {
        let error = Error::from(cause).about("cannot keep the index here; name another place");
        error.with_setting("index-dir").in_file(&self.path)
    }
}

/// A folder with the manifest and the packs of one key schema.
#[derive(Clone, Debug)]
pub(super) struct FieldStore {
    pub(super) storage: Arc<dyn Storage>,
    pub(super) dir: PathBuf,
    pub(super) schema: KeySchema,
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

    /// Creates or replaces one of the store's files. Only the options are made durable, since the
    /// rest can be rebuilt from them.
    pub(super) fn publish(
        &self,
        name: &str,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<Option<Version>> {
        let path = self.dir.join(name);
        self.storage
            .publish(&path, name == OPTIONS, Box::new(write))
            .map_err(|error| error.in_file(path))
    }

    /// Replaces the manifest. Returns `None` if it no longer has the `expected` revision.
    pub(super) fn swap_manifest(
        &self,
        bytes: &[u8],
        expected: Option<&Revision>,
    ) -> Result<Option<Revision>> {
        let path = self.dir.join(MANIFEST);
        self.storage.swap(&path, bytes, expected).map_err(|error| error.in_file(path))
    }

    /// The files of the store that fuzzyset wrote, by their names.
    pub(super) fn files(&self) -> Result<BTreeMap<String, Child>> {
        let children =
            self.storage.children(&self.dir).map_err(|is| Error::from(is).in_file(&self.dir))?;
        let named = children.into_iter().filter_map(|is| Some((is.name.to_str()?.to_owned(), is)));
        Ok(named.filter(|(name, _)| is_store_file(name)).collect())
    }

    pub(super) fn is_closed_to(&self, audience: Audience) -> bool {
        self.storage.is_closed_to(&self.dir, audience)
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
            self.files()?.keys().try_for_each(|name| self.remove(name))?;
            self.storage.tidy(&self.dir)?;
            self.storage.remove_folder(&self.dir);
        }
        Ok(())
    }
}

fn is_store_file(name: &str) -> bool {
    // Earlier releases kept a filter for each part, and catalogs.
    let forms =
        [("pack.", 32, ".fzk"), ("", 2 * size_of::<Digest>(), ".fzs"), ("catalog.", 32, ".fzc")];
    let has_form = |(start, digits, end)| {
        name.strip_prefix(start)
            .and_then(|rest: &str| rest.strip_suffix(end))
            .is_some_and(|is| is_hex(is, digits))
    };
    [MANIFEST, OPTIONS].contains(&name) || forms.into_iter().any(has_form)
}

pub(super) fn pack_name(id: &[u8; 16]) -> String {
    format!("pack.{}.fzk", hex::encode(id))
}

pub(super) fn layout_named(name: &str) -> Option<Layout> {
    [Layout::Line, Layout::Page, Layout::Ribbon].into_iter().find(|is| is.to_string() == name)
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

fn is_hex(digits: &str, len: usize) -> bool {
    digits.len() == len && digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

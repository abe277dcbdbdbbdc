//! A store's list of each file's stamp, parts and problems. `spec/index.md` defines the bytes.

use borsh::{BorshDeserialize, BorshSerialize};

use super::listing::ListedFile;
use super::pack::Pack;
use super::store::{FieldStore, KeySettings, MANIFEST, OPTIONS};
use crate::error::{Error, Result};
use crate::records::values::Kinds;
use crate::records::{Digest, ReadSummary};
use crate::storage::{Revision, Version};

const MAGIC: &[u8; 8] = b"\x89FZP\r\n\x1a\n";
const VERSION: u32 = 3;

/// The fields before `packs` are the store's options. They stay at the start in every version,
/// so that they can be read without the rest.
#[derive(Clone, Debug, Default, PartialEq, BorshSerialize, BorshDeserialize)]
pub(super) struct StoreManifest {
    pub(super) settings: KeySettings,
    /// Each list of globs under which the directory has been indexed.
    pub(super) scopes: Vec<Vec<String>>,
    /// The seed of the parts' digests. It is random, so that no text can be made to collide.
    pub(super) seed: u64,
    pub(super) fpp: f64,
    pub(super) layout: String,
    pub(super) follows_links: bool,
    /// Whether its scopes take the data files of tables.
    pub(super) all_files: bool,
    /// Whether it has been given a list of files, which no scope may cover.
    pub(super) has_listed_files: bool,
    /// From the oldest.
    pub(super) packs: Vec<Pack>,
    /// In the byte order of their names.
    pub(super) files: Vec<IndexedFile>,
}

#[derive(Clone, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub(super) struct IndexedFile {
    pub(super) name: Vec<u8>,
    pub(super) stamp: Version,
    /// Tells a renamed file from a deleted one.
    pub(super) lineage: u64,
    /// Spares a search from opening a file whose name gives no format.
    pub(super) is_parquet: bool,
    pub(super) parts: Vec<Part>,
}

/// A run of whole records with one filter. A file's parts are contiguous, and start at zero.
#[derive(Clone, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub(super) struct Part {
    /// In bytes, or in Parquet's row groups.
    pub(super) len: u64,
    pub(super) lines: u64,
    pub(super) digest: Digest,
    /// The kinds of its values, and of its doubts.
    pub(super) kinds: Kinds,
    /// The lines of its problems count from the part's first.
    pub(super) summary: ReadSummary,
}

impl StoreManifest {
    /// Reads and checks a store's manifest. It fails for a store of earlier rules.
    pub(super) fn load(store: &FieldStore) -> Result<Self> {
        Self::load_revision(store).1
    }

    /// Like [`StoreManifest::load`], with the file's revision if it could be read.
    pub(super) fn load_revision(store: &FieldStore) -> (Option<Revision>, Result<Self>) {
        read(store, MANIFEST, |version, rest| {
            if version != VERSION {
                return Err(Error::unsupported(format_args!(
                    "manifest version {version} is outdated"
                )));
            }
            let manifest = Self::try_from_slice(rest).map_err(malformed)?;
            if !manifest.packs.iter().all(Pack::is_valid) {
                return Err(Error::corrupt(
                    "the manifest has a pack whose figures are out of range",
                ));
            }
            store.is_current_for(&manifest.settings).then_some(manifest).ok_or_else(of_other_keys)
        })
    }

    /// The options of a store whose contents need not be trusted: its manifest may be damaged,
    /// missing or of earlier rules. They come as a manifest without files.
    pub(super) fn options_of(store: &FieldStore) -> Option<Self> {
        [OPTIONS, MANIFEST].into_iter().find_map(|name| Self::options_in(store, name).ok())
    }

    /// Reads the options at the start of one of a store's two manifests.
    pub(super) fn options_in(store: &FieldStore, file_name: &str) -> Result<Self> {
        let (_, options) = read(store, file_name, |version, mut rest| {
            let (settings, scopes, seed, fpp, layout) =
                BorshDeserialize::deserialize(&mut rest).map_err(malformed)?;
            let mut flag = |since| {
                Ok::<_, Error>(version >= since && bool::deserialize(&mut rest).map_err(malformed)?)
            };
            let (follows_links, all_files, has_listed_files) = (flag(2)?, flag(3)?, flag(3)?);
            let options = Self {
                settings,
                scopes,
                seed,
                fpp,
                layout,
                follows_links,
                all_files,
                has_listed_files,
                ..Self::default()
            };
            store.is_of(&options.settings).then_some(options).ok_or_else(of_other_keys)
        });
        options
    }

    /// Returns a copy of this manifest without its files and packs.
    pub(super) fn options(&self) -> Self {
        let (settings, scopes) = (self.settings.clone(), self.scopes.clone());
        let layout = self.layout.clone();
        Self { settings, scopes, layout, packs: Vec::new(), files: Vec::new(), ..*self }
    }

    pub(super) fn encode(&self) -> Result<Vec<u8>> {
        let mut bytes = borsh::to_vec(&(MAGIC, VERSION, self))?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    pub(super) fn position(&self, name: &[u8]) -> Option<usize> {
        self.files.binary_search_by(|file| file.name[..].cmp(name)).ok()
    }

    /// The position of the file of this name, if the manifest knows it with this stamp.
    pub(super) fn current(&self, name: &[u8], stamp: Option<Version>) -> Option<usize> {
        self.position(name)
            .filter(|&at| Some(self.files[at].stamp) == stamp && !self.files[at].parts.is_empty())
    }

    /// Whether a file is Parquet, if this manifest of the first field knows its present state.
    pub(super) fn is_parquet(&self, file: &ListedFile) -> Option<bool> {
        self.current(file.key(), file.stamp(0)).map(|at| self.files[at].is_parquet)
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.files.iter().flat_map(|file| &file.parts)
    }
}

/// Checks a manifest's checksum and magic number, and gives its version and body to `decode`.
fn read(
    store: &FieldStore,
    file_name: &str,
    decode: impl FnOnce(u32, &[u8]) -> Result<StoreManifest>,
) -> (Option<Revision>, Result<StoreManifest>) {
    let (path, mut revision) = (store.dir.join(file_name), None);
    let read = || {
        let (bytes, read) = store.storage.read(&path)?;
        revision = Some(read);
        let (checked, _) = (bytes.split_last_chunk())
            .filter(|(checked, sum)| crc32fast::hash(checked) == u32::from_le_bytes(**sum))
            .ok_or_else(|| Error::corrupt("the manifest fails its checksum"))?;
        let mut rest =
            checked.strip_prefix(MAGIC).ok_or_else(|| Error::corrupt("it is no manifest"))?;
        match u32::deserialize(&mut rest).map_err(malformed)? {
            version @ 1..=VERSION => decode(version, rest),
            other => Err(Error::unsupported(format_args!("manifest version {other} is unknown"))),
        }
    };
    let manifest = read().map_err(|error| error.in_file(&path));
    (revision, manifest)
}

fn malformed(cause: std::io::Error) -> Error {
    Error::corrupt(format_args!("the manifest is malformed: {cause}"))
}

fn of_other_keys() -> Error {
    Error::corrupt("the manifest is that of other keys")
}

/// Rebuilds a file's summary from the entry that each field's store has for it.
pub(super) fn recall<'a>(stores: impl Iterator<Item = Option<&'a IndexedFile>>) -> ReadSummary {
    let mut summary = ReadSummary::default();
    for (field, file) in stores.enumerate() {
        let (mut own, mut lines) = (ReadSummary::default(), 0u64);
        for part in file.iter().flat_map(|file| &file.parts) {
            own.append(&part.summary, lines);
            lines = lines.saturating_add(part.lines);
        }
        own.found_fields.found = (own.found_fields.found & 1) << field;
        summary.found_fields.join(&own.found_fields);
        // A problem that concerns no one field is in every store.
        own.problems.0.retain(|problem| !summary.problems.0.contains(problem));
        summary.problems.0.extend(own.problems.0);
    }
    summary
}

//! What a store knows of each file: its stamp, its parts and their faults. `spec/index.md` has the
//! bytes.

use std::io::Read;

use borsh::{BorshDeserialize, BorshSerialize};

use super::diagnostics::Findings;
use super::listing::ListedFile;
use super::stamp::Stamp;
use super::store::{FieldStore, KeySettings, MANIFEST};
use crate::error::{Error, Result};
use crate::records::{Digest, Faults, Presence};

const MAGIC: &[u8; 8] = b"\x89FZP\r\n\x1a\n";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, BorshSerialize, BorshDeserialize)]
pub(super) struct StoreManifest {
    pub(super) settings: KeySettings,
    /// Each list of globs under which the directory has been indexed.
    pub(super) scopes: Vec<Vec<String>>,
    /// The seed of the parts' digests. It is random, so that no text can be made to collide.
    pub(super) seed: u64,
    pub(super) fpp: f64,
    pub(super) layout: String,
    /// The file names of the catalogs.
    pub(super) catalogs: Vec<String>,
    /// In the byte order of their names.
    pub(super) files: Vec<IndexedFile>,
}

#[derive(Clone, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub(super) struct IndexedFile {
    pub(super) name: Vec<u8>,
    pub(super) stamp: Stamp,
    pub(super) inode: u64,
    pub(super) parts: Vec<Part>,
}

/// Whole records with one filter. The next part starts where it ends, and the first at zero.
#[derive(Clone, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub(super) struct Part {
    /// In bytes, or in Parquet's row groups.
    pub(super) len: u64,
    pub(super) lines: u64,
    pub(super) digest: Digest,
    pub(super) presence: Presence,
    /// Their lines count from the part's first.
    pub(super) faults: Faults,
}

impl StoreManifest {
    /// Reads and checks a store's manifest.
    pub(super) fn load(store: &FieldStore) -> Result<Self> {
        let (path, mut bytes) = (store.dir.join(MANIFEST), Vec::new());
        let read =
            crate::fs::open_regular(&path).and_then(|(mut file, _)| file.read_to_end(&mut bytes));
        read.map_err(Error::from)
            .and_then(|_| Self::decode(&bytes, store))
            .map_err(|error| error.in_file(path))
    }

    fn decode(bytes: &[u8], store: &FieldStore) -> Result<Self> {
        let (checked, _) = (bytes.split_last_chunk())
            .filter(|(checked, sum)| crc32fast::hash(checked) == u32::from_le_bytes(**sum))
            .ok_or_else(|| Error::corrupt("the manifest fails its checksum"))?;
        let mut rest =
            checked.strip_prefix(MAGIC).ok_or_else(|| Error::corrupt("it is no manifest"))?;
        let malformed = |cause| Error::corrupt(format_args!("the manifest is malformed: {cause}"));
        match u32::deserialize(&mut rest).map_err(malformed)? {
            VERSION => {}
            other => {
                return Err(Error::unsupported(format_args!(
                    "manifest version {other} is unknown"
                )));
            }
        }
        let manifest = Self::try_from_slice(rest).map_err(malformed)?;
        if FieldStore::new("".as_ref(), &manifest.settings).schema != store.schema {
            return Err(Error::corrupt("the manifest is that of other keys"));
        }
        Ok(manifest)
    }

    pub(super) fn save(&self, store: &FieldStore) -> Result<()> {
        let mut bytes = borsh::to_vec(&(MAGIC, VERSION, self))?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        crate::fs::publish_unsynced(store.dir.join(MANIFEST), |out| Ok(out.write_all(&bytes)?))
    }

    /// The position of what is known of a segment, if that is of its present state.
    pub(super) fn current(&self, segment: &ListedFile) -> Option<usize> {
        let at = self.files.binary_search_by(|file| file.name[..].cmp(segment.key())).ok()?;
        (Some(self.files[at].stamp) == segment.stamp && !self.files[at].parts.is_empty())
            .then_some(at)
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.files.iter().flat_map(|file| &file.parts)
    }
}

/// What reading a file under several fields shows, given what each field's store knows of it.
pub(super) fn recall<'a>(stores: impl Iterator<Item = Option<&'a IndexedFile>>) -> Findings {
    let mut findings = Findings::default();
    for (field, file) in stores.enumerate() {
        let (mut faults, mut lines) = (Faults::default(), 0u64);
        for part in file.iter().flat_map(|file| &file.parts) {
            let found = (part.presence.found & 1) << field;
            findings.presence.join(&Presence { found, ..part.presence.clone() });
            faults.append(&part.faults, lines);
            lines = lines.saturating_add(part.lines);
        }
        // What concerns no one field is in every store.
        faults.0.retain(|fault| !findings.faults.0.contains(fault));
        findings.faults.0.extend(faults.0);
    }
    findings
}

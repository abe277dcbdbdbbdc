//! One filter of a state, in memory and as a file with a log.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use byteorder::{ByteOrder, LE};

use super::HASHER;
use super::directory::{LockedDirectory, file_path, log_path, required};
use super::manifest::ManifestEntry;
use crate::error::{Error, Result};
use crate::fs::{open_regular, sync_directory};
use crate::{FuzzySet, OpenOptions, Options};

pub(super) const HASH_LEN: u64 = 8;

/// A filter's file is rewritten before its log exceeds the filter's size divided by this.
const FILTER_OVER_LOG: u64 = 4;

/// How many hashes go to or from a log at a time.
const LOG_CHUNK: usize = 8192;

pub(super) struct StateFilter {
    pub(super) entry: ManifestEntry,
    pub(super) set: FuzzySet,
    /// The hashes that no file holds yet; `None` once they are too many for the log.
    unsaved: Option<Vec<u64>>,
}

impl StateFilter {
    pub(super) fn empty(entry: ManifestEntry) -> Result<Self> {
        let shape = entry.shape;
        let options =
            Options::new().hasher(HASHER).layout(shape.layout()).hash_count(shape.hash_count());
        let set = FuzzySet::with_blocks(shape.blocks(), &options)?;
        Ok(Self { entry, set, unsaved: Some(Vec::new()) })
    }

    /// Reads and verifies the file and the log.
    pub(super) fn load(directory: &Path, entry: ManifestEntry) -> Result<Self> {
        let mut filter = match entry.open_file(directory)? {
            Some(file) => Self { entry, set: file.to_set()?, unsaved: Some(Vec::new()) },
            None => {
                // Only the log can confirm the entry, so verify the log before allocating.
                entry.read_log(directory, |_| ())?;
                Self::empty(entry).map_err(|error| error.in_file(directory))?
            }
        };
        entry.read_log(directory, |hashes| filter.set.add_values(hashes))?;
        Ok(filter)
    }

    pub(super) fn room(&self) -> u64 {
        self.entry.capacity - self.entry.keys
    }

    pub(super) fn add(&mut self, hashes: &[u64]) {
        self.set.add_values(hashes);
        self.entry.keys += hashes.len() as u64;
        let most = self.entry.shape.words_len() / FILTER_OVER_LOG / HASH_LEN;
        match &mut self.unsaved {
            Some(unsaved) if self.entry.logged + (unsaved.len() + hashes.len()) as u64 <= most => {
                unsaved.extend_from_slice(hashes);
            }
            _ => self.unsaved = None,
        }
    }

    /// Makes the filter's keys durable, without changing any byte that the last manifest relies on.
    pub(super) fn save(
        &mut self,
        directory: &LockedDirectory,
        next_number: &mut u64,
    ) -> Result<()> {
        self.entry = match &self.unsaved {
            Some(hashes) if hashes.is_empty() => return Ok(()),
            Some(hashes) => self.entry.append_to_log(directory, hashes)?,
            None => {
                let entry =
                    ManifestEntry { number: *next_number, logged: 0, log_crc: 0, ..self.entry };
                *next_number += 1;
                let path = file_path(&directory.path, entry.number);
                directory.publish(&path, |out| self.set.write_to(out).map(drop))?;
                let checksum = OpenOptions::new().open_unmapped(&path)?.header().content_checksum;
                ManifestEntry { file: Some(checksum), ..entry }
            }
        };
        self.unsaved = Some(Vec::new());
        Ok(())
    }
}

impl ManifestEntry {
    /// Opens the filter's file, if it has one, and checks that it is the one that was saved.
    pub(super) fn open_file(&self, directory: &Path) -> Result<Option<crate::Reader<'static>>> {
        let Some(checksum) = self.file else { return Ok(None) };
        let path = file_path(directory, self.number);
        let file =
            OpenOptions::new().open_unmapped(&path).map_err(|error| required(error, &path))?;
        let header = file.header();
        if (header.content_checksum, header.shape, header.hasher) != (checksum, self.shape, HASHER)
        {
            let message = "the state is damaged: this is not the filter that the manifest lists";
            return Err(Error::corrupt(message).in_file(path));
        }
        Ok(Some(file))
    }

    /// Passes the logged hashes to `each`. They can be trusted only if the result is `Ok`. Any
    /// bytes after them in the file come from an unfinished checkpoint, and are ignored.
    pub(super) fn read_log(&self, directory: &Path, mut each: impl FnMut(&[u64])) -> Result<()> {
        if self.logged == 0 {
            return Ok(());
        }
        let path = log_path(directory, self.number);
        let mut read = || {
            let (mut file, len) = open_regular(&path)?;
            self.require_log_len(len)?;
            let (mut bytes, mut hashes) = (vec![0; LOG_CHUNK * 8], vec![0; LOG_CHUNK]);
            let (mut crc, mut left) = (crc32fast::Hasher::new(), self.logged);
            while left > 0 {
                let count = left.min(LOG_CHUNK as u64) as usize;
                let (bytes, hashes) = (&mut bytes[..count * 8], &mut hashes[..count]);
                file.read_exact(bytes)?;
                crc.update(bytes);
                LE::read_u64_into(bytes, hashes);
                each(hashes);
                left -= count as u64;
            }
            if crc.finalize() != self.log_crc {
                return Err(Error::corrupt("the log is damaged: it fails its checksum"));
            }
            Ok(())
        };
        read().map_err(|error| required(error, &path))
    }

    fn append_to_log(&self, directory: &LockedDirectory, hashes: &[u64]) -> Result<Self> {
        let path = log_path(&directory.path, self.number);
        let append = || {
            let (first, start) = (self.logged == 0, self.logged * HASH_LEN);
            let mut file = File::options().write(true).create(first).truncate(false).open(&path)?;
            directory.confirm()?;
            self.require_log_len(file.metadata()?.len())?;
            file.set_len(start)?;
            file.seek(SeekFrom::Start(start))?;
            let mut crc = crc32fast::Hasher::new_with_initial(self.log_crc);
            for chunk in hashes.chunks(LOG_CHUNK) {
                let mut bytes = vec![0; size_of_val(chunk)];
                LE::write_u64_into(chunk, &mut bytes);
                crc.update(&bytes);
                file.write_all(&bytes)?;
            }
            file.sync_data()?;
            if first {
                sync_directory(&directory.path)?;
            }
            Ok(Self { logged: self.logged + hashes.len() as u64, log_crc: crc.finalize(), ..*self })
        };
        append().map_err(|error| required(error, &path))
    }

    fn require_log_len(&self, len: u64) -> Result<()> {
        let saved = self.logged * HASH_LEN;
        if len < saved {
            return Err(Error::corrupt(format!(
                "the log is damaged: it is cut short, to {len} of the {saved} bytes saved"
            )));
        }
        Ok(())
    }
}

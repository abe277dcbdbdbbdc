//! The manifest: the one file that says which keys a state holds. Replacing it is a checkpoint.

use std::io::{self, Read};
use std::path::Path;

use byteorder::{LE, ReadBytesExt};

use super::directory::{self, LockedDirectory, MAGIC, MANIFEST};
use crate::error::{Error, Result};
use crate::format::{Layout, Shape};

pub(super) const VERSION: u32 = 1;
pub(super) const MAX_CAPACITY: u64 = 10_000_000_000;

/// Below this, collisions of 64-bit hashes would pass the rate in states of a practical size.
const MIN_FPP: f64 = 1e-9;
/// 1,000 years of 365¼ days, in milliseconds.
const MAX_EXPIRE: u64 = 365_250 * 86_400_000;
/// A millisecond for each of a window's periods.
const MIN_EXPIRE: u64 = 4;
/// Times and file numbers stay below this, so that adding to them cannot overflow.
const HALF_RANGE: u64 = 1 << 63;

/// With `MAX_SPARE_BYTES`, this bounds a filter's size, far above what the lowest rate needs.
const MAX_BYTES_PER_KEY: u64 = 1024;
const MAX_SPARE_BYTES: u64 = 1 << 20;

const HEAD_LEN: usize = 48;
const ENTRY_LEN: usize = 72;
const CRC_LEN: usize = 4;
const MAX_LEN: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Settings {
    pub(super) fpp: f64,
    pub(super) capacity: u64,
    /// In milliseconds.
    pub(super) expire: Option<u64>,
}

impl Settings {
    pub(super) fn check(self) -> Result<(), String> {
        let Self { fpp, capacity, expire } = self;
        if !(MIN_FPP..1.0).contains(&fpp) {
            Err(format!(
                "a state's false-positive rate must be at least 1e-9 and below 1, not {fpp:?}"
            ))
        } else if !(1..=MAX_CAPACITY).contains(&capacity) {
            Err(format!("the capacity must be from 1 to {MAX_CAPACITY}, not {capacity}"))
        } else if expire.is_some_and(|window| !(MIN_EXPIRE..=MAX_EXPIRE).contains(&window)) {
            Err("the expiry must be from 4 milliseconds to 1,000 years".to_owned())
        } else {
            Ok(())
        }
    }
}

/// One filter: a file, a log of the hashes added since, or both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ManifestEntry {
    /// Names the file and the log. A rewritten filter gets a new one.
    pub(super) number: u64,
    pub(super) shape: Shape,
    pub(super) capacity: u64,
    pub(super) keys: u64,
    /// The part of the state's rate that is set aside for this filter.
    pub(super) fpp: f64,
    /// When it stops taking keys, in milliseconds since 1970; `u64::MAX` without an expiry.
    pub(super) closes: u64,
    /// The file's content checksum, if there is a file.
    pub(super) file: Option<u64>,
    pub(super) logged: u64,
    pub(super) log_crc: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Manifest {
    pub(super) settings: Settings,
    pub(super) next_number: u64,
    /// Oldest first.
    pub(super) entries: Vec<ManifestEntry>,
}

impl Manifest {
    pub(super) fn read(directory: &Path) -> Result<Self> {
        let path = directory.join(MANIFEST);
        let read = || {
            let mut bytes = Vec::new();
            crate::fs::open_regular(&path)?.0.take(MAX_LEN).read_to_end(&mut bytes)?;
            Self::decode(&bytes)
        };
        read().map_err(|error| directory::required(error, &path))
    }

    pub(super) fn publish(&self, directory: &LockedDirectory) -> Result<()> {
        directory.publish(&directory.path.join(MANIFEST), |out| Ok(out.write_all(&self.encode())?))
    }

    pub(super) fn lists(&self, number: u64) -> bool {
        self.entries.iter().any(|entry| entry.number == number)
    }

    pub(super) fn file_len(&self) -> u64 {
        (HEAD_LEN + self.entries.len() * ENTRY_LEN + CRC_LEN) as u64
    }

    fn encode(&self) -> Vec<u8> {
        let Settings { fpp, capacity, expire } = self.settings;
        let mut bytes = MAGIC.to_vec();
        bytes.extend([VERSION, self.entries.len() as u32].map(u32::to_le_bytes).as_flattened());
        let head = [fpp.to_bits(), capacity, expire.unwrap_or(0), self.next_number];
        bytes.extend(head.map(u64::to_le_bytes).as_flattened());
        for entry in &self.entries {
            let ManifestEntry { number, shape, capacity, keys, fpp, closes, file, logged, log_crc } =
                *entry;
            let (blocks, checksum) = (shape.blocks(), file.unwrap_or(0));
            let words = [number, blocks, capacity, keys, fpp.to_bits(), closes, checksum, logged];
            bytes.extend(words.map(u64::to_le_bytes).as_flattened());
            bytes.extend(log_crc.to_le_bytes());
            let layout = match shape.layout() {
                Layout::Line => 1,
                Layout::Page => 2,
                Layout::Ribbon => unreachable!("a state has only filters that take keys"),
            };
            bytes.extend([layout, shape.hash_count() as u8, file.is_some().into(), 0]);
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let (body, crc) = bytes
            .split_last_chunk::<CRC_LEN>()
            .filter(|(body, _)| body.len() >= MAGIC.len() + 4)
            .ok_or_else(|| damaged("it is cut short"))?;
        let mut fields =
            body.strip_prefix(MAGIC).ok_or_else(|| damaged("its magic number is wrong"))?;
        if crc32fast::hash(body) != u32::from_le_bytes(*crc) {
            return Err(damaged("it fails its checksum"));
        }
        let version = fields.read_u32::<LE>()?;
        if version != VERSION {
            return Err(Error::unsupported(format!(
                "the state is in format {version}, and this release reads format {VERSION}"
            )));
        }
        if body.len() < HEAD_LEN {
            return Err(damaged("it is cut short"));
        }
        let count = fields.read_u32::<LE>()?;
        let [fpp, capacity, expire, next_number] = words(&mut fields)?;
        if fields.len() as u64 != u64::from(count) * ENTRY_LEN as u64 {
            return Err(damaged("its length does not match its number of filters"));
        }
        let settings =
            Settings { fpp: f64::from_bits(fpp), capacity, expire: (expire > 0).then_some(expire) };
        settings.check().map_err(damaged)?;
        let entries = fields.chunks(ENTRY_LEN).map(decode_entry).collect::<Result<_>>()?;
        let manifest = Self { settings, next_number, entries };
        manifest.check().map(|()| manifest)
    }

    fn check(&self) -> Result<()> {
        let entries = &self.entries;
        let mut numbers: Vec<_> = entries.iter().map(|entry| entry.number).collect();
        numbers.sort_unstable();
        numbers.extend([self.next_number, HALF_RANGE]);
        let timed = |entry: &ManifestEntry| match self.settings.expire {
            Some(_) => entry.closes < HALF_RANGE,
            None => entry.closes == u64::MAX,
        };
        if !numbers.is_sorted_by(|a, b| a < b) {
            Err(damaged("its file numbers clash"))
        } else if !entries.is_sorted_by_key(|entry| entry.closes) || !entries.iter().all(timed) {
            Err(damaged("its times are out of order"))
        } else if entries.iter().map(|entry| entry.fpp).sum::<f64>() >= self.settings.fpp {
            Err(damaged("its filters use up more than its rate"))
        } else {
            Ok(())
        }
    }
}

fn decode_entry(mut fields: &[u8]) -> Result<ManifestEntry> {
    let [number, blocks, capacity, keys, fpp, closes, checksum, logged] = words(&mut fields)?;
    let (fpp, log_crc) = (f64::from_bits(fpp), fields.read_u32::<LE>()?);
    let contradiction = || damaged(format!("filter {number} contradicts itself"));
    let layout = match fields[0] {
        1 => Layout::Line,
        2 => Layout::Page,
        other => return Err(Error::unsupported(format!("layout {other} is unknown"))),
    };
    let shape = Shape::new(layout, fields[1].into(), blocks).map_err(damaged)?;
    let file = match fields[2..] {
        [0, 0] if checksum == 0 && logged == keys && keys > 0 => None,
        [1, 0] if logged <= keys => Some(checksum),
        _ => return Err(contradiction()),
    };
    // A filter without a file has no file length to check its size against, so use its capacity.
    let sound = (keys.max(1)..=MAX_CAPACITY).contains(&capacity)
        && shape.words_len() <= MAX_SPARE_BYTES + MAX_BYTES_PER_KEY * capacity
        && (logged > 0 || log_crc == 0)
        && fpp > 0.0;
    let entry = ManifestEntry { number, shape, capacity, keys, fpp, closes, file, logged, log_crc };
    sound.then_some(entry).ok_or_else(contradiction)
}

fn words<const N: usize>(fields: &mut &[u8]) -> io::Result<[u64; N]> {
    let mut words = [0; N];
    fields.read_u64_into::<LE>(&mut words).map(|()| words)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::corrupt(format!("the manifest is damaged: {cause}"))
}

//! Checksums and answer checks for fuzzyset's own files. The offsets are those of `spec/filter.md`.

use std::io;

use fuzzyset::{Answer, RangeSource, Reader};
use xxhash_rust::xxh3::Xxh3Default;

const HEADER_LEN: usize = 128;
const PAGE_LEN: usize = 4096;
const FRAME_LEN: usize = 16;
const LAYOUT: usize = 11;
const BLOOM_SIZE: usize = 24;
const WORD_COUNT: usize = 32;
pub const FILE_LEN: usize = 48;
const SECTIONS_OFFSET: usize = 56;
pub const CONTENT_CHECKSUM: usize = 88;
const HEADER_CRC: usize = 124;

/// Returns the file unchanged, with its checksums recomputed, and with its lengths recomputed too.
pub fn variants(file: &[u8]) -> Vec<Vec<u8>> {
    let mut all = vec![file.to_vec(), resealed(file, false), resealed(file, true)];
    all.dedup();
    all
}

/// Recomputes the checksums of `file`, and also its derived length fields if `lengths` is set.
pub fn resealed(file: &[u8], lengths: bool) -> Vec<u8> {
    let mut file = file.to_vec();
    if file.len() >= HEADER_LEN {
        seal_body(&mut file, lengths);
        let crc = crc32fast::hash(&file[..HEADER_CRC]);
        file[HEADER_CRC..HEADER_LEN].copy_from_slice(&crc.to_le_bytes());
    }
    file
}

fn seal_body(file: &mut [u8], lengths: bool) {
    let words_start = if file[LAYOUT] == 2 { PAGE_LEN } else { HEADER_LEN };
    let words_end = words_start + (get(file, BLOOM_SIZE) / 8).min(file.len());
    let pages = words_end.div_ceil(PAGE_LEN);
    let sections_start = words_end + 8 + pages * 4;
    if sections_start > file.len() {
        return;
    }
    if lengths {
        put(file, WORD_COUNT, (words_end - words_start) as u64 / 8);
        put(file, SECTIONS_OFFSET, sections_start as u64);
        put(file, FILE_LEN, file.len() as u64);
    }

    let mut content = Xxh3Default::new();
    content.update(&file[words_start..words_end]);
    let mut sections = Vec::new();
    let mut at = sections_start;
    while let Some(room) = file.len().checked_sub(at + FRAME_LEN) {
        let len = get(file, at + 8).min(room);
        if lengths {
            put(file, at + 8, len as u64);
        }
        let end = at + FRAME_LEN + len;
        content.update(&file[at..at + 4]);
        content.update(&file[at + 8..end]);
        sections.push(at..end);
        at = end;
    }
    let content = content.digest();
    put(file, CONTENT_CHECKSUM, content);
    put(file, words_end, content);

    let crc = |place: u64, bytes: &[u8]| {
        crc32fast::hash(&[&content.to_le_bytes(), &place.to_le_bytes(), bytes].concat())
            .to_le_bytes()
    };
    for page in 0..pages {
        let bytes = (page * PAGE_LEN).max(HEADER_LEN)..((page + 1) * PAGE_LEN).min(words_end);
        let crc = crc(page as u64, &file[bytes]);
        file[words_end + 8 + page * 4..][..4].copy_from_slice(&crc);
    }
    for section in sections {
        let section = &mut file[section];
        let crc = crc(u64::from(get(section, 0) as u32), &section[8..]);
        section[4..8].copy_from_slice(&crc);
    }
}

/// The 64-bit field at an offset.
pub fn get(file: &[u8], at: usize) -> usize {
    u64::from_le_bytes(file[at..at + 8].try_into().unwrap()) as usize
}

fn put(file: &mut [u8], at: usize, value: u64) {
    file[at..at + 8].copy_from_slice(&value.to_le_bytes());
}

/// Serves a slice as byte ranges, and panics at a read outside it.
pub struct Ranges<'a>(pub &'a [u8]);

impl RangeSource for Ranges<'_> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.len() as u64)
    }

    fn read_range(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        into.copy_from_slice(&self.0[offset as usize..][..into.len()]);
        Ok(())
    }
}

/// The answers for `keys`, which must be the same in a batch and one by one.
pub fn answers(reader: &Reader<'_>, keys: &[impl AsRef<[u8]>]) -> Vec<Answer> {
    let batch = reader.contains_keys(keys);
    assert_eq!(Vec::from_iter(keys.iter().map(|key| reader.contains(key))), batch);
    batch
}

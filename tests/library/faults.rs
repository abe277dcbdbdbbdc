//! The ways to damage a filter or a catalog, at the offsets that `spec/filter.md` gives.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const HEADER: usize = 128;
const PAGE: usize = 4096;

/// Files up to this length are read, not mapped.
pub const MAX_UNMAPPED: usize = 64 << 10;

pub struct Fault {
    pub name: String,
    pub bytes: Vec<u8>,
    /// The pages that must fail their checksums, if the file opens.
    pub pages: BTreeSet<u64>,
}

/// A sound file, and another of the same shape to take pages from.
pub struct Victim<'a> {
    pub sound: &'a [u8],
    pub other: &'a [u8],
    /// Between the header and the seal, flips and cuts are tried only at this interval.
    /// A Bloom filter's set bits, a ribbon's first words and all other bytes are tried in full.
    pub stride: usize,
}

impl Victim<'_> {
    fn words_end(&self) -> usize {
        let words = u64::from_le_bytes(self.sound[32..40].try_into().unwrap()) as usize;
        words * 8 + if self.sound[11] == 2 { PAGE } else { HEADER }
    }

    fn page_count(&self) -> usize {
        self.words_end().div_ceil(PAGE)
    }

    fn page(&self, page: usize) -> Range<usize> {
        (page * PAGE).max(HEADER)..((page + 1) * PAGE).min(self.words_end())
    }

    fn checksum(&self, page: usize) -> Range<usize> {
        let start = self.words_end() + 8 + 4 * page;
        start..start + 4
    }

    fn changed_pages(&self, bytes: &[u8]) -> BTreeSet<u64> {
        let differs = |range: Range<usize>| bytes.get(range.clone()) != Some(&self.sound[range]);
        let seal = self.words_end()..self.words_end() + 8;
        let changed = |&page: &usize| {
            differs(0..HEADER)
                || differs(self.page(page))
                || differs(self.checksum(page))
                || (page == 0 && differs(seal.clone()))
        };
        (0..self.page_count()).filter(changed).map(|page| page as u64).collect()
    }

    /// Calls `check` with each fault in turn, and prints how many of each kind there were.
    pub fn each_fault(&self, title: &str, mut check: impl FnMut(&Fault)) {
        let mut counts = BTreeMap::<&str, usize>::new();
        let mut inflict = |kind, place: usize, change: &dyn Fn(&mut Vec<u8>)| {
            let mut bytes = self.sound.to_vec();
            change(&mut bytes);
            if bytes != self.sound {
                *counts.entry(kind).or_default() += 1;
                let pages = self.changed_pages(&bytes);
                check(&Fault { name: format!("{title}: {kind} at {place}"), bytes, pages });
            }
        };
        let (len, outside) = (self.sound.len(), |byte| !(HEADER..self.words_end()).contains(&byte));
        let vital = |byte: usize, mask: u8| match self.sound[11] {
            3 => byte - self.page(byte / PAGE).start < 8,
            _ => self.sound[byte] & mask != 0,
        };
        for bit in 0..len * 8 {
            let (byte, mask) = (bit / 8, 1 << (bit % 8));
            if outside(byte) || vital(byte, mask) || bit % self.stride == 0 {
                inflict("flip", bit, &|bytes| bytes[byte] ^= mask);
            }
        }
        for cut in (0..len).filter(|&cut| outside(cut) || cut % self.stride == 0 || cut % PAGE == 0)
        {
            inflict("cut", cut, &|bytes| bytes.truncate(cut));
        }
        for more in [&[0][..], b"\n", &[0; 16], &[0xff; PAGE], self.sound] {
            inflict("append", more.len(), &|bytes| bytes.extend(more));
        }

        let splice = |bytes: &mut Vec<u8>, parts: &[Range<usize>]| {
            parts
                .iter()
                .for_each(|part| bytes[part.clone()].copy_from_slice(&self.other[part.clone()]));
        };
        for page in 0..self.page_count() {
            // Damage a page alone, and then the page together with its checksum.
            for count in [1, 2] {
                let parts = &[self.page(page), self.checksum(page)][..count];
                inflict("zero", page, &|bytes| {
                    parts.iter().for_each(|part| bytes[part.clone()].fill(0))
                });
                inflict("splice", page, &|bytes| splice(bytes, parts));
                for second in (page + 1..self.page_count()).take(3) {
                    inflict("swap", page, &|bytes| {
                        for (first, second) in
                            parts.iter().zip([self.page(second), self.checksum(second)])
                        {
                            let (before, after) = bytes.split_at_mut(second.start);
                            let len = first.len().min(second.len());
                            before[first.start..][..len].swap_with_slice(&mut after[..len]);
                        }
                    });
                }
            }
        }
        // Zeroing a whole disk page also destroys the header or the checksums that lie in it.
        for start in (0..len).step_by(PAGE) {
            inflict("zero", start, &|bytes| bytes[start..len.min(start + PAGE)].fill(0));
        }
        let first_page = [0..HEADER, self.page(0), self.checksum(0)];
        (1..=3).for_each(|count| {
            inflict("splice with header", count, &|bytes| splice(bytes, &first_page[..count]))
        });
        println!("{title}, {len} bytes: {} faults, {counts:?}", counts.values().sum::<usize>());
    }
}

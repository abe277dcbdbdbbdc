//! A filter's file: header, words, page checksums and sections.

use std::ops::Range;

use twox_hash::XxHash3_64;

use super::hashing::{bound_crc, crc32, murmur3, overlap, part, salt};
use super::prefix::Prefixes;
use super::ribbon::{FirstWord, Ribbon};
use super::sketch::decode_sketch;
use super::{
    FILTER, GOLDEN_RATIO, LINE, MEMBERS, MURMUR3, PAGE, RANGE_FILTER, RIBBON, SKETCH, XXH3,
};
use super::{Refusal, Section, bit, number, require, set_bit};

/// The header's fields that a writer chooses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameters {
    pub magic: [u8; 8],
    pub hash: u8,
    pub seed: u32,
    pub layout: u8,
    /// The number of hashes per key. A ribbon stores its `spare` field here.
    pub hash_count: u32,
    /// The size in units of [`Parameters::block_len`]: in a ribbon, `word_count`.
    pub blocks: usize,
    pub key_count: u64,
    pub key_count_kind: u8,
    pub segment_id: [u8; 16],
    pub key_schema: u64,
    pub prefixes: Option<Prefixes>,
    /// Header bytes 97 to 120 of a range filter.
    pub ranges: Option<[u8; 24]>,
    /// The value of each padding byte. It is 0, except in tests of a reader.
    pub padding: u8,
}

impl Parameters {
    pub fn hash(&self, key: &[u8]) -> u64 {
        match self.hash {
            XXH3 => XxHash3_64::oneshot_with_seed(self.seed.into(), key),
            _ => murmur3(key, self.seed),
        }
    }

    /// The hash of the prefix of `bytes`, if there is a rule and it gives them one.
    pub fn prefix_hash(&self, bytes: &[u8]) -> Option<u64> {
        self.prefixes?.hash(bytes, |prefix| self.hash(prefix))
    }

    /// Every hash that the words hold for `keys`.
    pub fn entries(&self, keys: &[Vec<u8>]) -> Vec<u64> {
        keys.iter()
            .flat_map(|key| [Some(self.hash(key)), self.prefix_hash(key)])
            .flatten()
            .collect()
    }

    /// The words come in whole units of this many bytes.
    pub fn block_len(&self) -> usize {
        unit(self.layout)
    }

    pub fn ribbon(&self) -> Option<Ribbon> {
        let ribbon = Ribbon { word_count: self.blocks, spare: self.hash_count as usize };
        (self.layout == RIBBON).then_some(ribbon)
    }

    pub fn positions(&self, hash: u64) -> Vec<usize> {
        let sources = [hash as u32, (hash.wrapping_mul(GOLDEN_RATIO) >> 32) as u32];
        let shift = if self.layout == LINE { 23 } else { 17 };
        let position = |i| (sources[i as usize / 16].wrapping_mul(salt(i)) >> shift) as usize;
        (0..self.hash_count).map(position).collect()
    }

    /// The words of a filter of `blocks` blocks that holds `hashes`.
    pub fn words(&self, blocks: usize, hashes: &[u64]) -> Vec<u8> {
        let mut words = vec![0; blocks * self.block_len()];
        for &hash in hashes {
            let block = &mut words[part(hash, blocks) * self.block_len()..];
            self.positions(hash).into_iter().for_each(|position| set_bit(block, position));
        }
        words
    }

    /// ORs the projection of `from` into `into`.
    pub fn project(&self, from: &[u8], into: &mut [u8]) {
        let len = self.block_len();
        let (old_blocks, new_blocks) = (from.len() / len, into.len() / len);
        for new in 0..new_blocks {
            for old in overlap(new, new_blocks, old_blocks) {
                (0..len).for_each(|byte| into[new * len + byte] |= from[old * len + byte]);
            }
        }
    }

    pub fn words_range(&self) -> Range<usize> {
        let start = self.block_len().max(128);
        start..start + self.blocks * self.block_len()
    }

    pub fn page_count(&self) -> usize {
        self.words_range().end.div_ceil(4096)
    }

    fn page_range(&self, page: usize) -> Range<usize> {
        (page * 4096).max(128)..(page * 4096 + 4096).min(self.words_range().end)
    }

    pub fn sections_offset(&self) -> usize {
        self.words_range().end + 8 + 4 * self.page_count()
    }

    /// The whole file.
    pub fn write(&self, words: &[u8], sections: &[Section]) -> Vec<u8> {
        let content = content_checksum(words, sections);
        let mut file = vec![self.padding; self.words_range().start];
        file.extend(words);
        file.extend(content.to_le_bytes());
        for page in 0..self.page_count() {
            file.extend(bound_crc(content, page as u64, &file[self.page_range(page)]));
        }
        for (kind, payload) in sections {
            let counted = [&(payload.len() as u64).to_le_bytes(), &payload[..]].concat();
            file.extend(kind.to_le_bytes());
            file.extend(bound_crc(content, u64::from(*kind), &counted));
            file.extend(counted);
        }
        let mut header = self.magic.to_vec();
        header.extend([1, 0, self.hash, self.layout, self.prefixes.is_some().into(), 0, 0, 0]);
        header.extend([self.seed, self.hash_count].map(u32::to_le_bytes).concat());
        let [bytes, len, offset] =
            [words.len(), file.len(), self.sections_offset()].map(|n| n as u64);
        header.extend(
            [bytes * 8, bytes / 8, self.key_count, len, offset].map(u64::to_le_bytes).concat(),
        );
        header.extend(self.segment_id);
        header.extend([self.key_schema, content].map(u64::to_le_bytes).concat());
        header.push(self.key_count_kind);
        header.extend(self.prefixes.into_iter().flat_map(Prefixes::bytes));
        header.extend(self.ranges.into_iter().flatten());
        header.resize(124, 0);
        header.extend(crc32(&header).to_le_bytes());
        file[..128].copy_from_slice(&header);
        file
    }
}

fn unit(layout: u8) -> usize {
    match layout {
        LINE => 64,
        PAGE => 4096,
        _ => 8,
    }
}

fn content_checksum(words: &[u8], sections: &[Section]) -> u64 {
    let mut content = words.to_vec();
    for (kind, payload) in sections {
        content.extend(kind.to_le_bytes());
        content.extend((payload.len() as u64).to_le_bytes());
        content.extend(payload);
    }
    XxHash3_64::oneshot(&content)
}

/// A file whose header has been validated.
pub struct File<'a> {
    pub parameters: Parameters,
    pub content_checksum: u64,
    bytes: &'a [u8],
}

impl<'a> File<'a> {
    pub fn open(magic: [u8; 8], bytes: &'a [u8]) -> Result<Self, Refusal> {
        use Refusal::{Corrupt, NotAFilter, Unsupported};
        let field = |offset: usize, len: usize| number(&bytes[offset..offset + len]);
        require(!bytes.is_empty() && magic.starts_with(&bytes[..bytes.len().min(8)]), NotAFilter)?;
        require(bytes.len() >= 128 && u64::from(crc32(&bytes[..124])) == field(124, 4), Corrupt)?;
        require(field(8, 2) == 1 && field(12, 4) <= u64::from(magic == FILTER), Unsupported)?;
        require(matches!(bytes[10], XXH3 | MURMUR3), Unsupported)?;
        let layouts = if magic == FILTER { &[LINE, PAGE, RIBBON][..] } else { &[LINE] };
        require(layouts.contains(&bytes[11]), Unsupported)?;
        let prefixes = (field(12, 4) == 1).then(|| Prefixes::read(bytes)).transpose()?;
        let ranges = (magic == RANGE_FILTER).then(|| bytes[97..121].try_into().unwrap());
        let is_legal = |stated| super::ranges::is_legal(&stated, field(24, 8) / 8, field(40, 8));
        require(ranges.is_none_or(is_legal), Corrupt)?;
        let reserved = &bytes[prefixes.map(|_| 112).or(ranges.map(|_| 121)).unwrap_or(97)..124];
        require(reserved.iter().all(|&byte| byte == 0), Corrupt)?;
        let (bits, block_bits) = (field(24, 8), unit(bytes[11]) as u64 * 8);
        require(bits % block_bits == 0 && (1..=1 << 43).contains(&bits), Corrupt)?;
        require(field(32, 8) == bits / 64 && bits / 8 < bytes.len() as u64, Corrupt)?;
        require(bytes[96] < 3 || (bytes[96] == 3 && field(40, 8) == 0), Corrupt)?;
        let parameters = Parameters {
            magic,
            hash: bytes[10],
            seed: field(16, 4) as u32,
            layout: bytes[11],
            hash_count: field(20, 4) as u32,
            blocks: (bits / block_bits) as usize,
            key_count: field(40, 8),
            key_count_kind: bytes[96],
            segment_id: bytes[64..80].try_into().unwrap(),
            key_schema: field(80, 8),
            prefixes,
            ranges,
            padding: if bytes[11] == PAGE { bytes[128] } else { 0 },
        };
        let hash_count_is_legal = (1..=32).contains(&parameters.hash_count);
        require(parameters.ribbon().map_or(hash_count_is_legal, Ribbon::is_legal), Corrupt)?;
        require(field(56, 8) == parameters.sections_offset() as u64, Corrupt)?;
        require(field(48, 8) == bytes.len() as u64 && field(48, 8) >= field(56, 8), Corrupt)?;
        Ok(Self { parameters, content_checksum: field(88, 8), bytes })
    }

    pub fn words(&self) -> &'a [u8] {
        &self.bytes[self.parameters.words_range()]
    }

    pub fn page_is_sound(&self, page: usize) -> bool {
        let (seal, checksums) = self.bytes[self.parameters.words_range().end..].split_at(8);
        let covered = &self.bytes[self.parameters.page_range(page)];
        (page > 0 || number(seal) == self.content_checksum)
            && checksums[4 * page..][..4] == bound_crc(self.content_checksum, page as u64, covered)
            && (self.parameters.layout != RIBBON || FirstWord::of(covered).is_some())
    }

    /// For each key, true for MAYBE and false for NO.
    pub fn answers(&self, keys: &[Vec<u8>]) -> Vec<bool> {
        self.look_up(keys.iter().map(|key| Some(self.parameters.hash(key))))
    }

    /// For each string, whether a key may start with it.
    pub fn prefix_answers(&self, starts: &[Vec<u8>]) -> Vec<bool> {
        self.look_up(starts.iter().map(|start| self.parameters.prefix_hash(start)))
    }

    fn look_up(&self, hashes: impl Iterator<Item = Option<u64>>) -> Vec<bool> {
        let p = &self.parameters;
        let sound: Vec<bool> = (0..p.page_count()).map(|page| self.page_is_sound(page)).collect();
        let answer = |hash| {
            if let Some(ribbon) = p.ribbon() {
                let page = ribbon.block_of(hash);
                let block = ribbon.block(self.words(), page);
                return !sound[page] || FirstWord::of(block).unwrap().holds(block, hash);
            }
            let block = p.words_range().start + part(hash, p.blocks) * p.block_len();
            !sound[block / 4096]
                || p.positions(hash).iter().all(|&at| bit(&self.bytes[block..], at))
        };
        hashes.map(|hash| hash.is_none_or(answer)).collect()
    }

    pub fn sections(&self) -> Result<Vec<Section>, Refusal> {
        let mut rest = &self.bytes[self.parameters.sections_offset()..];
        let mut sections: Vec<Section> = Vec::new();
        while !rest.is_empty() {
            let fits = rest.len() >= 16 && number(&rest[8..16]) <= rest.len() as u64 - 16;
            require(fits, Refusal::Corrupt)?;
            let (kind, end) = (number(&rest[..4]) as u32, 16 + number(&rest[8..16]) as usize);
            let crc = bound_crc(self.content_checksum, kind.into(), &rest[8..end]);
            let (payload, first) = (&rest[16..end], sections.iter().all(|seen| seen.0 != kind));
            let valid = match kind {
                SKETCH => first && decode_sketch(payload).is_some(),
                MEMBERS => first && payload.len() % 32 == 8,
                _ => true,
            };
            require(rest[4..8] == crc && valid, Refusal::Corrupt)?;
            sections.push((kind, payload.to_vec()));
            rest = &rest[end..];
        }
        Ok(sections)
    }

    pub fn verify(&self) -> Result<(), Refusal> {
        let sound = (0..self.parameters.page_count()).all(|page| self.page_is_sound(page));
        let content = content_checksum(self.words(), &self.sections()?);
        require(sound && content == self.content_checksum, Refusal::Corrupt)
    }
}

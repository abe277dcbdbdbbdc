//! A slow, plain reader and writer of format 1, as `filter.md` and `catalog.md` define it.
//!
//! It shares no code with the library, which `tests/golden` holds to it byte for byte. Its one
//! dependency is XXH3, from another crate than the library's.

use std::ops::Range;

use twox_hash::XxHash3_64;

pub const FILTER: [u8; 8] = *b"\x89FZS\r\n\x1a\n";
pub const CATALOG: [u8; 8] = *b"\x89FZC\r\n\x1a\n";
pub const XXH3: u8 = 1;
pub const MURMUR3: u8 = 2;
pub const LINE: u8 = 1;
pub const PAGE: u8 = 2;
pub const SKETCH: u32 = 1;
pub const MEMBERS: u32 = 2;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// A section's type and payload.
pub type Section = (u32, Vec<u8>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotAFilter,
    Corrupt,
    Unsupported,
}

fn require(holds: bool, otherwise: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// The little-endian number in up to eight bytes.
fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn bit(bytes: &[u8], index: usize) -> bool {
    bytes[index / 8] >> (index % 8) & 1 == 1
}

fn set_bit(bytes: &mut [u8], index: usize) {
    bytes[index / 8] |= 1 << (index % 8);
}

pub fn crc32(bytes: &[u8]) -> u32 {
    let step = |crc: u32, _| if crc & 1 == 1 { crc >> 1 ^ 0xedb8_8320 } else { crc >> 1 };
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step))
}

fn bound_crc(content: u64, place: u64, bytes: &[u8]) -> [u8; 4] {
    crc32(&[&content.to_le_bytes(), &place.to_le_bytes(), bytes].concat()).to_le_bytes()
}

/// The first half of MurmurHash3 x64 128.
pub fn murmur3(key: &[u8], seed: u32) -> u64 {
    let (c1, c2) = (0x87c3_7b91_1142_53d5_u64, 0x4cf5_ad43_2745_937f_u64);
    let (mut h1, mut h2) = (u64::from(seed), u64::from(seed));
    for chunk in key.chunks(16) {
        let (low, high) = chunk.split_at(chunk.len().min(8));
        let k1 = number(low).wrapping_mul(c1).rotate_left(31).wrapping_mul(c2);
        let k2 = number(high).wrapping_mul(c2).rotate_left(33).wrapping_mul(c1);
        if chunk.len() < 16 {
            (h1, h2) = (h1 ^ k1, h2 ^ k2);
        } else {
            h1 = (h1 ^ k1).rotate_left(27).wrapping_add(h2);
            h1 = h1.wrapping_mul(5).wrapping_add(0x52dc_e729);
            h2 = (h2 ^ k2).rotate_left(31).wrapping_add(h1);
            h2 = h2.wrapping_mul(5).wrapping_add(0x3849_5ab5);
        }
    }
    let finish = |h: u64| {
        let h = (h ^ h >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
        let h = (h ^ h >> 33).wrapping_mul(0xc4ce_b9fe_1a85_ec53);
        h ^ h >> 33
    };
    let (h1, h2) = (h1 ^ key.len() as u64, h2 ^ key.len() as u64);
    let h1 = h1.wrapping_add(h2);
    finish(h1).wrapping_add(finish(h2.wrapping_add(h1)))
}

pub fn salt(index: u32) -> u32 {
    let z = GOLDEN_RATIO.wrapping_mul(u64::from(index) + 1);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (z ^ z >> 31) as u32 | 1
}

pub fn part(hash: u64, parts: usize) -> usize {
    ((u128::from(hash) * parts as u128) >> 64) as usize
}

/// Those of `others` parts of the hash space that overlap part `index` of `parts`.
pub fn overlap(index: usize, parts: usize, others: usize) -> Range<usize> {
    let (index, parts, others) = (index as u128, parts as u128, others as u128);
    (index * others / parts) as usize..((index + 1) * others).div_ceil(parts) as usize
}

/// The header's fields that a writer chooses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameters {
    pub magic: [u8; 8],
    pub hash: u8,
    pub seed: u32,
    pub layout: u8,
    pub hash_count: u32,
    pub blocks: usize,
    pub key_count: u64,
    pub key_count_kind: u8,
    pub segment_id: [u8; 16],
    pub key_schema: u64,
}

impl Parameters {
    pub fn hash(&self, key: &[u8]) -> u64 {
        match self.hash {
            XXH3 => XxHash3_64::oneshot_with_seed(self.seed.into(), key),
            _ => murmur3(key, self.seed),
        }
    }

    pub fn block_len(&self) -> usize {
        if self.layout == LINE { 64 } else { 4096 }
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
        let mut file = vec![0; self.words_range().start];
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
        header.extend([1, 0, self.hash, self.layout, 0, 0, 0, 0]);
        header.extend([self.seed, self.hash_count].map(u32::to_le_bytes).concat());
        let [bytes, len, offset] =
            [words.len(), file.len(), self.sections_offset()].map(|n| n as u64);
        header.extend(
            [bytes * 8, bytes / 8, self.key_count, len, offset].map(u64::to_le_bytes).concat(),
        );
        header.extend(self.segment_id);
        header.extend([self.key_schema, content].map(u64::to_le_bytes).concat());
        header.push(self.key_count_kind);
        header.resize(124, 0);
        header.extend(crc32(&header).to_le_bytes());
        file[..128].copy_from_slice(&header);
        file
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

/// A file whose header has passed.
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
        require(field(8, 2) == 1 && field(12, 4) == 0, Unsupported)?;
        require(matches!(bytes[10], XXH3 | MURMUR3), Unsupported)?;
        require(bytes[11] == LINE || (bytes[11] == PAGE && magic == FILTER), Unsupported)?;
        let (bits, block_bits) = (field(24, 8), if bytes[11] == LINE { 512 } else { 32_768 });
        require(bytes[97..124] == [0; 27] && (1..=32).contains(&field(20, 4)), Corrupt)?;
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
        };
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
    }

    /// For each key, true for MAYBE and false for NO.
    pub fn answers(&self, keys: &[Vec<u8>]) -> Vec<bool> {
        let p = &self.parameters;
        let sound: Vec<bool> = (0..p.page_count()).map(|page| self.page_is_sound(page)).collect();
        let answer = |hash| {
            let block = p.words_range().start + part(hash, p.blocks) * p.block_len();
            !sound[block / 4096]
                || p.positions(hash).iter().all(|&at| bit(&self.bytes[block..], at))
        };
        keys.iter().map(|key| answer(p.hash(key))).collect()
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

/// The 16,384 registers of the sketch of `hashes`.
pub fn registers(hashes: &[u64]) -> Vec<u8> {
    let mut registers = vec![0; 1 << 14];
    for &hash in hashes {
        let register = &mut registers[(hash >> 50) as usize];
        *register = ((hash << 14).leading_zeros().min(50) as u8 + 1).max(*register);
    }
    registers
}

pub fn encode_sketch(registers: &[u8]) -> Vec<u8> {
    let rank = |index: usize| u32::from(registers[index]);
    let used: Vec<usize> = (0..1 << 14).filter(|&index| rank(index) > 0).collect();
    let dense = used.len() >= 4096;
    let groups: Vec<u32> = if dense {
        (0..4096).map(|group| (0..4).map(|i| rank(4 * group + i) << (6 * i)).sum()).collect()
    } else {
        used.into_iter().map(|index| (index as u32) << 6 | rank(index)).collect()
    };
    let mut payload = vec![14, dense.into()];
    groups.iter().for_each(|group| payload.extend(&group.to_le_bytes()[..3]));
    payload
}

pub fn decode_sketch(payload: &[u8]) -> Option<Vec<u8>> {
    let mut registers = vec![0; 1 << 14];
    for (index, group) in payload.get(2..)?.chunks(3).map(number).enumerate() {
        if payload[1] == 0 {
            *registers.get_mut(group as usize >> 6)? = group as u8 & 63;
        } else {
            for i in 0..4 {
                *registers.get_mut(4 * index + i)? = (group >> (6 * i)) as u8 & 63;
            }
        }
    }
    let valid = registers.iter().all(|&rank| rank <= 51) && encode_sketch(&registers) == payload;
    valid.then_some(registers)
}

/// The distinct keys that a sketch's registers stand for.
pub fn estimate(registers: &[u8]) -> f64 {
    let m = registers.len() as f64;
    let x = registers.iter().filter(|&&rank| rank == 0).count() as f64 / m;
    if x == 1.0 {
        return 0.0;
    }
    let sigma = x + (1..30).map(|j| x.powi(1 << j) * 2f64.powi(j - 1)).sum::<f64>();
    let used = registers.iter().filter(|&&rank| rank > 0).map(|&rank| 0.5f64.powi(rank.into()));
    m * m / (2.0 * std::f64::consts::LN_2 * (m * sigma + used.sum::<f64>()))
}

/// What a catalog records of a filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    pub segment_id: [u8; 16],
    pub content_checksum: u64,
    pub blocks: usize,
}

/// The first column of each member, and the bits in a row.
fn columns(members: &[Member], stripes: usize) -> (Vec<usize>, usize) {
    let (mut firsts, mut next) = (Vec::new(), 0);
    for member in members {
        firsts.push(next);
        next += (member.blocks - 1).div_ceil(stripes) + 1;
    }
    (firsts, next.next_multiple_of(64))
}

/// The catalog of `line` filters that share a hash, seed, hash count and key schema.
pub fn write_catalog(filters: &[File], stripes: usize) -> Vec<u8> {
    let (mut members, mut payload) = (Vec::new(), (stripes as u64).to_le_bytes().to_vec());
    for filter in filters {
        let Parameters { segment_id, blocks, .. } = filter.parameters;
        members.push(Member { segment_id, content_checksum: filter.content_checksum, blocks });
        payload.extend(segment_id);
        payload.extend([filter.content_checksum, blocks as u64].map(u64::to_le_bytes).concat());
    }
    let (firsts, row_bits) = columns(&members, stripes);
    let mut words = vec![0; stripes * 64 * row_bits];
    for (filter, first) in filters.iter().zip(firsts) {
        for stripe in 0..stripes {
            for (rank, block) in overlap(stripe, stripes, filter.parameters.blocks).enumerate() {
                for row in (0..512).filter(|row| bit(filter.words(), block * 512 + row)) {
                    set_bit(&mut words, (stripe * 512 + row) * row_bits + first + rank);
                }
            }
        }
    }
    let parameters = Parameters {
        magic: CATALOG,
        blocks: words.len() / 64,
        key_count: 0,
        key_count_kind: 0,
        segment_id: [0; 16],
        ..filters[0].parameters
    };
    parameters.write(&words, &[(MEMBERS, payload)])
}

/// A catalog whose header and sections have passed.
pub struct Catalog<'a> {
    pub file: File<'a>,
    pub stripes: usize,
    pub members: Vec<Member>,
}

impl<'a> Catalog<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, Refusal> {
        let file = File::open(CATALOG, bytes)?;
        let section = file.sections()?.into_iter().find(|(kind, _)| *kind == MEMBERS);
        let (_, payload) = section.ok_or(Refusal::Corrupt)?;
        // No count can pass the catalog's own number of blocks, which keeps the sums small.
        let count = |bytes| {
            let in_range = (1..=file.parameters.blocks as u64).contains(&number(bytes));
            require(in_range, Refusal::Corrupt).map(|()| number(bytes) as usize)
        };
        let (stripes, mut members) = (count(&payload[..8])?, Vec::new());
        for record in payload[8..].chunks(32) {
            members.push(Member {
                segment_id: record[..16].try_into().unwrap(),
                content_checksum: number(&record[16..24]),
                blocks: count(&record[24..])?,
            });
        }
        let blocks = columns(&members, stripes).1.checked_mul(stripes);
        require(blocks == Some(file.parameters.blocks), Refusal::Corrupt)?;
        Ok(Self { file, stripes, members })
    }

    /// For each key, the members that may hold it.
    pub fn candidates(&self, keys: &[Vec<u8>]) -> Vec<Vec<usize>> {
        let p = &self.file.parameters;
        let sound: Vec<bool> =
            (0..p.page_count()).map(|page| self.file.page_is_sound(page)).collect();
        let (firsts, row_bits) = columns(&self.members, self.stripes);
        let row_is_sound =
            |&row: &usize| (row..row + row_bits).all(|at| sound[(128 + at / 8) / 4096]);
        let candidates = |hash| {
            let stripe = part(hash, self.stripes);
            let rows: Vec<_> =
                p.positions(hash).iter().map(|row| (stripe * 512 + row) * row_bits).collect();
            let damaged = !rows.iter().all(row_is_sound);
            let maybe = |&member: &usize| {
                let blocks = self.members[member].blocks;
                let rank = part(hash, blocks) - overlap(stripe, self.stripes, blocks).start;
                damaged
                    || rows.iter().all(|row| bit(self.file.words(), row + firsts[member] + rank))
            };
            (0..self.members.len()).filter(maybe).collect()
        };
        keys.iter().map(|key| candidates(p.hash(key))).collect()
    }
}

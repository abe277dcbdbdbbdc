//! A catalog: many filters transposed into one file.

use super::filter::{File, Parameters};
use super::hashing::{overlap, part};
use super::{CATALOG, MEMBERS, Refusal, bit, number, require, set_bit};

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

/// The catalog of `line` filters that share a hash, seed and key schema.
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
        hash_count: filters.iter().map(|filter| filter.parameters.hash_count).min().unwrap(),
        blocks: words.len() / 64,
        key_count: 0,
        key_count_kind: 0,
        segment_id: [0; 16],
        prefixes: None,
        ..filters[0].parameters
    };
    parameters.write(&words, &[(MEMBERS, payload)])
}

/// A catalog whose header and sections have been validated.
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
        // A count may not exceed the catalog's own number of blocks, so the sums cannot overflow.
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

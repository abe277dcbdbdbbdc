//! A *pack* holds the filters of many parts, arranged so that one read asks them all about a key.
//! `spec/index.md` defines its bytes.
//!
//! In every layout, a filter's blocks are in the order of their hashes. So the hash space is cut
//! into *stripes*, and a pack has each member's blocks of the first stripe, then each member's of
//! the second, and so on. Members of similar sizes form a *band*, which has its own stripes.

mod lookups;
mod pages;
mod sift;

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};

use self::pages::{PageReader, PageWriter};
pub(super) use self::sift::{Question, Sieve, ones, sift};
use super::store::{FieldStore, layout_named, pack_name};
use crate::error::{Error, Result};
use crate::format::{Header, Kind, PAGE_LEN, Shape, Span, part_of};
use crate::records::Digest;
use crate::storage::Version;
use crate::{Builder, Layout};

const MAGIC: &[u8; 8] = b"\x89FZK\r\n\x1a\n";

/// A band whose stripes are shorter than this takes in members of any size.
const SHORT_STRIPE_LEN: u64 = 128 << 10;

/// Past that length, a member with more blocks than this in each stripe starts a new band.
const MAX_BLOCKS_IN_STRIPE: u64 = 8;

/// No pack is this long, and no sum of such lengths overflows.
const MAX_LEN: u64 = 1 << 48;

/// What a manifest says about a pack. The pack's file has only the words of the filters.
#[derive(Clone, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub(super) struct Pack {
    /// Chosen at random. It names the file, and each of the file's checksums covers it.
    pub(super) id: [u8; 16],
    /// The version that the file was published with, if its storage guards it against damage.
    pub(super) version: Option<Version>,
    pub(super) fpp: f64,
    pub(super) layout: String,
    /// Each band's members, after the binary logarithm of its number of stripes.
    bands: Vec<(u8, Vec<Member>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub(super) struct Member {
    pub(super) digest: Digest,
    /// The places that a hash can pick: blocks, or the words of a ribbon.
    positions: u64,
    /// The hash count, or a ribbon's spare words.
    detail: u16,
}

impl Member {
    fn shape(self, layout: Layout) -> Result<Shape> {
        match layout {
            Layout::Ribbon => Span::new(self.positions)?.shape(self.len(layout)),
            _ => Shape::new(layout, self.detail.into(), self.positions),
        }
    }

    /// The bytes of its words.
    pub(super) fn len(self, layout: Layout) -> u64 {
        let spare = if layout == Layout::Ribbon { self.detail } else { 0 };
        (self.positions + u64::from(spare)) * layout.block_len() as u64
    }

    /// A band may have no more stripes than this, or some would get no block of the member.
    fn most_stripes(self, layout: Layout) -> u64 {
        (self.positions * layout.block_len() as u64 / block_len(layout)).max(1)
    }
}

/// The bytes that a lookup needs, which in a ribbon are a page.
#[inline]
fn block_len(layout: Layout) -> u64 {
    if layout == Layout::Line { layout.block_len() as u64 } else { PAGE_LEN }
}

/// A part's filter, in memory.
pub(super) struct Filter {
    pub(super) member: Member,
    pub(super) words: Vec<u8>,
}

impl Filter {
    pub(super) fn build(builder: Builder, digest: Digest) -> Result<Self> {
        let mut words = Vec::new();
        builder.flush(&mut words)?;
        let header = Header::decode(Kind::Filter, &words)?;
        let (range, shape) = (header.geometry().words(), header.shape);
        words.truncate(range.end as usize);
        words.drain(..range.start as usize);
        words.shrink_to_fit();
        let detail = match shape.layout() {
            Layout::Ribbon => (header.word_count() - shape.blocks()) as u16,
            _ => shape.hash_count() as u16,
        };
        Ok(Self { member: Member { digest, positions: shape.blocks(), detail }, words })
    }
}

/// Where a band's blocks are. Offsets in a pack count its contents, without the checksums.
#[derive(Clone)]
pub(super) struct Band<'a> {
    pub(super) members: &'a [Member],
    layout: Layout,
    /// The bytes of a position.
    unit: u64,
    /// A ribbon's blocks are pages of a filter's file, whose header takes this much of the first.
    lead: u64,
    /// The low bits of an offset, which lie within a block.
    mask: u64,
    stripe_bits: u32,
    range: Range<u64>,
}

impl Band<'_> {
    fn stripes(&self) -> u64 {
        1 << self.stripe_bits
    }

    /// The bytes of a member's words that answer for `hash`.
    #[inline]
    fn block(&self, member: &Member, hash: u64) -> Range<u64> {
        let Self { unit, lead, mask, .. } = *self;
        let at = lead + part_of(hash, member.positions) * unit;
        (at & !mask).saturating_sub(lead)..((at | mask) + 1 - lead).min(member.len(self.layout))
    }

    /// Where in a member's words its piece of a stripe starts: at the block of the stripe's lowest
    /// hash. So the block of any hash is in the hash's own stripe, or is the first of the next.
    #[inline]
    fn cut(&self, member: &Member, stripe: u64) -> u64 {
        match stripe {
            0 => 0,
            _ if stripe >= self.stripes() => member.len(self.layout),
            _ => self.block(member, stripe << (64 - self.stripe_bits)).start,
        }
    }

    /// Gives `each` the pieces in the order of the file: a member's position, and bytes of its words.
    fn each_piece(&self, mut each: impl FnMut(usize, Range<usize>) -> Result<()>) -> Result<()> {
        let mut starts = vec![0; self.members.len()];
        for stripe in 1..=self.stripes() {
            for (at, (member, start)) in self.members.iter().zip(&mut starts).enumerate() {
                let end = self.cut(member, stripe) as usize;
                each(at, std::mem::replace(start, end)..end)?;
            }
        }
        Ok(())
    }
}

/// What a reading of a whole pack has found.
#[derive(Default)]
pub(super) struct Unpacked {
    /// The wanted members that are sound.
    pub(super) filters: Vec<Filter>,
    pub(super) damaged: Vec<Digest>,
}

impl Pack {
    /// Whether its figures are in range. The other methods rely on that.
    pub(super) fn is_valid(&self) -> bool {
        let Some(layout) = layout_named(&self.layout) else { return false };
        let is_valid = |(bits, members): &(u8, Vec<Member>)| {
            let fits = |member: &Member| {
                member.shape(layout).is_ok()
                    && u32::from(*bits) <= member.most_stripes(layout).ilog2()
            };
            !members.is_empty() && members.iter().all(fits)
        };
        self.bands.iter().all(is_valid)
            && self.members().fold(0, |len: u64, is| len.saturating_add(is.len(layout))) < MAX_LEN
    }

    pub(super) fn layout(&self) -> Layout {
        layout_named(&self.layout).unwrap_or_default()
    }

    pub(super) fn name(&self) -> String {
        pack_name(&self.id)
    }

    pub(super) fn members(&self) -> impl Iterator<Item = &Member> {
        self.bands.iter().flat_map(|(_, members)| members)
    }

    pub(super) fn bands(&self) -> impl Iterator<Item = Band<'_>> {
        let (layout, mut end) = (self.layout(), MAGIC.len() as u64);
        let (unit, mask) = (layout.block_len() as u64, block_len(layout) - 1);
        let lead = if layout == Layout::Ribbon { Header::LEN as u64 } else { 0 };
        self.bands.iter().map(move |(bits, members)| {
            let start = end;
            end += members.iter().map(|member| member.len(layout)).sum::<u64>();
            Band {
                members,
                layout,
                unit,
                lead,
                mask,
                stripe_bits: (*bits).into(),
                range: start..end,
            }
        })
    }

    /// The bytes of its contents.
    fn len(&self) -> u64 {
        self.bands().last().map_or(MAGIC.len() as u64, |band| band.range.end)
    }

    /// Publishes a pack of `filters`, which were built for this rate and layout.
    pub(super) fn write(
        store: &FieldStore,
        fpp: f64,
        layout: Layout,
        mut filters: Vec<&Filter>,
    ) -> Result<Self> {
        filters.sort_by_key(|filter| filter.member.positions);
        let (mut bands, mut stripe_len) = (Vec::<(u8, Vec<Member>)>::new(), 0);
        for &&Filter { member, .. } in &filters {
            let (len, most) = (member.len(layout), member.most_stripes(layout));
            let fits = |&(bits, _): &(u8, _)| {
                most >> bits <= MAX_BLOCKS_IN_STRIPE
                    || stripe_len + (len >> bits) <= SHORT_STRIPE_LEN
            };
            if !bands.last().is_some_and(fits) {
                bands.push((most.ilog2() as u8, Vec::new()));
                stripe_len = 0;
            }
            let (bits, members) = bands.last_mut().expect("one was just pushed, if none fitted");
            members.push(member);
            stripe_len += len >> *bits;
        }
        let random = |half: u8| RandomState::new().hash_one((half, std::time::SystemTime::now()));
        let id = (u128::from(random(0)) << 64 | u128::from(random(1))).to_le_bytes();
        let pack = Self { id, version: None, fpp, layout: layout.to_string(), bands };
        let version = store.publish(&pack.name(), |out| {
            let (mut pages, mut rest) = (PageWriter::new(id, out), &filters[..]);
            pages.write(MAGIC)?;
            for band in pack.bands() {
                band.each_piece(|at, piece| pages.write(&rest[at].words[piece]))?;
                rest = &rest[band.members.len()..];
            }
            pages.finish()
        })?;
        Ok(Self { version, ..pack })
    }

    /// Checks every byte of the pack, and copies the members that `is_wanted` picks.
    pub(super) fn read(
        &self,
        store: &FieldStore,
        is_wanted: impl Fn(&Digest) -> bool,
    ) -> Result<Unpacked> {
        let read = || {
            let (mut pages, mut unpacked) = (PageReader::open(store, self)?, Unpacked::default());
            pages.take(MAGIC.len(), None)?;
            for band in self.bands() {
                let wanted = |member: &Member| is_wanted(&member.digest).then(Vec::new);
                let mut copies: Vec<_> = band.members.iter().map(|is| (wanted(is), true)).collect();
                for (member, (words, _)) in band.members.iter().zip(&mut copies) {
                    let len = member.len(band.layout);
                    let reserved =
                        words.as_mut().map(|words| words.try_reserve_exact(len as usize));
                    reserved.transpose().map_err(|_| Error::out_of_memory(len))?;
                }
                band.each_piece(|at, piece| {
                    let (words, is_sound) = &mut copies[at];
                    pages.take(piece.len(), words.as_mut()).map(|sound| *is_sound &= sound)
                })?;
                for (&member, (words, is_sound)) in band.members.iter().zip(copies) {
                    match is_sound {
                        true => {
                            unpacked.filters.extend(words.map(|words| Filter { member, words }))
                        }
                        false => unpacked.damaged.push(member.digest),
                    }
                }
            }
            Ok(unpacked)
        };
        read().map_err(|error: Error| error.in_file(store.dir.join(self.name())))
    }
}

#[cfg(test)]
mod tests;

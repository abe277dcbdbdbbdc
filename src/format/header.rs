//! The 128 bytes at the front of a file.

use byteorder::{ByteOrder, LE};

use super::prefixes::{self, StatedPrefixes};
use super::{Geometry, HEADER_LEN};
use super::{Layout, Shape, StatedRanges};
use crate::error::{Error, ErrorKind, Result};
use crate::key::hash::{HashFunction, Hasher};
use crate::key::ids::{KeySchema, SegmentId};
use crate::key::prefix::Prefix;

const CURRENT_VERSION: u16 = 1;

const VERSION: usize = 8;
const HASH: usize = 10;
const LAYOUT: usize = 11;
const REQUIRED_FEATURES: usize = 12;
const SEED: usize = 16;
/// A ribbon has no hash count, and stores its number of spare words in this field.
const HASH_COUNT: usize = 20;
const BLOOM_SIZE: usize = 24;
const WORD_COUNT: usize = 32;
const KEY_COUNT: usize = 40;
const FILE_LEN: usize = 48;
const SECTIONS_OFFSET: usize = 56;
const SEGMENT_ID: usize = 64;
const KEY_SCHEMA: usize = 80;
const CONTENT_CHECKSUM: usize = 88;
const KEY_COUNT_KIND: usize = 96;
const RESERVED: usize = 97;
const CRC: usize = 124;

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Filter,
    Catalog,
    RangeFilter,
}

impl Kind {
    /// The non-ASCII first byte and the line endings reveal a file that was mangled as text.
    fn magic(self) -> &'static [u8; 8] {
        match self {
            Self::Filter => b"\x89FZS\r\n\x1a\n",
            Self::Catalog => b"\x89FZC\r\n\x1a\n",
            Self::RangeFilter => b"\x89FZR\r\n\x1a\n",
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Catalog => "catalog",
            Self::RangeFilter => "range filter",
        }
    }

    fn require_magic(self, bytes: &[u8]) -> Result<()> {
        let start = &bytes[..bytes.len().min(VERSION)];
        let kinds = [Self::Filter, Self::Catalog, Self::RangeFilter];
        let found = if start.is_empty() {
            "it is empty".to_owned()
        } else if self.magic().starts_with(start) {
            return Ok(());
        } else if let Some(other) = kinds.iter().find(|other| start == other.magic()) {
            format!("it is a {}", other.name())
        } else {
            "it does not start with the magic number".to_owned()
        };
        Err(Error::new(ErrorKind::NotAFilter, format!("not a fuzzyset {}: {found}", self.name())))
    }
}

/// How many distinct keys a filter holds, and how well that is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyCount {
    /// Counted: the number of distinct 64-bit hashes.
    Exact(u64),
    /// Estimated from the bits or a sketch; within about 2% from 10,000 keys up.
    Estimated(u64),
    /// Estimated after a union without sketches, and possibly as much as twice too high.
    Rough(u64),
    /// Unknown, because 99% of the bits or more are set.
    Full,
}

impl KeyCount {
    /// The number, unless the filter is too full to tell.
    pub fn get(self) -> Option<u64> {
        match self {
            Self::Exact(keys) | Self::Estimated(keys) | Self::Rough(keys) => Some(keys),
            Self::Full => None,
        }
    }
}

/// A filter's parameters, as its file states them, checked against each other.
///
/// Get it from a [`Reader`](crate::Reader). To do your own I/O, call
/// [`OpenOptions::parse_header`](crate::OpenOptions::parse_header) and then [`Header::request`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub(crate) hasher: Hasher,
    pub(crate) shape: Shape,
    pub(crate) keys: KeyCount,
    pub(crate) prefixes: Option<StatedPrefixes>,
    pub(crate) ranges: Option<StatedRanges>,
    pub(crate) segment_id: SegmentId,
    pub(crate) key_schema: KeySchema,
    pub(crate) content_checksum: u64,
    pub(crate) file_len: u64,
}

impl Header {
    /// How many bytes of the front of a file hold the header.
    pub const LEN: usize = HEADER_LEN as usize;

    /// The format version.
    pub fn version(&self) -> u32 {
        CURRENT_VERSION.into()
    }

    /// The hash function and seed.
    #[inline]
    pub fn hasher(&self) -> Hasher {
        self.hasher
    }

    /// How the words are arranged.
    pub fn layout(&self) -> Layout {
        self.shape.layout()
    }

    /// How many bits each key sets. It is zero for a ribbon, whose keys set no bits of their own.
    pub fn hash_count(&self) -> u32 {
        self.shape.hash_count()
    }

    /// The number of blocks. In a ribbon, each page is one block.
    pub fn block_count(&self) -> u64 {
        match self.layout() {
            Layout::Line | Layout::Page => self.shape.blocks(),
            Layout::Ribbon => self.shape.span().blocks(),
        }
    }

    /// The number of bits.
    pub fn bloom_size(&self) -> u64 {
        self.shape.words_len() * 8
    }

    /// The number of 64-bit words.
    pub fn word_count(&self) -> u64 {
        self.shape.words_len() / 8
    }

    /// The number of distinct keys, as the writer knew it.
    pub fn keys(&self) -> KeyCount {
        self.keys
    }

    /// The rule by which the filter holds a prefix of each key.
    #[inline]
    pub fn prefix(&self) -> Option<Prefix> {
        self.prefixes.map(|prefixes| prefixes.rule)
    }

    /// The number of distinct prefixes, as accurate as the key count. It is zero without a rule.
    pub fn prefix_count(&self) -> u64 {
        self.prefixes.map_or(0, |prefixes| prefixes.count)
    }

    /// The segment that the filter describes.
    pub fn segment_id(&self) -> SegmentId {
        self.segment_id
    }

    /// How keys were turned into bytes.
    pub fn key_schema(&self) -> KeySchema {
        self.key_schema
    }

    /// A checksum of the words and sections, which tells filters apart.
    pub fn content_checksum(&self) -> u64 {
        self.content_checksum
    }

    /// The length of the whole file, in bytes.
    pub fn file_len(&self) -> u64 {
        self.file_len
    }

    #[inline]
    pub(crate) fn geometry(&self) -> Geometry {
        Geometry::of(self.shape)
    }

    pub(super) fn encode(&self, kind: Kind) -> [u8; Self::LEN] {
        let mut bytes = [0; Self::LEN];
        bytes[..VERSION].copy_from_slice(kind.magic());
        LE::write_u16(&mut bytes[VERSION..], CURRENT_VERSION);
        bytes[HASH] = match self.hasher.function() {
            HashFunction::Xxh3 => 1,
            HashFunction::Murmur3 => 2,
        };
        bytes[LAYOUT] = match self.layout() {
            Layout::Line => 1,
            Layout::Page => 2,
            Layout::Ribbon => 3,
        };
        LE::write_u32(&mut bytes[SEED..], self.hasher.seed());
        LE::write_u32(&mut bytes[HASH_COUNT..], self.hash_count() + u32::from(self.shape.spare()));
        for (offset, value) in [
            (BLOOM_SIZE, self.bloom_size()),
            (WORD_COUNT, self.word_count()),
            (KEY_COUNT, self.keys.get().unwrap_or(0)),
            (FILE_LEN, self.file_len),
            (SECTIONS_OFFSET, self.geometry().sections_offset()),
            (KEY_SCHEMA, self.key_schema.0),
            (CONTENT_CHECKSUM, self.content_checksum),
        ] {
            LE::write_u64(&mut bytes[offset..], value);
        }
        bytes[SEGMENT_ID..KEY_SCHEMA].copy_from_slice(&self.segment_id.0);
        bytes[KEY_COUNT_KIND] = match self.keys {
            KeyCount::Exact(_) => 0,
            KeyCount::Estimated(_) => 1,
            KeyCount::Rough(_) => 2,
            KeyCount::Full => 3,
        };
        if let Some(stated) = self.prefixes {
            LE::write_u32(&mut bytes[REQUIRED_FEATURES..], prefixes::FEATURE);
            stated.encode(&mut bytes[RESERVED..]);
        }
        if let Some(stated) = self.ranges {
            stated.encode(&mut bytes[RESERVED..]);
        }
        let crc = crc32fast::hash(&bytes[..CRC]);
        LE::write_u32(&mut bytes[CRC..], crc);
        bytes
    }

    /// Parses the header at the front of `bytes`.
    pub(crate) fn decode(kind: Kind, bytes: &[u8]) -> Result<Self> {
        kind.require_magic(bytes)?;
        if bytes.len() < Self::LEN {
            return Err(Error::corrupt(format!(
                "truncated: {} bytes, but the header alone takes {HEADER_LEN}",
                bytes.len()
            )));
        }
        // Every version keeps the CRC in its place, so damage is never mistaken for a newer format.
        if crc32fast::hash(&bytes[..CRC]) != LE::read_u32(&bytes[CRC..]) {
            return Err(Error::corrupt("the header is damaged: its checksum does not match"));
        }
        let newer = |what: String| {
            Error::unsupported(format!(
                "{what} is unknown to this release; a newer fuzzyset may read it"
            ))
        };
        match LE::read_u16(&bytes[VERSION..]) {
            CURRENT_VERSION => {}
            version => return Err(newer(format!("format version {version}"))),
        }
        let has_prefixes = match LE::read_u32(&bytes[REQUIRED_FEATURES..]) {
            0 => false,
            prefixes::FEATURE if kind == Kind::Filter => true,
            features => return Err(newer(format!("required feature {features:#x}"))),
        };
        if has_prefixes && !StatedPrefixes::is_known_rule(bytes[RESERVED]) {
            return Err(newer(format!("prefix rule {}", bytes[RESERVED])));
        }
        let function = match bytes[HASH] {
            1 => HashFunction::Xxh3,
            2 => HashFunction::Murmur3,
            id => return Err(newer(format!("hash {id}"))),
        };
        let layout = match bytes[LAYOUT] {
            1 => Layout::Line,
            2 if kind == Kind::Filter => Layout::Page,
            3 if kind == Kind::Filter => Layout::Ribbon,
            id => return Err(newer(format!("layout {id}"))),
        };

        let invalid = |what: String| Error::corrupt(format!("invalid header: {what}"));
        let field = |offset: usize| LE::read_u64(&bytes[offset..]);
        let (stated, reserved) = bytes[RESERVED..CRC].split_at(match kind {
            Kind::RangeFilter => StatedRanges::LEN,
            _ if has_prefixes => StatedPrefixes::LEN,
            _ => 0,
        });
        let out_of_range = || invalid("the prefix rule is out of range".to_owned());
        let prefixes =
            has_prefixes.then(|| StatedPrefixes::decode(stated).ok_or_else(out_of_range));
        if reserved.iter().any(|&byte| byte != 0) {
            return Err(invalid("the reserved bytes are not zero".to_owned()));
        }
        let (bits, words) = (field(BLOOM_SIZE), field(WORD_COUNT));
        if bits % layout.block_bits() != 0 || bits / 64 != words {
            return Err(invalid(format!(
                "{bits} bits in {words} words are not whole `{layout}` blocks"
            )));
        }
        let shape = match (layout, LE::read_u32(&bytes[HASH_COUNT..])) {
            (Layout::Ribbon, spare) => Shape::ribbon(words, spare.into()),
            (_, hash_count) => Shape::new(layout, hash_count, bits / layout.block_bits()),
        };
        let shape = shape.map_err(|error| invalid(error.to_string()))?;
        let (sections, file_len) = (field(SECTIONS_OFFSET), field(FILE_LEN));
        if sections != Geometry::of(shape).sections_offset() || file_len < sections {
            return Err(invalid(format!(
                "sections from byte {sections} to {file_len} do not follow {words} words"
            )));
        }
        let keys = match (bytes[KEY_COUNT_KIND], field(KEY_COUNT)) {
            (0, keys) => KeyCount::Exact(keys),
            (1, keys) => KeyCount::Estimated(keys),
            (2, keys) => KeyCount::Rough(keys),
            (3, 0) => KeyCount::Full,
            (kind, keys) => return Err(invalid(format!("a key count of {keys} of kind {kind}"))),
        };
        let ranges = (kind == Kind::RangeFilter).then(|| {
            StatedRanges::decode(stated, shape.words_len(), field(KEY_COUNT))
                .ok_or_else(|| invalid("the index or the rate is out of range".to_owned()))
        });
        Ok(Self {
            hasher: Hasher::with_seed(function, LE::read_u32(&bytes[SEED..])),
            shape,
            keys,
            prefixes: prefixes.transpose()?,
            ranges: ranges.transpose()?,
            segment_id: SegmentId(std::array::from_fn(|index| bytes[SEGMENT_ID + index])),
            key_schema: KeySchema(field(KEY_SCHEMA)),
            content_checksum: field(CONTENT_CHECKSUM),
            file_len,
        })
    }

    /// Fails unless the file is as long as the header says.
    pub(crate) fn require_len(&self, len: u64) -> Result<()> {
        if len == self.file_len {
            return Ok(());
        }
        let fault = if len < self.file_len { "truncated" } else { "too long" };
        Err(Error::corrupt(format!("{fault}: {len} bytes, but the header says {}", self.file_len)))
    }
}

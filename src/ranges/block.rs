//! A stored block: its header, its alphabets, and its table or trie.

use super::bits::{FIELD_BITS, Isa};
use super::code::{Alphabet, Alphabets, Code, End, LANES};
use super::table::Table;
use super::trie::{CODE_WORDS, Trie};

/// A lookup loads whole words and vectors, so it reads up to this many bytes past a block's end.
pub(super) const SLACK: usize = LANES;

#[derive(Clone, Copy)]
pub(super) enum Form {
    Table { depth: usize, low_bits: usize },
    Trie { leaf_bits: usize, padding: usize },
}

#[derive(Clone, Copy)]
pub(super) struct BlockHeader {
    pub(super) form: Form,
    /// The number of bytes that all the keys share with the fence. Positions start after them.
    pub(super) shared: usize,
    /// The number of positions that have an alphabet.
    pub(super) positions: usize,
    /// Every key has at least this many positions.
    pub(super) shortest: usize,
}

impl BlockHeader {
    pub(super) const LEN: usize = 7;

    pub(super) fn encode(self) -> [u8; Self::LEN] {
        let (form, a, b) = match self.form {
            Form::Table { depth, low_bits } => (1, depth, low_bits),
            Form::Trie { leaf_bits, padding } => (2, leaf_bits, padding),
        };
        [form, a, b, self.positions, self.shortest.min(255), self.shared, self.shared >> 8]
            .map(|field| field as u8)
    }

    #[inline(always)]
    fn decode(bytes: [u8; Self::LEN]) -> Option<Self> {
        let [form, a, b, positions, shortest, low, high] = bytes.map(usize::from);
        let form = match form {
            1 if a <= FIELD_BITS => Form::Table { depth: a, low_bits: b },
            2 if a <= FIELD_BITS && b < 8 => Form::Trie { leaf_bits: a, padding: b },
            _ => return None,
        };
        Some(Self { form, shared: high << 8 | low, positions, shortest })
    }
}

pub(super) struct Block<'a> {
    pub(super) header: BlockHeader,
    planes: &'a [u8],
    /// The table or trie, and then the slack.
    body: &'a [u8],
}

impl<'a> Block<'a> {
    /// Parses a block that is followed by [`SLACK`] more bytes.
    #[inline(always)]
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (header, planes) = bytes.split_first_chunk()?;
        let header = BlockHeader::decode(*header)?;
        let body = planes.get(header.positions * Alphabet::LEN..)?;
        let is_whole = match header.form {
            Form::Table { depth, low_bits } => {
                Table::parse(body, depth, low_bits)?.len() + SLACK == body.len()
            }
            Form::Trie { .. } => body.len() > SLACK,
        };
        is_whole.then_some(Self { header, planes, body })
    }

    /// Whether a key may lie between bounds that have lost their shared bytes. It is `None` if the
    /// block contradicts itself.
    #[inline(always)]
    pub(super) fn meets(&self, isa: Isa, start: &[u8], end: (&[u8], End)) -> Option<bool> {
        match self.header.form {
            Form::Table { depth, low_bits } => {
                let [mut low, mut high] = [[0]; 2];
                if !self.encode_bounds(isa, (start, end), &mut low, &mut high) {
                    return Some(false);
                }
                Table::parse(self.body, depth, low_bits)?.meets(isa, self.body, low, high)
            }
            // No code of so few positions is longer than two words.
            Form::Trie { leaf_bits, padding } if self.header.positions <= LANES => {
                Some(self.trie_meets::<2>(isa, (start, end), leaf_bits, padding))
            }
            Form::Trie { leaf_bits, padding } => {
                Some(self.trie_meets::<CODE_WORDS>(isa, (start, end), leaf_bits, padding))
            }
        }
    }

    #[inline(always)]
    fn trie_meets<const WORDS: usize>(
        &self,
        isa: Isa,
        bounds: Bounds,
        leaf_bits: usize,
        padding: usize,
    ) -> bool {
        let (mut low, mut high) = ([0; WORDS], [0; WORDS]);
        let bits = padding..8 * (self.body.len() - SLACK);
        self.encode_bounds(isa, bounds, &mut low, &mut high)
            && Trie { bytes: self.body, leaf_bits }.meets(bits, &low, &high)
    }

    /// Writes the lowest and highest code that a key in the range can have. Returns false if no key
    /// can be in it.
    #[inline(always)]
    fn encode_bounds<const WORDS: usize>(
        &self,
        isa: Isa,
        (start, end): Bounds,
        low: &mut Code<WORDS>,
        high: &mut Code<WORDS>,
    ) -> bool {
        let alphabets = Alphabets::new(self.planes, self.header.positions);
        alphabets.low(isa, start, low)
            && alphabets.high(isa, end, self.header.shortest, high)
            && low <= high
    }
}

/// The start and the end of a range.
type Bounds<'a> = (&'a [u8], (&'a [u8], End));

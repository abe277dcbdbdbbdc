//! The first word of a `ribbon` block, which describes the rest. `ribbon/mod.rs` defines the terms.

/// The bytes of a column: a bit for each of a group's 32 slots.
pub(crate) const COLUMN_LEN: usize = 4;

/// The most columns in a group, and so the most result bits of a key.
pub(crate) const MAX_COLUMNS: usize = 32;

/// A block has at most 4,095 groups, and no key starts in the last.
pub(crate) const MAX_STARTS: usize = 4094;

/// A first word whose fields agree with each other.
///
/// Lookups compute offsets from the word, so it must also [fit](FirstWord::block_len) its block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FirstWord(u64);

impl FirstWord {
    pub(crate) const LEN: usize = 8;

    /// A block with no columns, which answers MAYBE to every key.
    pub(crate) const OPEN: Self = Self(1 << 32 | 2 << 44);

    /// Divides all the columns that fit in `block_len` bytes among the groups.
    pub(crate) fn new(turns: [u8; 4], starts: usize, block_len: usize) -> Self {
        let groups = starts + 1;
        let all = ((block_len - Self::LEN) / COLUMN_LEN).min(groups * MAX_COLUMNS);
        let [starts, shorts, columns] =
            [starts, groups - all % groups, all / groups].map(|field| field as u64);
        let word = u64::from(u32::from_le_bytes(turns)) | starts << 32 | shorts << 44;
        Self::checked(word | columns << 56, block_len).expect("the turns are below the starts")
    }

    /// The first word of `block`, if it is valid there.
    pub(crate) fn of(block: &[u8]) -> Option<Self> {
        Self::checked(u64::from_le_bytes(*block.first_chunk()?), block.len())
    }

    fn checked(word: u64, block_len: usize) -> Option<Self> {
        let word = Self(word);
        let valid = (1..=MAX_STARTS).contains(&word.starts())
            && (0..4).all(|class| word.turn(class) < word.starts())
            && (1..=word.starts() + 1).contains(&word.shorts())
            && word.group(word.starts()).columns <= MAX_COLUMNS
            && word.block_len() <= block_len;
        valid.then_some(word)
    }

    #[inline(always)]
    pub(crate) fn to_bits(self) -> u64 {
        self.0
    }

    /// The number of groups by which the keys of `class`, from 0 to 3, are rotated.
    #[inline(always)]
    pub(crate) fn turn(self, class: usize) -> usize {
        usize::from((self.0 >> (8 * class)) as u8)
    }

    /// The number of groups that a key can start in: all but the last.
    #[inline(always)]
    pub(crate) fn starts(self) -> usize {
        (self.0 >> 32) as usize & 0xfff
    }

    /// The number of leading groups that have one column fewer than the later groups.
    #[inline(always)]
    pub(crate) fn shorts(self) -> usize {
        (self.0 >> 44) as usize & 0xfff
    }

    #[inline(always)]
    pub(crate) fn group(self, index: usize) -> Group {
        let columns = (self.0 >> 56) as usize;
        let before = index * columns + index.saturating_sub(self.shorts());
        Group {
            offset: Self::LEN + before * COLUMN_LEN,
            columns: columns + usize::from(index >= self.shorts()),
        }
    }

    /// The bytes of this word and all the groups.
    pub(crate) fn block_len(self) -> usize {
        self.group(self.starts() + 1).offset
    }
}

/// Where the columns of 32 slots are in their block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub(crate) offset: usize,
    pub(crate) columns: usize,
}

//! A block's first word, unpacked for lookups, in a form that threads can share.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI16, AtomicU8, AtomicU16};

use super::equation::{class, turned, unturned_start};
use super::kernels::Window;
use crate::format::{COLUMN_LEN, FirstWord};
use crate::machine::memory::Atomic;

// Values of `starts` that mean the other fields must not be read. Its initial zero means so too.
const BEING_SET: i16 = -1;
const BARRED: i16 = -2;

/// An unpacked first word. Keeping a copy spares a cache miss, and unlike a mapped file the copy
/// cannot change after it is checked. Each field is one load, with no shifts or masks.
#[repr(C)]
pub(super) struct BlockInfo {
    pub(super) turns: [AtomicU8; 4],
    /// Above zero once the other fields are set, which happens only once.
    pub(super) starts: AtomicI16,
    pub(super) shorts: AtomicU16,
    /// Where in the page the short groups end and the long ones start.
    pub(super) divide: AtomicU16,
    pub(super) long_columns: AtomicU8,
}

// SAFETY: it is made of atomic numbers.
unsafe impl Atomic for BlockInfo {}

impl BlockInfo {
    /// Stores the first word of a block at byte `offset` of its page. Only the first call counts.
    pub(super) fn set(&self, first: FirstWord, offset: usize) {
        if self.starts.compare_exchange(0, BEING_SET, Relaxed, Relaxed).is_err() {
            return;
        }
        for (class, turn) in self.turns.iter().enumerate() {
            turn.store(first.turn(class) as u8, Relaxed);
        }
        let first_long = first.group(first.shorts());
        self.shorts.store(first.shorts() as u16, Relaxed);
        self.divide.store((offset + first_long.offset) as u16, Relaxed);
        self.long_columns.store(first_long.columns as u8, Relaxed);
        let _ = self.starts.compare_exchange(BEING_SET, first.starts() as i16, Release, Relaxed);
    }

    /// Makes `window` return `None` for good, even if another thread is in `set`.
    pub(super) fn bar(&self) {
        self.starts.store(BARRED, Relaxed);
    }

    /// Returns the same window as [`Window::of`], or `None` if no first word is set.
    #[inline(always)]
    pub(super) fn window(&self, hash: u64, page: *const u8) -> Option<Window> {
        let starts = self.starts.load(Acquire);
        if starts <= 0 {
            return None;
        }
        let (starts, turn) = (starts as usize, self.turns[class(hash)].load(Relaxed));
        let start = turned(unturned_start(hash, starts), turn.into(), starts);
        // Counted from the divide, all the groups up to this one have its width.
        let (from_divide, short) = start.overflowing_sub(self.shorts.load(Relaxed).into());
        let columns = usize::from(self.long_columns.load(Relaxed)) - usize::from(short);
        let divide = page.wrapping_add(self.divide.load(Relaxed).into());
        let first = divide.wrapping_add(from_divide.wrapping_mul(columns).wrapping_mul(COLUMN_LEN));
        Some(Window { first, columns })
    }
}

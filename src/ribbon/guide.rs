//! A block's first word, unpacked for lookups, in a form that threads can share.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI16, AtomicU8, AtomicU16};

use super::equation::{class, turned, unturned_start};
use super::kernels::Window;
use crate::format::{COLUMN_LEN, FirstWord};
use crate::machine::memory::Atomic;

// What `starts` is while the other fields are not to be read. It is zero before both.
const BEING_SET: i16 = -1;
const BARRED: i16 = -2;

/// It spares a cache miss, and unlike a mapped file it cannot change after its check. Each field
/// is one load, where the packed word would take shifts and masks.
#[repr(C)]
pub(super) struct Guide {
    pub(super) turns: [AtomicU8; 4],
    /// Above zero once the other fields are set, which happens only once.
    pub(super) starts: AtomicI16,
    pub(super) shorts: AtomicU16,
    /// Where in the page the short groups end and the long ones start.
    pub(super) divide: AtomicU16,
    pub(super) long_columns: AtomicU8,
}

// SAFETY: it is made of atomic numbers.
unsafe impl Atomic for Guide {}

impl Guide {
    /// Takes on the first word of a block that starts at `offset` of its page, unless it has one.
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

    /// Gives no window from now on, even if another thread is setting it.
    pub(super) fn bar(&self) {
        self.starts.store(BARRED, Relaxed);
    }

    /// What [`Window::of`] gives for the first word, if one is set.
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

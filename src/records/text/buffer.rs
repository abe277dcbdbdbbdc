//! The memory that a chunk's text is read into.

use std::ops::{Deref, DerefMut};

/// The most that one read takes: small enough to be parsed while it is in the CPU's cache.
pub(crate) const READ_LEN: usize = 128 << 10;

/// A chunk past this holds a long record, and its memory is given back after use.
pub(crate) const LONG_LEN: usize = 1 << 20;

const PAGE_LEN: usize = 4096;

/// Bytes that are placed so that a read lands at the start of a page, as its source does. The
/// kernel's copy is several times slower on AMD Zen 3 when it lands a few bytes further in.
#[derive(Default)]
pub(crate) struct TextBuffer {
    bytes: Vec<u8>,
    start: usize,
}

impl TextBuffer {
    /// Replaces the contents with `text`, which then ends where a page does.
    pub(crate) fn restart_with(&mut self, text: &[u8]) {
        if self.bytes.len() > LONG_LEN + 2 * text.len() {
            self.bytes = Vec::new();
        }
        self.start = 0;
        self.make_room(text.len() + PAGE_LEN);
        self.start = (self.bytes.as_ptr().addr() + text.len()).wrapping_neg() % PAGE_LEN;
        self[..text.len()].copy_from_slice(text);
    }

    /// Makes room for one read after the first `filled` bytes.
    pub(crate) fn make_room(&mut self, filled: usize) {
        let needed = self.start + filled + READ_LEN;
        if self.bytes.len() < needed {
            // The spare page holds an ordinary unfinished line, so the buffer seldom grows again.
            self.bytes.resize(needed + PAGE_LEN, 0);
        }
    }
}

impl Deref for TextBuffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

impl DerefMut for TextBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }
}

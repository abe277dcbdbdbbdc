//! The pages of a pack's file. Each ends with its own checksum, so one read of any run of pages is
//! enough to trust them.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use super::Pack;
use crate::error::{Error, Result};
use crate::search::store::FieldStore;
use crate::storage::{Blob, prefetched};

const PAGE_LEN: usize = 4096;

/// The bytes of a page before its checksum.
pub(super) const CONTENT_LEN: usize = PAGE_LEN - size_of::<u32>();

/// How many pages are read or written at a time, in a pass over a whole pack.
const BATCH_PAGES: usize = 64;

fn checksum(id: &[u8; 16], page: u64, content: &[u8]) -> [u8; 4] {
    let mut crc = crc32fast::Hasher::new();
    [id, &page.to_le_bytes()[..], content].into_iter().for_each(|bytes| crc.update(bytes));
    crc.finalize().to_le_bytes()
}

impl Pack {
    pub(in crate::search) fn file_len(&self) -> u64 {
        let len = self.len();
        len + len.div_ceil(CONTENT_LEN as u64) * (PAGE_LEN - CONTENT_LEN) as u64
    }
}

pub(super) struct PageWriter<'a> {
    id: [u8; 16],
    out: &'a mut dyn Write,
    page: u64,
    /// Whole pages, and then the start of the next.
    buffer: Vec<u8>,
}

impl<'a> PageWriter<'a> {
    pub(super) fn new(id: [u8; 16], out: &'a mut dyn Write) -> Self {
        Self { id, out, page: 0, buffer: Vec::new() }
    }

    #[inline]
    pub(super) fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some(some) = bytes.split_off(..CONTENT_LEN - self.buffer.len() % PAGE_LEN) {
            self.buffer.extend_from_slice(some);
            self.end_page();
            if self.buffer.len() == BATCH_PAGES * PAGE_LEN {
                self.out.write_all(&self.buffer)?;
                self.buffer.clear();
            }
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn end_page(&mut self) {
        let content = &self.buffer[self.buffer.len() / PAGE_LEN * PAGE_LEN..];
        if !content.is_empty() {
            self.buffer.extend(checksum(&self.id, self.page, content));
            self.page += 1;
        }
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.end_page();
        Ok(self.out.write_all(&self.buffer)?)
    }
}

/// A pack's file, open for one reader.
pub(super) struct PackFile {
    id: [u8; 16],
    file: Arc<dyn Blob>,
}

impl PackFile {
    /// Opens a file of `len` bytes, and starts to fetch these runs of its pages.
    pub(super) fn open(
        store: &FieldStore,
        pack: &Pack,
        len: u64,
        runs: &[Range<u64>],
    ) -> Result<Self> {
        let file = store.storage.open_published(&store.dir.join(pack.name()), len)?;
        if file.len() != len {
            let message = format!("it has {} bytes, but the manifest says {len}", file.len());
            return Err(Error::corrupt(message));
        }
        let bytes = runs.iter().map(|run| run.start * PAGE_LEN as u64..run.end * PAGE_LEN as u64);
        Ok(Self { id: pack.id, file: prefetched(&file, bytes) })
    }

    /// Reads a page for each of `sound`, from page `first` on, and notes whether it passes its
    /// checksum. Their contents end up side by side at the start of `room`, with all ones in place
    /// of a damaged page, and after the last.
    pub(super) fn read(&self, first: u64, room: &mut [u8], sound: &mut [bool]) -> io::Result<()> {
        let start = first * PAGE_LEN as u64;
        let len = (self.file.len() - start).min((sound.len() * PAGE_LEN) as u64) as usize;
        self.file.read_exact_at(&mut room[..len], start)?;
        for (at, is_sound) in sound.iter_mut().enumerate() {
            let page = at * PAGE_LEN..len.min((at + 1) * PAGE_LEN);
            *is_sound = (room[page.clone()].split_last_chunk()).is_some_and(|(content, sum)| {
                checksum(&self.id, first + at as u64, content) == *sum
            });
            if !*is_sound {
                room[page.clone()].fill(u8::MAX);
            }
            room.copy_within(page, at * CONTENT_LEN);
        }
        room[len.min(sound.len() * CONTENT_LEN)..len].fill(u8::MAX);
        Ok(())
    }
}

/// Room to [read](PackFile::read) this many pages into.
pub(super) fn room_for(pages: usize) -> Vec<u8> {
    vec![u8::MAX; pages * PAGE_LEN]
}

/// Reads all of a pack's contents in order.
pub(super) struct PageReader {
    file: PackFile,
    unread: Range<u64>,
    room: Vec<u8>,
    sound: Vec<bool>,
    /// How many bytes of `room` have been taken.
    taken: usize,
}

impl PageReader {
    pub(super) fn open(store: &FieldStore, pack: &Pack) -> Result<Self> {
        let len = pack.file_len();
        let unread = 0..len.div_ceil(PAGE_LEN as u64);
        let file = PackFile::open(store, pack, len, std::slice::from_ref(&unread))?;
        Ok(Self { file, unread, room: room_for(BATCH_PAGES), sound: Vec::new(), taken: 0 })
    }

    /// Passes the next `len` bytes, adds them to any `copy`, and returns whether they are sound.
    #[inline]
    pub(super) fn take(&mut self, mut len: usize, mut copy: Option<&mut Vec<u8>>) -> Result<bool> {
        let mut is_sound = true;
        while len > 0 {
            if self.taken == self.sound.len() * CONTENT_LEN {
                let count = (self.unread.end - self.unread.start).min(BATCH_PAGES as u64);
                self.sound.resize(count as usize, false);
                self.file.read(self.unread.start, &mut self.room, &mut self.sound)?;
                (self.unread.start, self.taken) = (self.unread.start + count, 0);
            }
            let some = len.min(CONTENT_LEN - self.taken % CONTENT_LEN);
            is_sound &= self.sound[self.taken / CONTENT_LEN];
            if let Some(copy) = &mut copy {
                copy.extend_from_slice(&self.room[self.taken..][..some]);
            }
            (self.taken, len) = (self.taken + some, len - some);
        }
        Ok(is_sound)
    }
}

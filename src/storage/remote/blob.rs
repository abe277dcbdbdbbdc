//! Reads one version of an object in few requests, and in bounded memory.
//!
//! A reader announces the ranges that it will need. Short ranges that lie close together are
//! fetched in one request, and a long range is fetched piece by piece, one piece ahead of its reader.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use object_store::GetOptions;
use object_store::path::Path as Key;

use super::client::{Client, Pending};
use crate::storage::{Blob, replaced};

/// The most bytes that one request fetches.
const MAX_PIECE_LEN: u64 = 8 << 20;

/// The fewest bytes that are worth a request, when more may be needed.
const MIN_PIECE_LEN: u64 = 64 << 10;

/// Fetching a gap of this many bytes costs less than another request.
const MAX_GAP_LEN: u64 = 256 << 10;

/// About the most bytes of announced ranges that are held at once.
pub(super) const PREFETCH_LEN: u64 = 16 << 20;

pub(super) struct Source {
    pub(super) client: Arc<Client>,
    pub(super) key: Key,
    pub(super) len: u64,
    /// The entity tag that every reply must have.
    pub(super) tag: Option<String>,
}

impl Source {
    fn fetch(&self, range: Range<u64>) -> Pending<Option<Bytes>> {
        let (key, len, tag) = (self.key.clone(), self.len, self.tag.clone());
        // By HTTP's rules a weak tag fails every `If-Match`, so it is only compared afterwards.
        let strong_tag = tag.clone().filter(|tag| !tag.starts_with("W/"));
        let options = GetOptions::new().with_range(Some(range)).with_if_match(strong_tag);
        self.client.start(|store| async move {
            let reply = store.get_opts(&key, options).await?;
            // Some stores ignore the condition.
            let has_tag = tag.is_none() || bare(&reply.meta.e_tag) == bare(&tag);
            if has_tag && reply.meta.size == len { reply.bytes().await.map(Some) } else { Ok(None) }
        })
    }
}

/// An entity tag without its quotes, which Azure leaves out of listings.
pub(super) fn bare(tag: &Option<String>) -> Option<&str> {
    tag.as_deref().map(|tag| tag.trim_start_matches("W/").trim_matches('"'))
}

enum Piece {
    Asked(Pending<Option<Bytes>>),
    Fetched(Bytes),
}

/// A range of the object, and the pieces of it that are held, by their offsets.
struct Window {
    range: Range<u64>,
    piece_len: u64,
    pieces: Mutex<BTreeMap<u64, Piece>>,
}

impl Window {
    fn open(source: &Source, range: Range<u64>, piece_len: u64) -> Arc<Self> {
        let first = Piece::Asked(source.fetch(range.start..range.end.min(range.start + piece_len)));
        Arc::new(Self { pieces: Mutex::new([(range.start, first)].into()), range, piece_len })
    }

    /// Returns the bytes from `offset` to the end of its piece.
    fn bytes_from(&self, source: &Source, offset: u64) -> io::Result<Bytes> {
        let mut pieces = self.pieces.lock().unwrap_or_else(PoisonError::into_inner);
        let piece_at = |start: u64| start..self.range.end.min(start + self.piece_len);
        let ask = |start| Piece::Asked(source.fetch(piece_at(start)));
        let range = piece_at(offset - (offset - self.range.start) % self.piece_len);
        // Near the start of a piece, a reader may still step back, or may only be taking a look.
        if offset - range.start >= MIN_PIECE_LEN / 2 {
            pieces.retain(|&start, _| start >= range.start);
            if range.end < self.range.end {
                pieces.entry(range.end).or_insert_with(|| ask(range.end));
            }
        }
        let bytes = match pieces.remove(&range.start).unwrap_or_else(|| ask(range.start)) {
            Piece::Fetched(bytes) => bytes,
            Piece::Asked(pending) => match pending.wait() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Err(replaced()),
                outcome => outcome?.ok_or_else(replaced),
            }?,
        };
        if bytes.len() as u64 != range.end - range.start {
            return Err(io::Error::other("the store's reply was cut short"));
        }
        pieces.insert(range.start, Piece::Fetched(bytes.clone()));
        Ok(bytes.slice((offset - range.start) as usize..))
    }
}

pub(super) struct RemoteBlob {
    source: Arc<Source>,
    announced: Vec<Arc<Window>>,
    /// Holds the last read that was not announced.
    stray: Mutex<Option<Arc<Window>>>,
}

impl RemoteBlob {
    pub(super) fn open(source: Source) -> Arc<dyn Blob> {
        Arc::new(Self { source: Arc::new(source), announced: Vec::new(), stray: Mutex::default() })
    }

    /// The window through which to read `len` bytes from `offset`, or at least the first of them.
    fn window_at(&self, offset: u64, len: u64) -> Arc<Window> {
        if let Some(window) = self.announced.iter().find(|is| is.range.contains(&offset)) {
            return window.clone();
        }
        let mut stray = self.stray.lock().unwrap_or_else(PoisonError::into_inner);
        let ahead = match stray.as_ref() {
            Some(last) if last.range.contains(&offset) => return last.clone(),
            // A reader that goes straight on gets twice as much each time.
            Some(last) if last.range.end == offset => 2 * (offset - last.range.start),
            _ => MIN_PIECE_LEN,
        };
        let end = self.source.len.min(offset + len.max(ahead.min(MAX_PIECE_LEN)));
        stray.insert(Window::open(&self.source, offset..end, MAX_PIECE_LEN)).clone()
    }
}

impl Blob for RemoteBlob {
    fn len(&self) -> u64 {
        self.source.len
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.len().saturating_sub(offset).min(buffer.len() as u64) as usize;
        self.read_exact_at(&mut buffer[..len], offset).map(|()| len)
    }

    fn read_exact_at(&self, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
        if buffer.len() as u64 > self.len().saturating_sub(offset) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        while !buffer.is_empty() {
            let window = self.window_at(offset, buffer.len() as u64);
            let bytes = window.bytes_from(&self.source, offset)?;
            let len = bytes.len().min(buffer.len());
            buffer[..len].copy_from_slice(&bytes[..len]);
            (buffer, offset) = (&mut buffer[len..], offset + len as u64);
        }
        Ok(())
    }

    fn prefetch(&self, ranges: &mut dyn Iterator<Item = Range<u64>>) -> Option<Arc<dyn Blob>> {
        // A window of several pieces follows one reader, so it cannot be shared with another.
        let held = self.announced.iter().filter(|is| is.range.end - is.range.start <= is.piece_len);
        let mut announced: Vec<_> = held.cloned().collect();
        let is_held = |range: &Range<u64>| {
            announced.iter().any(|is| is.range.start <= range.start && range.end <= is.range.end)
        };
        let ranges = ranges.map(|range| range.start..range.end.min(self.len()));
        let ranges = ranges.filter(|range| !range.is_empty() && !is_held(range)).collect();
        let opened =
            plan(ranges).into_iter().map(|(range, len)| Window::open(&self.source, range, len));
        announced.splice(..0, opened);
        Some(Arc::new(Self { source: self.source.clone(), announced, stray: Mutex::default() }))
    }

    fn stand_in(&self, len: u64) -> Option<Vec<u8>> {
        let Source { key, len: size, tag, .. } = &*self.source;
        let tag = bare(tag).filter(|_| len > MAX_PIECE_LEN)?;
        Some(format!("{key}\0{size}\0{tag}").into_bytes())
    }
}

/// Returns the windows that cover `ranges`, each with the length of its pieces.
fn plan(mut ranges: Vec<Range<u64>>) -> Vec<(Range<u64>, u64)> {
    ranges.sort_unstable_by_key(|range| range.start);
    let total: u64 = ranges.iter().map(|range| range.end - range.start).sum();
    // A long range holds two pieces at a time.
    let piece_len = match total {
        ..=PREFETCH_LEN => MAX_PIECE_LEN,
        _ => (PREFETCH_LEN / 2 / ranges.len() as u64).max(4 * MIN_PIECE_LEN),
    };
    let (mut windows, mut spare) = (Vec::<(Range<u64>, u64)>::new(), PREFETCH_LEN / 2);
    for range in ranges {
        let gap_after = |last: &Range<u64>| range.start.saturating_sub(last.end);
        match windows.last_mut() {
            _ if range.end - range.start > piece_len => windows.push((range, piece_len)),
            Some((last, MAX_PIECE_LEN))
                if gap_after(last) <= MAX_GAP_LEN.min(spare)
                    && range.end.max(last.end) - last.start <= MAX_PIECE_LEN =>
            {
                spare -= gap_after(last);
                last.end = last.end.max(range.end);
            }
            _ => windows.push((range, MAX_PIECE_LEN)),
        }
    }
    windows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_ranges_share_a_request_and_long_ones_share_the_memory() {
        let far = 10 * MAX_GAP_LEN;
        let windows = plan(vec![far..far + 9, 500..900, 0..100, 600..700]);
        assert_eq!(windows, [(0..900, MAX_PIECE_LEN), (far..far + 9, MAX_PIECE_LEN)]);

        let columns = Vec::from_iter((0..16).map(|column| column << 30..(column + 1) << 30));
        let held: u64 = plan(columns).iter().map(|(_, piece_len)| 2 * piece_len).sum();
        assert_eq!(held, PREFETCH_LEN);
    }
}

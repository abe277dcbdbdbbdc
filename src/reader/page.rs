//! Lookups in one page at a time, for callers who do their own I/O.

use std::fmt;

use crate::answer::Answer;
use crate::bloom::Kernels;
use crate::error::{Error, Result};
use crate::format::{Header, PageRequest};
use crate::hash::{Hasher, KeyHash};

/// A page that has passed its checksum, from [`Header::check_page`].
#[derive(Clone)]
pub struct Page {
    hasher: Hasher,
    content_checksum: u64,
    kernels: Kernels,
    /// Where `words` starts among all of the filter's.
    offset: u64,
    words: Box<[u8]>,
}

impl Header {
    /// Says what to fetch to answer for `hash`, with no I/O. `None` means that no page can
    /// answer, as for a hash from another [`Hasher`]; the answer is then MAYBE.
    ///
    /// ```
    /// use fuzzyset::{Builder, Header, OpenOptions, Options};
    ///
    /// let mut builder = Builder::new(&Options::new())?;
    /// builder.add("apple");
    /// let mut object = Vec::new();
    /// builder.flush(&mut object)?;
    /// let fetch = |range: &std::ops::Range<u64>| &object[range.start as usize..range.end as usize];
    ///
    /// let header = OpenOptions::new().parse_header(&object[..Header::LEN], Some(object.len() as u64))?;
    /// let hash = header.hasher().hash("pear");
    /// let request = header.request(hash).expect("the hash is from the header's hasher");
    /// let page = header.check_page(request.index, fetch(&request.bytes), fetch(&request.checksum))?;
    /// assert!(page.contains_hash(&header, hash).is_no());
    /// # Ok::<(), fuzzyset::Error>(())
    /// ```
    pub fn request(&self, hash: KeyHash) -> Option<PageRequest> {
        let geometry = self.geometry();
        let index = self.page_index(hash.value);
        (hash.hasher == self.hasher).then(|| PageRequest {
            index,
            bytes: geometry.page_bytes(index..index + 1),
            checksum: geometry.page_checksums(index..index + 1),
        })
    }

    /// Checks what was fetched for a [`PageRequest`].
    ///
    /// # Errors
    ///
    /// [`Corrupt`](crate::ErrorKind::Corrupt) if the bytes are short, damaged, or from another
    /// page or filter. The answer for the keys of that page is then MAYBE.
    pub fn check_page(&self, index: u64, bytes: &[u8], checksum: &[u8]) -> Result<Page> {
        let geometry = self.geometry();
        if index >= geometry.page_count() || !self.page_is_sound(index, bytes, checksum) {
            return Err(Error::corrupt(format!(
                "page {index} is damaged: its checksum does not match"
            )));
        }
        let offset =
            geometry.page_bytes(index..index + 1).start.checked_sub(geometry.words().start);
        let words = if offset.is_some() { bytes } else { &[] };
        Ok(Page {
            hasher: self.hasher,
            content_checksum: self.content_checksum,
            kernels: Kernels::new(self.shape),
            offset: offset.unwrap_or(0),
            words: words.into(),
        })
    }
}

impl Page {
    /// Answers for a hash in the filter of `header`. The answer is MAYBE if this page is another
    /// filter's, or if the hash belongs to another page or [`Hasher`].
    pub fn contains_hash(&self, header: &Header, hash: KeyHash) -> Answer {
        let shape = self.kernels.shape();
        if (self.content_checksum, self.hasher, shape)
            != (header.content_checksum, header.hasher, header.shape)
        {
            return Answer::Maybe;
        }
        let block = (shape.block_offset(hash.value).checked_sub(self.offset))
            .and_then(|start| {
                self.words.get(usize::try_from(start).ok()?..)?.get(..shape.layout().block_len())
            })
            .filter(|_| hash.hasher == self.hasher);
        Answer::maybe_if(block.is_none_or(|block| self.kernels.block_contains(block, hash.value)))
    }
}

impl fmt::Debug for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Page").field("offset", &self.offset).finish_non_exhaustive()
    }
}

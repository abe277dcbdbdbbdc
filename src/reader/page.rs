//! Lookups in one page at a time, for callers who do their own I/O.

use std::fmt;

use crate::answer::Answer;
use crate::bloom::Kernels;
use crate::error::{Error, Result};
use crate::format::{Header, Layout, PageRequest, Shape};
use crate::key::hash::{Hasher, KeyHash};
use crate::ribbon::RibbonBlock;

/// A page that has passed its checksum, from [`Header::check_page`].
#[derive(Clone)]
pub struct Page {
    hasher: Hasher,
    content_checksum: u64,
    shape: Shape,
    index: u64,
    blocks: PageBlocks,
}

#[derive(Clone)]
enum PageBlocks {
    /// `offset` is the byte offset of `words` within all the filter's words.
    Bloom {
        kernels: Kernels,
        offset: u64,
        words: Box<[u8]>,
    },
    Ribbon(RibbonBlock),
}

impl Header {
    /// Returns the byte ranges to fetch for `hash`, and does no I/O. `None` means that the hash is
    /// from a different [`Hasher`]; the answer is then MAYBE.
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
        let damaged = || {
            Error::corrupt(format!(
                "page {index} is damaged: its checksum does not match, or its content is invalid"
            ))
        };
        if index >= geometry.page_count() || !self.page_is_sound(index, bytes, checksum) {
            return Err(damaged());
        }
        let Self { hasher, content_checksum, shape, .. } = *self;
        let blocks = if shape.layout() == Layout::Ribbon {
            PageBlocks::Ribbon(RibbonBlock::new(bytes).ok_or_else(damaged)?)
        } else {
            let offset =
                geometry.page_bytes(index..index + 1).start.checked_sub(geometry.words().start);
            let words = if offset.is_some() { bytes } else { &[] }.into();
            PageBlocks::Bloom { kernels: Kernels::new(shape), offset: offset.unwrap_or(0), words }
        };
        Ok(Page { hasher, content_checksum, shape, index, blocks })
    }
}

impl Page {
    /// Answers for a hash in the filter of `header`. The answer is MAYBE if this page is another
    /// filter's, or if the hash belongs to another page or [`Hasher`].
    pub fn contains_hash(&self, header: &Header, hash: KeyHash) -> Answer {
        if (self.content_checksum, self.hasher, self.shape)
            != (header.content_checksum, header.hasher, header.shape)
            || hash.hasher != self.hasher
            || header.page_index(hash.value) != self.index
        {
            return Answer::Maybe;
        }
        Answer::maybe_if(match &self.blocks {
            PageBlocks::Bloom { kernels, offset, words } => {
                let start = (self.shape.block_offset(hash.value) - offset) as usize;
                kernels
                    .block_contains(&words[start..][..self.shape.layout().block_len()], hash.value)
            }
            PageBlocks::Ribbon(block) => block.contains(hash.value),
        })
    }

    /// The bytes of memory that the page holds: what to charge a cache for it.
    pub fn memory_used(&self) -> usize {
        size_of::<Self>()
            + match &self.blocks {
                PageBlocks::Bloom { words, .. } => words.len(),
                PageBlocks::Ribbon(block) => block.memory_used(),
            }
    }
}

impl fmt::Debug for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Page").field("index", &self.index).finish_non_exhaustive()
    }
}

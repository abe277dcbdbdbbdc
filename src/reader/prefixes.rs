//! Asking a stored filter for a prefix, by its own rule.

use super::{Page, Reader};
use crate::answer::Answer;
use crate::format::{Header, PageRequest};
use crate::key::hash::KeyHash;
use crate::key::prefix;

impl Reader<'_> {
    /// Answers whether any key starts with `start`. The answer is MAYBE if the file has no
    /// [`Prefix`](crate::Prefix) rule, or if `start` is too short for the rule.
    #[inline]
    pub fn contains_prefix(&self, start: impl AsRef<[u8]>) -> Answer {
        let hash = self.header().prefix_hash(start.as_ref());
        hash.map_or(Answer::Maybe, |hash| self.contains_hash(hash))
    }

    /// Like [`Reader::contains_prefix`] for many, in order, as one batch.
    pub fn contains_prefixes(
        &self,
        starts: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Vec<Answer> {
        let rule = self.header().prefix();
        prefix::answer_all(rule, self.hasher(), starts, |batch| self.contains_hashes(batch))
    }
}

impl Header {
    /// Like [`Header::request`], for [`Page::contains_prefix`]. `None` means that the file has no
    /// rule, or that `start` is too short for it; the answer is then MAYBE.
    pub fn request_prefix(&self, start: impl AsRef<[u8]>) -> Option<PageRequest> {
        self.request(self.prefix_hash(start.as_ref())?)
    }

    /// The hash stays private: in a filter with another rule it would get a wrong NO.
    #[inline]
    fn prefix_hash(&self, start: &[u8]) -> Option<KeyHash> {
        self.prefix()?.hash(self.hasher, start)
    }
}

impl Page {
    /// Answers whether any key of the filter of `header` starts with `start`. The answer is MAYBE
    /// unless this is the page that [`Header::request_prefix`] asks for.
    pub fn contains_prefix(&self, header: &Header, start: impl AsRef<[u8]>) -> Answer {
        let hash = header.prefix_hash(start.as_ref());
        hash.map_or(Answer::Maybe, |hash| self.contains_hash(header, hash))
    }
}

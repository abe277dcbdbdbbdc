//! The key or prefix of a lookup. It is hashed again only when a filter's hasher or rule differs.

use super::cursor::Sifted;
use super::routes::Routes;
use super::slots::Slot;
use crate::key::hash::{Hasher, KeyHash};
use crate::key::prefix::Prefix;
use crate::reader::Reader;

#[derive(Clone, Copy)]
pub(super) enum Question<'k> {
    Key {
        /// From the hasher that was last needed.
        hash: KeyHash,
        /// The key, if it is known, for filters with another hasher.
        key: Option<&'k [u8]>,
    },
    /// Whether any key starts with `start`.
    Prefix {
        start: &'k [u8],
        /// The rule that was last needed, and the hash that it gave.
        hashed: Option<(Prefix, KeyHash)>,
    },
}

impl Question<'_> {
    #[inline(always)]
    pub(super) fn passes<Id>(&mut self, slot: &Slot<'_, Id>) -> bool {
        let Some(filter) = &slot.asked else { return true };
        match self {
            // A hash from another hasher gets MAYBE, so only a MAYBE needs a second look.
            Self::Key { hash, key } => {
                filter.contains_hash(*hash).is_maybe()
                    && (filter.hasher() == hash.hasher || {
                        let passes;
                        (*hash, passes) = ask_with_its_hasher(filter, *hash, *key);
                        passes
                    })
            }
            Self::Prefix { start, hashed } => {
                let Some(rule) = filter.header().prefix() else { return true };
                if !hashed
                    .is_some_and(|(last, hash)| (last, hash.hasher) == (rule, filter.hasher()))
                {
                    *hashed = rule.hash(filter.hasher(), start).map(|hash| (rule, hash));
                }
                hashed.is_none_or(|(_, hash)| filter.contains_hash(hash).is_maybe())
            }
        }
    }

    /// Passes the hash to `prefetch`, and then asks the catalog about a window.
    #[inline]
    pub(super) fn sift(
        self,
        routes: Routes<'_>,
        window: usize,
        prefetch: impl FnOnce(u64),
    ) -> Sifted {
        let hasher = routes.catalog.hasher();
        let (hash, applies_to) = match self {
            Self::Key { hash, key } => (rehashed(hash, key, hasher), u64::MAX),
            Self::Prefix { start, .. } => {
                let hashed = routes
                    .rule(window)
                    .and_then(|(rule, segments)| Some((rule.hash(hasher, start)?, segments)));
                let Some(hashed) = hashed else { return Sifted::default() };
                hashed
            }
        };
        prefetch(hash.value);
        let Sifted { answered, hits } = routes.sift(hash, window);
        Sifted { answered: answered & applies_to, hits: hits & applies_to }
    }
}

#[cold]
fn ask_with_its_hasher(filter: &Reader<'_>, hash: KeyHash, key: Option<&[u8]>) -> (KeyHash, bool) {
    let hash = rehashed(hash, key, filter.hasher());
    (hash, filter.contains_hash(hash).is_maybe())
}

#[inline]
fn rehashed(hash: KeyHash, key: Option<&[u8]>, hasher: Hasher) -> KeyHash {
    key.filter(|_| hasher != hash.hasher).map_or(hash, |key| hasher.hash(key))
}

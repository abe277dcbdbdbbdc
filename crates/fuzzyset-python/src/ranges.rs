//! Lookups in a range filter that ignore the NULs at the end of a key.
//!
//! NumPy's `S` and `U` types drop those NULs, either from the keys of a build or from the keys that
//! are asked for. A key sorts right after its copies with fewer NULs, so a slightly wider range
//! finds any of them, and the filter needs no further keys.

use fuzzyset::records::spelling::unpadded;
use fuzzyset::{Answer, RangeFilter};

/// Whether any key may be at least `start` and less than `end`.
pub fn contains_range(filter: &RangeFilter, start: &[u8], end: Option<&[u8]>) -> Answer {
    match end {
        Some(end) if end == start => Answer::No,
        Some(end) => filter.contains_range::<&[u8]>(unpadded(start, 0)..end),
        None => filter.contains_range::<&[u8]>(unpadded(start, 0)..),
    }
}

pub fn contains_prefix(filter: &RangeFilter, prefix: &[u8]) -> Answer {
    let (answer, short) = (filter.contains_prefix(prefix), unpadded(prefix, 0));
    if answer.is_no() && short != prefix {
        return filter.contains_range::<&[u8]>(short..prefix);
    }
    answer
}

pub fn contains(filter: &RangeFilter, key: &[u8]) -> Answer {
    // The key with any number of NULs sorts before `end`. The only other keys in the range continue
    // with more than 32 NULs.
    let start = unpadded(key, 0);
    let end = [start, &[0; 32], &[1]].concat();
    filter.contains_range::<&[u8]>(start..&end[..])
}

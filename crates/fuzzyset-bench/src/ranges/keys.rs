//! Sorted keys in one buffer, and the binary search that a range filter is timed against.

use std::cmp::Ordering;
use std::ops::Range;

/// A scan's start, and its end, which is excluded.
pub type Scan = (Vec<u8>, Vec<u8>);

pub struct Keys {
    bytes: Vec<u8>,
    /// Where each key is in `bytes`. A search of keys of one width does not read this.
    spans: Vec<Range<u32>>,
    /// The keys' length, if all have the same.
    width: Option<usize>,
}

impl Keys {
    pub fn from_sorted(keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let (mut bytes, mut spans) = (Vec::new(), Vec::new());
        let offset = |bytes: &[u8]| u32::try_from(bytes.len()).expect("the keys are under 4 GiB");
        for key in keys {
            let start = offset(&bytes);
            bytes.extend_from_slice(key.as_ref());
            spans.push(start..offset(&bytes));
        }
        let first = spans.first().map(Range::len);
        let width = first.filter(|&width| spans.iter().all(|span| span.len() == width));
        Self { bytes, spans, width }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn mean_len(&self) -> f64 {
        self.bytes.len() as f64 / self.len() as f64
    }

    fn at(&self, span: &Range<u32>) -> &[u8] {
        &self.bytes[span.start as usize..span.end as usize]
    }

    pub fn get(&self, index: usize) -> &[u8] {
        self.at(&self.spans[index])
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.spans.iter().map(|span| self.at(span))
    }

    pub fn count_before(&self, bound: &[u8]) -> usize {
        self.spans.partition_point(|span| self.at(span) < bound)
    }

    /// The keys as numbers, if each has eight bytes.
    pub fn integers(&self) -> Option<Vec<u64>> {
        (self.width == Some(8)).then(|| self.iter().map(integer).collect())
    }

    /// Counts the scans that hold a key, with one binary search for each. Keys of one width are
    /// found by their stride. Those of 8 or 16 bytes are compared as numbers, so the bounds must
    /// have the same width.
    pub fn search(&self, scans: &[Scan]) -> usize {
        let scans = scans.iter().map(|(start, end)| (start.as_slice(), end.as_slice()));
        match self.width {
            Some(8) => {
                let scans = scans.map(|(start, end)| (integer(start), integer(end)));
                search(self.bytes.as_chunks().0, |key| u64::from_be_bytes(*key), scans)
            }
            Some(16) => {
                let wide = |bound: &[u8]| u128::from_be_bytes(bound.try_into().expect("16 bytes"));
                let scans = scans.map(|(start, end)| (wide(start), wide(end)));
                search(self.bytes.as_chunks().0, |key| u128::from_be_bytes(*key), scans)
            }
            // This is the width of `order:UUID`.
            Some(42) => search(self.bytes.as_chunks::<42>().0, |key| key.as_slice(), scans),
            _ => search(&self.spans, |span| self.at(span), scans),
        }
    }
}

pub fn integer(bytes: &[u8]) -> u64 {
    u64::from_be_bytes(bytes.try_into().expect("8 bytes"))
}

/// Counts the scans that hold the key of one of the sorted `items`.
pub fn search<'a, T, K: Ord>(
    items: &'a [T],
    key: impl Fn(&'a T) -> K,
    scans: impl Iterator<Item = (K, K)>,
) -> usize {
    let holds_a_key = |(start, end): &(K, K)| {
        // This is `partition_point`, whose signature does not let a key borrow from its item.
        let order = |item| if key(item) < *start { Ordering::Less } else { Ordering::Greater };
        let (Ok(next) | Err(next)) = items.binary_search_by(order);
        items.get(next).is_some_and(|item| key(item) < *end)
    };
    scans.filter(holds_a_key).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_includes_the_start_and_excludes_the_end_at_every_width() {
        for width in [3, 8, 16, 42] {
            let keys = Keys::from_sorted([10, 20, 30].map(|byte| vec![byte; width]));
            let found = [(0, 10), (10, 11), (11, 20), (11, 21), (30, 31), (31, 40)]
                .map(|(start, end)| keys.search(&[(vec![start; width], vec![end; width])]));
            assert_eq!(found, [0, 1, 0, 1, 1, 0], "{width} bytes");
        }
    }
}

//! Lookups do not allocate, once their buffers are warm.

use fuzzyset::Layout::{Line, Page, Ribbon};
use fuzzyset::{
    Answer, Catalog, HashFunction, Hasher, MultiGet, Options, Prefix, Reader, SegmentSet,
};

use crate::allocator::ALLOCATIONS;
use crate::support::{built, keys};

/// How often this thread allocates in `work` when it is done a second time.
fn allocations_when_warm(mut work: impl FnMut()) -> usize {
    work();
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

#[test]
fn a_segment_set_allocates_nothing() {
    for (count, layout) in [(8, Line), (8, Ribbon), (8, Page), (64, Line), (512, Line)] {
        let mut segments = SegmentSet::new();
        for id in 0..count {
            let options = Options::new().layout(layout).prefix(Prefix::Length(7));
            let file = built(&options, id * 100..(id + 1) * 100);
            segments.insert(id, Reader::from_bytes(file).ok().filter(|_| id != 3));
        }
        let mut file = Vec::new();
        assert_eq!(segments.catalog_builder().flush(&mut file).is_ok(), layout == Line);
        let asked: Vec<_> = keys(0..count * 200).step_by(37).collect();
        for catalog in [None, Catalog::from_bytes(file).ok()] {
            segments.set_catalog(catalog);
            let (mut pending, mut listed) = (MultiGet::new(), 0);
            let lookups = || {
                for key in &asked {
                    listed += segments.lookup(key).rev().count();
                    listed += segments.lookup_prefix(key).count();
                    let hash = segments.hasher().hash(key);
                    listed += segments.lookup_hash(hash).among(|id| id % 2 == 0).count();
                }
                for batch in asked.chunks(4).chain(asked.chunks(32)) {
                    pending.start(segments.hasher(), batch);
                    let mut candidates = segments.lookup_batch(&mut pending);
                    while let Some(&id) = candidates.next_back() {
                        candidates.drop_found(|place| u64::from_be_bytes(batch[place]) / 100 == id);
                    }
                }
            };
            assert_eq!(allocations_when_warm(lookups), 0, "{count} segments, {layout}");
            assert!(listed > asked.len());
            assert!(allocations_when_warm(|| drop(segments.candidates("counted"))) > 0);
        }
    }
}

#[test]
fn answers_go_into_a_slice_without_allocating() {
    for layout in [Line, Page, Ribbon] {
        let filter = Reader::from_bytes(built(&Options::new().layout(layout), 0..1500)).unwrap();
        let (hasher, expected) = (filter.hasher(), filter.contains_keys(keys(0..3000)));
        let hashes = hasher.hash_all(keys(0..3000));
        for room in [0, 2000, 3000, 3001] {
            let count = room.min(3000);
            let [mut of_keys, mut of_values] = [(); 2].map(|()| vec![Answer::No; room]);
            let lookups = || {
                assert_eq!(filter.contains_keys_to_slice(keys(0..3000), &mut of_keys), count);
                let values = hashes.values();
                assert_eq!(filter.contains_values_to_slice(hasher, values, &mut of_values), count);
            };
            assert_eq!(allocations_when_warm(lookups), 0);
            assert!(of_keys[..count] == expected[..count] && of_values == of_keys, "{layout}");
            let other = Hasher::new(HashFunction::Murmur3);
            filter.contains_values_to_slice(other, hashes.values(), &mut of_values);
            assert!(!of_values[..count].contains(&Answer::No));
        }
    }
}

//! A pack must answer exactly as its members' own filters would.

use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::*;
use crate::search::store::IndexFolder;
use crate::storage::Connections;
use crate::{Hasher, Options, Reader};

const LAYOUTS: [Layout; 3] = [Layout::Line, Layout::Page, Layout::Ribbon];

struct Packed {
    _folder: tempfile::TempDir,
    store: FieldStore,
    pack: Pack,
    filters: Vec<Filter>,
    readers: Vec<Reader<'static>>,
}

fn key(member: usize, number: usize) -> String {
    format!("{member}-{number}")
}

/// Member `m` has `sizes[m]` keys, and `m` as the start of its digest.
fn packed(layout: Layout, fpp: f64, sizes: &[usize]) -> Packed {
    let folder = tempfile::tempdir().unwrap();
    let index = IndexFolder::at(&Connections::default(), folder.path().into()).unwrap();
    let store = index.store(&Vec::new());
    std::fs::create_dir(&store.dir).unwrap();
    let (mut filters, mut readers) = (Vec::new(), Vec::new());
    for (member, &size) in sizes.iter().enumerate() {
        let builder = || {
            let mut builder = Builder::new(&Options::new().fpp(fpp).layout(layout)).unwrap();
            builder.add_keys((0..size).map(|number| key(member, number)));
            builder
        };
        let mut file = Vec::new();
        builder().flush(&mut file).unwrap();
        readers.push(Reader::from_bytes(file).unwrap());
        filters.push(Filter::build(builder(), [member as u8; 12]).unwrap());
    }
    let pack = Pack::write(&store, fpp, layout, filters.iter().collect()).unwrap();
    assert!(pack.is_valid());
    Packed { _folder: folder, store, pack, filters, readers }
}

impl Packed {
    /// Checks each answer that is not marked as damaged, and returns how many members are marked.
    fn compare(&self, keys: &[String]) -> u32 {
        let mut sieves: Vec<_> = Sieve::of(&self.store, &self.pack).collect();
        for sieve in &mut sieves {
            let chunks = sieve.band().members.chunks(64);
            let everyone: Vec<_> = chunks.map(|some| u64::MAX >> (64 - some.len())).collect();
            sieve.set_rows(keys.iter().map(|_| &everyone[..]));
        }
        let hashes = keys.iter().map(|key| Hasher::default().value(key.as_bytes()));
        sift(&sieves, hashes.zip(0..).map(|(hash, row)| Question { hash, row }).collect());
        for sieve in &sieves {
            for (at, member) in sieve.band().members.iter().enumerate() {
                let bit = |words: &[std::sync::atomic::AtomicU64]| {
                    words[at / 64].load(Relaxed) >> (at % 64) & 1 == 1
                };
                for (row, key) in keys.iter().enumerate() {
                    let expected = self.readers[member.digest[0] as usize].contains(key).is_maybe();
                    let is_maybe = bit(sieve.row(row));
                    assert!(
                        is_maybe == expected || is_maybe && bit(&sieve.damaged),
                        "{key} {member:?}"
                    );
                }
            }
        }
        sieves.iter().flat_map(|is| &is.damaged).map(|word| word.load(Relaxed).count_ones()).sum()
    }
}

#[test]
fn pack_gives_its_members_answers_and_their_words_back() {
    let mut random = Rng::with_seed(1);
    for (layout, fpp) in LAYOUTS.into_iter().flat_map(|is| [(is, 0.3), (is, 0.01), (is, 1e-7)]) {
        let mut sizes: Vec<_> =
            (0..70).map(|_| random.usize(..30_000) >> random.u32(..15)).collect();
        sizes.extend([0, 1, 150_000]);
        for sizes in [&sizes[..], &[9_000, 20_000, 31_000], &[0]] {
            let packed = packed(layout, fpp, sizes);
            let mut some_key = |_| {
                let member = random.usize(..sizes.len());
                key(member, random.usize(..=sizes[member]))
            };
            for count in [1, 1, 1, 7, 2000] {
                assert_eq!(packed.compare(&Vec::from_iter((0..count).map(&mut some_key))), 0);
            }
            let unpacked = packed.pack.read(&packed.store, |_| true).unwrap();
            assert_eq!((unpacked.filters.len(), unpacked.damaged.len()), (sizes.len(), 0));
            let is_same =
                |is: &Filter| is.words == packed.filters[is.member.digest[0] as usize].words;
            assert!(unpacked.filters.iter().all(is_same));
        }
    }
}

#[test]
fn small_members_do_not_lengthen_the_stripes_of_large_ones() {
    let packed = packed(Layout::Line, 0.001, &[1, 50, 200_000, 300_000]);
    let stripe_len = |band: Band| (band.range.end - band.range.start) >> band.stripe_bits;
    assert!(packed.pack.bands().map(stripe_len).sum::<u64>() < 1000);
}

#[test]
fn damaged_page_answers_maybe_and_spares_the_other_members() {
    for layout in LAYOUTS {
        let packed = packed(layout, 0.01, &[9_000, 50, 12_000, 3, 4_000]);
        let keys: Vec<_> = (0..1500).map(|number| key(number % 5, number / 5)).collect();
        let path = packed.store.dir.join(packed.pack.name());
        let sound = std::fs::read(&path).unwrap();
        for start in (0..sound.len()).step_by(4096) {
            let mut zeroed = sound.clone();
            zeroed[start..sound.len().min(start + 4096)].fill(0);
            std::fs::write(&path, zeroed).unwrap();
            assert!(packed.compare(&keys) > 0);
            let Unpacked { filters, damaged } = packed.pack.read(&packed.store, |_| true).unwrap();
            assert!(!damaged.is_empty() && filters.len() + damaged.len() == 5);
            assert!(
                filters
                    .iter()
                    .all(|is| is.words == packed.filters[is.member.digest[0] as usize].words)
            );
        }
    }
}

#[test]
fn figures_out_of_range_are_refused() {
    let pack = packed(Layout::Line, 0.01, &[100]).pack;
    let (bits, member) = (pack.bands[0].0, pack.bands[0].1[0]);
    for band in [
        (bits + 1, vec![member]),
        (200, Vec::new()),
        (0, vec![Member { positions: 0, ..member }]),
        (0, vec![Member { positions: u64::MAX, ..member }]),
        (0, vec![Member { detail: 33, ..member }]),
        (0, vec![Member { positions: 1 << 34, ..member }; 256]),
    ] {
        assert!(!Pack { bands: vec![band], ..pack.clone() }.is_valid());
    }
}

//! A filter that is built in runs equals the builder's, and a lost or stray run is an error.

use fuzzyset::{Builder, ErrorKind, Hasher, Joiner, Layout, Options, Prefix};

use crate::support::{built, keys};

fn sorted_hashes(keys: impl Iterator<Item = impl AsRef<[u8]>>) -> Vec<u64> {
    let mut hashes = Vec::from_iter(keys.map(|key| Hasher::default().hash(key).value()));
    hashes.sort_unstable();
    hashes
}

fn joiner(options: &Options, keys: usize) -> Joiner {
    Joiner::new(options, keys as u64, std::env::temp_dir()).unwrap()
}

/// Returns the joined file, and how many sizes were tried and found too small.
fn joined(options: &Options, shares: &[&[u64]]) -> (Vec<u8>, usize) {
    let mut joiner = joiner(options, shares.iter().map(|share| share.len()).sum());
    let is_met = |_: &usize| {
        for share in shares {
            joiner.add(&Joiner::make_run(options, joiner.size(), share).unwrap()).unwrap();
        }
        joiner.close().unwrap()
    };
    let (misses, mut file) = ((0..).find(is_met).unwrap(), Vec::new());
    assert_eq!(joiner.flush(&mut file).unwrap().file_len, file.len() as u64);
    (file, misses)
}

#[test]
fn any_shares_give_the_builders_bytes() {
    let mut rng = fastrand::Rng::with_seed(15);
    for layout in [Layout::Line, Layout::Page, Layout::Ribbon] {
        let mut misses = 0;
        // The last case spans several pieces of the temporary file.
        for count in [0, 1, 2, 40, 3000, 900_000].into_iter().chain((20_000..).step_by(97).take(80))
        {
            let options = Options::new().layout(layout).sketch(rng.bool()).segment_id(7.into());
            let options = if count > 100_000 { options.fpp(1e-6) } else { options };
            let hashes = sorted_hashes(keys(0..count));
            let cuts = if count > 3000 { rng.usize(..12) } else { 50 };
            let mut cuts = Vec::from_iter((0..cuts).map(|_| rng.usize(..=hashes.len())));
            cuts.extend([0, hashes.len()]);
            cuts.sort_unstable();
            let shares = Vec::from_iter(cuts.windows(2).map(|cut| &hashes[cut[0]..cut[1]]));
            let (file, missed) = joined(&options, &shares);
            assert!(file == built(&options, 0..count), "{layout}, {count} keys cut at {cuts:?}");
            misses += missed;
        }
        assert!(misses > 0 || layout != Layout::Line, "no second size was tested");
    }
}

#[test]
fn crowded_hashes_take_several_sizes_and_give_the_builders_bytes() {
    let hash = |key: &_| Hasher::default().hash(key).value();
    let crowded = Vec::from_iter(keys(0..40_000).filter(|key| hash(key) < u64::MAX / 4));
    let hashes = sorted_hashes(crowded.iter());
    for layout in [Layout::Line, Layout::Page, Layout::Ribbon] {
        let (options, mut expected) = (Options::new().layout(layout), Vec::new());
        let mut builder = Builder::new(&options).unwrap();
        builder.add_keys(&crowded);
        builder.flush(&mut expected).unwrap();
        let (file, misses) = joined(&options, &Vec::from_iter(hashes.chunks(3000)));
        assert!(misses > 0 && file == expected, "{layout}, after {misses} misses");
    }
}

#[test]
fn a_run_that_is_lost_repeated_damaged_or_foreign_is_refused() {
    for layout in [Layout::Line, Layout::Ribbon] {
        let (options, hashes) = (Options::new().layout(layout), sorted_hashes(keys(0..30_000)));
        let mut joiner = joiner(&options, hashes.len());
        let (size, shares) = (joiner.size(), Vec::from_iter(hashes.chunks(10_000)));
        let run = |share: usize| Joiner::make_run(&options, size, shares[share]).unwrap();
        let mut refusal = |run: &[u8]| joiner.add(run).err().map(|error| error.kind());

        let mut flipped = run(0);
        *flipped.iter_mut().nth_back(100).unwrap() ^= 1;
        let other_size = Joiner::make_run(&options, size + 1, shares[0]).unwrap();
        let other_rate = Joiner::make_run(&options.clone().fpp(0.1), size, shares[0]).unwrap();
        for bad in [&flipped[..], &other_size, &other_rate, &run(0)[1..], b""] {
            assert_eq!(refusal(bad), Some(ErrorKind::Corrupt));
        }
        assert_eq!(refusal(&run(0)), None);
        assert_eq!(refusal(&run(0)), Some(ErrorKind::InvalidParameter));
        assert_eq!(refusal(&run(2)), None);
        assert_eq!(refusal(&run(1)), Some(ErrorKind::InvalidParameter));
        let lost = joiner.close().unwrap_err().to_string();
        assert_eq!(lost, "the runs have 20000 distinct keys, but 30000 were counted");
        let mut file = Vec::new();
        assert!(joiner.flush(&mut file).is_err() && file.is_empty());
    }
}

#[test]
fn unsorted_hashes_and_prefixes_are_refused() {
    for hashes in [[2, 1], [1, 1]] {
        let error = Joiner::make_run(&Options::new(), 10, &hashes).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidParameter);
    }
    let options = Options::new().prefix(Prefix::Length(2));
    let error = Joiner::new(&options, 1, std::env::temp_dir()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
}

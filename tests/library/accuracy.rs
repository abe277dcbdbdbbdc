//! No key is lost, and rates, sizes and counts are what was asked for.

use std::ops::Range;

use fastrand::Rng;
use fuzzyset::{Builder, FuzzySet, HashBatch, Hasher, KeyCount, Layout, Options, Stats, Target};

use crate::support::{
    HASHERS, LAYOUTS, all_maybe, assert_rate, built, filled, keys, open, written,
};

#[derive(Clone, Copy, Debug)]
enum Keys {
    Sequential,
    SharedPrefix,
    Random,
}

impl Keys {
    fn hashes(self, hasher: Hasher, numbers: Range<u64>) -> HashBatch {
        match self {
            Self::Sequential => hasher.hash_all(keys(numbers)),
            Self::SharedPrefix => {
                hasher.hash_all(numbers.map(|n| format!("tenant/0042/orders/2024/{n}")))
            }
            Self::Random => {
                hasher.hash_all(numbers.map(|n| Rng::with_seed(n).u128(..).to_le_bytes()))
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Maker {
    Builder,
    /// A set whose capacity is this many times its keys.
    Capacity(u64),
}

const MAKERS: [Maker; 2] = [Maker::Builder, Maker::Capacity(1)];

impl Maker {
    fn flush(self, options: &Options, hashes: &HashBatch) -> (Vec<u8>, Stats) {
        let mut file = Vec::new();
        let stats = if let Self::Capacity(factor) = self {
            let mut set = FuzzySet::with_capacity(hashes.len() as u64 * factor, options).unwrap();
            set.add_hashes(hashes).unwrap();
            set.flush(&mut file)
        } else {
            let mut builder = Builder::new(options).unwrap();
            builder.add_hashes(hashes);
            builder.flush(&mut file)
        };
        (file, stats.unwrap())
    }
}

#[test]
fn no_key_is_lost_by_a_flush_or_any_chain_of_downsizes() {
    let mut downsizes = 0;
    for seed in 0..120 {
        let mut rng = Rng::with_seed(seed);
        let options = Options::new()
            .hasher(HASHERS[rng.usize(..2)])
            .layout(LAYOUTS[usize::from(seed % 3 == 0)])
            .fpp(0.1f64.powi(rng.i32(1..10)));
        let mut added = vec![vec![], vec![0], vec![0xff; if seed < 8 { 17 << 20 } else { 5000 }]];
        added.extend(
            (0..rng.usize(..3000)).map(|_| (0..rng.usize(..40)).map(|_| rng.u8(..)).collect()),
        );
        let mut set = FuzzySet::with_capacity(rng.u64(1..100_000), &options).unwrap();
        set.add_keys(&added);
        let mut builder = Builder::new(&options).unwrap();
        builder.add_keys(&added);
        let mut files = vec![Vec::new(), Vec::new()];
        set.flush(&mut files[0]).unwrap();
        builder.flush(&mut files[1]).unwrap();
        files.push(written(&set));
        let mut saturation = set.stats().saturation;
        while saturation < 0.98 {
            saturation = (saturation * (1.5 + 3.0 * rng.f64())).min(0.98);
            let reopened = open(files.last().unwrap()).to_set().unwrap();
            if let Some(smaller) = reopened.downsize(Target::Saturation(saturation)).unwrap() {
                assert!(smaller.block_count() < reopened.block_count(), "seed {seed}");
                assert!(smaller.stats().saturation <= saturation, "seed {seed}");
                files.push(written(&smaller));
                downsizes += 1;
            }
        }
        for reader in files.iter().map(|file| open(file)) {
            let hashes = reader.hasher().hash_all(&added);
            assert!(hashes.iter().all(|hash| reader.contains_hash(hash).is_maybe()), "seed {seed}");
            assert!(all_maybe(&reader.contains_hashes(&hashes)), "seed {seed}");
        }
    }
    assert!(downsizes > 200, "only {downsizes} downsizes");
}

/// Measures filters of each count of keys, made both ways, with enough absent keys to expect 2,500
/// false positives: a standard deviation of 2%.
fn measure(kind: Keys, hasher: Hasher, layouts: &[Layout], fpp: f64, counts: &[u64]) {
    let first_absent = *counts.last().unwrap();
    let absent = kind.hashes(hasher, first_absent..first_absent + (2500.0 / fpp) as u64);
    let (mut worst_rate, mut worst_error) = (0.0f64, 0.0f64);
    for &count in counts {
        let present = kind.hashes(hasher, 0..count);
        for (layout, maker) in layouts.iter().flat_map(|layout| MAKERS.map(|maker| (layout, maker)))
        {
            let case = format!("{count} {kind:?} keys at {fpp}, {layout}, {hasher:?}, {maker:?}");
            let (file, stats) =
                maker.flush(&Options::new().fpp(fpp).hasher(hasher).layout(*layout), &present);
            let reader = open(&file);
            assert_eq!(reader.stats().unwrap(), stats, "{case}");
            assert!(all_maybe(&reader.contains_hashes(&present)), "{case}");
            let hits = assert_rate(&reader.contains_hashes(&absent), stats.expected_fpp, &case);
            let rate = hits / absent.len() as f64;
            assert!(rate <= 1.1 * fpp, "{case}: {rate}");
            worst_rate = worst_rate.max(rate / fpp);
            if hits >= 1500.0 {
                worst_error = worst_error.max((stats.expected_fpp / rate - 1.0).abs());
            }
        }
    }
    println!(
        "{kind:?}, {}, {fpp}: at most {worst_rate:.3} of the rate; expected_fpp off by at most {worst_error:.3}",
        hasher.function()
    );
}

#[test]
fn measured_rates_are_within_a_tenth_of_those_asked_for() {
    for (index, kind) in
        [Keys::Sequential, Keys::SharedPrefix, Keys::Random].into_iter().enumerate()
    {
        for (hasher, fpp) in HASHERS.into_iter().flat_map(|hasher| [(hasher, 0.1), (hasher, 0.01)])
        {
            measure(kind, hasher, &LAYOUTS, fpp, &[1, 10, 53, 100, 1000, 6800, 100_000]);
        }
        measure(kind, HASHERS[index % 2], &LAYOUTS, 0.001, &[33, 2200, 100_000]);
    }
}

#[test]
fn measured_rates_hold_for_ten_million_keys_and_for_one_in_ten_thousand() {
    measure(Keys::Sequential, HASHERS[0], &[Layout::Line], 0.01, &[10_000_000]);
    measure(Keys::Sequential, HASHERS[0], &[Layout::Line], 1e-4, &[20_000]);
}

/// Rates down to 1e-7 take too long to sample, so this computes the rate from the set bits.
#[test]
fn the_bits_meet_every_rate_at_every_count() {
    let (mut worst, mut filters) = ([0.0f64; 3], 0);
    let mut rng = Rng::with_seed(1);
    for count in (0..42).map(|step| 1.3f64.powi(step) as u64 + step as u64) {
        let hasher = Hasher::with_seed(HASHERS[0].function(), rng.u32(..));
        let hashes = hasher.hash_all(keys(0..count));
        for (layout, fpp) in
            (1..=7).flat_map(|digits| LAYOUTS.map(|layout| (layout, 0.1f64.powi(digits))))
        {
            let options = Options::new().fpp(fpp).layout(layout).hasher(hasher);
            let makers =
                [(Maker::Builder, 1.0), (Maker::Capacity(1), 1.1), (Maker::Capacity(5), 1.0)];
            for ((maker, limit), worst) in makers.into_iter().zip(&mut worst) {
                let ratio = maker.flush(&options, &hashes).1.expected_fpp / fpp;
                assert!(
                    ratio <= limit,
                    "{count} keys at {fpp}, {layout}, {hasher:?}, {maker:?}: {ratio}"
                );
                (*worst, filters) = (worst.max(ratio), filters + 1);
            }
        }
    }
    println!(
        "{filters} filters: highest share of the rate (builder, full set, downsized) {worst:.3?}"
    );
}

#[test]
fn whole_files_cost_few_bits_per_key_with_no_steps() {
    let budgets = [
        (Layout::Line, 0.01, 100_000, 10.1),
        (Layout::Line, 0.001, 100_000, 15.8),
        (Layout::Page, 0.001, 1_000_000, 14.6),
    ];
    for (layout, fpp, least, budget) in budgets {
        let options = Options::new().fpp(fpp).layout(layout);
        let mut worst = [0.0f64; 3];
        let mut check = |way: usize, count: u64, len: u64| {
            let bits = len as f64 * 8.0 / count as f64;
            assert!(
                bits <= budget,
                "{count} keys at {fpp}, {layout}, way {way}: {bits} bits per key"
            );
            worst[way] = worst[way].max(bits);
        };
        // If sizes were rounded to powers of two, they would jump at 109,397 keys.
        let real =
            [0, 1, 9396, 9397, 31_072, 31_073].into_iter().chain((1..20).map(|step| step * 1531));
        for count in real.take(if layout == Layout::Line { 25 } else { 3 }).map(|more| least + more)
        {
            check(0, count, built(&options, count..2 * count).len() as u64);
        }
        // The header and the safety margin cost the most at low counts, so those are sampled most.
        for count in (0..150).map(|step| (least as f64 * 1.0005f64.powi(step * step)) as u64) {
            check(1, count, options.file_len_for(count).unwrap());
            if count < 5_000_000 {
                check(2, count, FuzzySet::with_capacity(count, &options).unwrap().stats().file_len);
            }
        }
        println!("{layout} at {fpp}: most bits per key (built, forecast, by capacity) {worst:.3?}");
    }
}

#[test]
fn an_oversized_set_flushes_to_nearly_the_exact_size() {
    let mut worst = 0.0f64;
    for (count, factor) in
        [(10_000, 10), (10_000, 11), (10_001, 37), (10_000, 1000), (23_456, 10), (200_000, 10)]
    {
        let hashes = HASHERS[0].hash_all(keys(count..2 * count));
        for (layout, block_len) in LAYOUTS.into_iter().zip([64, 4096]) {
            for fpp in [0.1, 0.01, 0.001, 1e-4, 1e-6] {
                let options = Options::new().fpp(fpp).layout(layout);
                let [exact, stats] = [Maker::Builder, Maker::Capacity(factor)]
                    .map(|maker| maker.flush(&options, &hashes).1);
                let ratio = (stats.file_len - block_len) as f64 / exact.file_len as f64;
                let case = format!("{count} keys, {factor} times over, at {fpp}, {layout}");
                assert!(ratio <= 1.15 && stats.expected_fpp <= fpp, "{case}: {ratio}, {stats:?}");
                worst = worst.max(ratio);
            }
        }
    }
    println!("an oversized set, less one block: at most {worst:.3} of the exact size");
}

#[test]
fn a_flush_lands_just_under_an_explicit_saturation() {
    let hashes = HASHERS[0].hash_all(keys(0..20_000));
    for target in [0.05, 0.1, 0.3, 0.5, 0.8] {
        for maker in [Maker::Builder, Maker::Capacity(200)] {
            let saturation = maker.flush(&Options::new().saturation(target), &hashes).1.saturation;
            let is_just_under = (0.97 * target..=target).contains(&saturation);
            assert!(is_just_under, "{maker:?}: {saturation} for {target}");
        }
    }
}

#[test]
fn ten_million_copies_of_ten_keys_make_a_tiny_file() {
    let (options, copies) = (Options::new(), HASHERS[0].hash_all(keys(0..10).cycle().take(10_000)));
    let mut builder = Builder::new(&options).unwrap();
    let mut set = FuzzySet::with_capacity(10_000_000, &options).unwrap();
    for _ in 0..1000 {
        builder.add_hashes(&copies);
        set.add_hashes(&copies).unwrap();
    }
    assert!(builder.memory_used() < 2 << 20);
    for stats in [builder.flush(std::io::sink()), set.flush(std::io::sink())].map(Result::unwrap) {
        assert!(stats.file_len < 300 && stats.keys.get() == Some(10), "{stats:?}");
    }
}

#[test]
fn estimated_keys_are_within_two_percent_even_after_downsizes() {
    let mut worst = 0.0f64;
    for (seed, count) in [10_000; 12].into_iter().chain([17_000, 300_000]).enumerate() {
        for (layout, fpp, factor) in LAYOUTS
            .into_iter()
            .flat_map(|layout| [(layout, 0.1, 1), (layout, 0.001, 1), (layout, 0.01, 20)])
        {
            let hasher = Hasher::with_seed(HASHERS[seed % 2].function(), seed as u32);
            let options = Options::new().fpp(fpp).layout(layout).hasher(hasher);
            let (file, stats) =
                Maker::Capacity(factor).flush(&options, &hasher.hash_all(keys(0..count)));
            let KeyCount::Estimated(estimate) = stats.keys else { panic!("{stats:?}") };
            let error = (estimate as f64 / count as f64 - 1.0).abs();
            assert!(error <= 0.02, "{estimate} for {count} keys at {fpp}, {layout}, seed {seed}");
            worst = worst.max(error);
            let smaller = open(&file).to_set().unwrap().downsize(Target::Saturation(0.97)).unwrap();
            assert_eq!(open(&written(&smaller.unwrap())).header().keys(), stats.keys);
        }
    }
    println!("estimated keys: off by at most {worst:.4}");
}

#[test]
fn a_full_filter_says_so() {
    for layout in LAYOUTS {
        let (set, mut file) = (filled(&Options::new().layout(layout), 2, 0..100_000), Vec::new());
        set.flush(&mut file).unwrap();
        let stats = open(&file).stats().unwrap();
        assert!(stats.keys == KeyCount::Full && stats.expected_fpp > 0.99, "{stats:?}");
    }
}

#[test]
fn sharding_on_the_unseeded_hash_does_not_raise_the_rate() {
    for hasher in HASHERS {
        let unseeded = Hasher::with_seed(hasher.function(), 0);
        let shard = |numbers| {
            hasher.hash_all(keys(numbers).filter(|key| unseeded.hash(key).value() >> 61 == 0))
        };
        let (file, _) =
            Maker::Capacity(1).flush(&Options::new().fpp(0.01).hasher(hasher), &shard(0..400_000));
        let answers = open(&file).contains_hashes(&shard(400_000..2_400_000));
        assert_rate(&answers, 0.01, &format!("{hasher:?}"));
    }
}

#[test]
fn the_rate_counts_keys_that_share_the_low_half_of_their_hash() {
    let options = Options::new().layout(Layout::Page).hash_count(16);
    let twins = 500.0 / 2f64.powi(32);
    let rate = open(&written(&filled(&options, 1, 0..500))).stats().unwrap().expected_fpp;
    assert!((rate / twins - 1.0).abs() < 0.05, "{rate}");
    for layout in [Layout::Line, Layout::Page] {
        let file = built(&options.clone().layout(layout).fpp(1e-9), 0..500);
        assert!(twins / open(&file).header().block_count() as f64 <= 1.05e-9);
    }
}

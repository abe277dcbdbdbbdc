//! The `ribbon` layout at its limits: its costliest key counts and hashes, and invalid first words.

use fastrand::Rng;
use fuzzyset::{Builder, ErrorKind, Hasher, KeyCount, Layout, OpenOptions, Options, Stats};

use crate::support::{HASHERS, Ranges, all_maybe, assert_error, assert_rate, keys, open};

fn ribbon(fpp: f64) -> Options {
    Options::new().layout(Layout::Ribbon).fpp(fpp)
}

/// Builds a filter, and requires that it holds its keys and states no more than the rate asked for.
fn checked(
    fpp: f64,
    hasher: Hasher,
    keys: impl Iterator<Item = impl AsRef<[u8]>>,
) -> (Vec<u8>, Stats) {
    let (hashes, mut file) = (hasher.hash_all(keys), Vec::new());
    let mut builder = Builder::new(&ribbon(fpp).hasher(hasher)).unwrap();
    builder.add_hashes(&hashes);
    let stats = builder.flush(&mut file).unwrap();
    let case = format!("{} keys at {fpp}, {hasher:?}: {stats:?}", hashes.len());
    assert!(stats.expected_fpp <= fpp && stats.file_len == file.len() as u64, "{case}");
    assert!(all_maybe(&open(&file).contains_hashes(&hashes)), "{case}");
    assert_eq!(open(&file).stats().unwrap(), stats, "{case}");
    (file, stats)
}

/// The most bytes that `count` keys may take: 5% or 10% over log2(1 / rate) bits per key.
fn budget(count: u64, fpp: f64) -> f64 {
    let share = if fpp >= 1e-4 { 1.05 } else { 1.10 };
    share * -fpp.log2() * count as f64 / 8.0
}

/// The length of a file of `count` keys, which must count them exactly and match its forecast.
fn file_len(count: u64, fpp: f64, hasher: Hasher) -> f64 {
    let (_, stats) = checked(fpp, hasher, keys(0..count));
    let likely = ribbon(fpp).file_len_for(count).unwrap();
    assert!(likely.abs_diff(stats.file_len) <= 200 + likely / 50, "{count} keys at {fpp}");
    assert_eq!(stats.keys, KeyCount::Exact(count));
    stats.file_len as f64
}

/// A rate halfway between two powers of two costs the most.
const RATES: [f64; 7] = [0.01, 0.0078125, 0.0055, 1e-3, 7e-4, 1e-4, 1e-6];

#[test]
fn from_a_hundred_thousand_keys_a_file_is_within_a_few_percent_of_the_bound() {
    let mut rng = Rng::with_seed(1);
    for fpp in RATES {
        let mut worst = 0.0f64;
        for count in [100_000, 100_001, 101_700, 103_300, 131_072, 400_000] {
            let hasher = Hasher::with_seed(HASHERS[0].function(), rng.u32(..));
            let len = file_len(count, fpp, hasher);
            assert!(len <= budget(count, fpp), "{count} keys at {fpp}, {hasher:?}: {len} bytes");
            worst = worst.max(len * 8.0 / count as f64 / -fpp.log2());
        }
        println!("ribbon at {fpp}: at most {worst:.4} of the bound");
    }
}

#[test]
fn a_smaller_file_takes_at_most_512_bytes_more_at_every_count() {
    let mut rng = Rng::with_seed(2);
    for fpp in RATES {
        // A short last block wastes the most when the keys just fill one of the first pages.
        let per_page = 4096.0 * 8.0 / 1.03 / -fpp.log2();
        let ends = (1..4).flat_map(|pages| {
            (0..24).map(move |step| (per_page * (pages as f64 - 0.1 + 0.01 * step as f64)) as u64)
        });
        let mut worst = f64::MIN;
        for count in
            (0..140).chain((0..58).map(|step| (140.0 * 1.12f64.powi(step)) as u64)).chain(ends)
        {
            let hasher = Hasher::with_seed(HASHERS[0].function(), rng.u32(..));
            let excess = file_len(count, fpp, hasher) - budget(count, fpp);
            assert!(excess <= 512.0, "{count} keys at {fpp}, {hasher:?}: {excess} bytes over");
            worst = worst.max(excess);
        }
        println!("ribbon at {fpp}: at most {worst:.0} bytes over its share");
    }
}

#[test]
fn a_billion_keys_are_forecast_to_fit_their_budget() {
    assert!(ribbon(1e-3).file_len_for(1_000_000_000).unwrap() as f64 <= 1.23 * f64::from(1 << 30));
}

/// Keys that were chosen by their hash, as by an engine that shards with the filter's own hasher.
#[test]
fn crowded_hashes_are_all_kept_and_the_stated_rate_is_true_and_as_asked() {
    let crowds: [fn(u64) -> bool; 4] = [
        |hash| hash >> 62 == 3,
        |hash| (hash as u32) < 1 << 27,
        |hash| hash % 32 == 0,
        |hash| (hash as u32) < 1 << 30,
    ];
    let absent = HASHERS[0].hash_all(keys(1 << 40..(1 << 40) + 300_000));
    for (index, crowd) in crowds.into_iter().enumerate() {
        let chosen = keys(0..u64::MAX).filter(|key| crowd(HASHERS[0].hash(key).value()));
        let (file, stats) = checked(0.01, HASHERS[0], chosen.take(8000));
        let case = format!("crowd {index}");
        assert_rate(&open(&file).contains_hashes(&absent), stats.expected_fpp, &case);
    }
}

#[test]
fn a_first_word_that_breaks_a_rule_under_a_good_checksum_is_damage_to_its_page() {
    let (sound, _) = checked(0.01, HASHERS[0], keys(0..12_000));
    let header = open(&sound).header().clone();
    let hashes = HASHERS[0].hash_all(keys(0..12_000).step_by(40).chain(keys(20_000..20_200)));
    let page_of = |hash| header.request(hash).unwrap().index;
    type Lie = fn(u64) -> u64;
    let lies: [(&str, Lie); 8] = [
        ("zeros", |_| 0),
        ("ones", |_| u64::MAX),
        ("no starts", |word| word & !(0xfff << 32)),
        ("groups past the page", |word| word + (1 << 56)),
        ("4,094 starts", |word| word & !(0xfff << 32) | 4094 << 32),
        ("no shorts", |word| word & !(0xfff << 44)),
        ("too many shorts", |word| word | 0xfff << 44),
        ("a turn past the starts", |word| word | 0xff << 8),
    ];
    for page in 0..3 {
        let mut requests = hashes.iter().filter_map(|hash| header.request(hash));
        let request = requests.find(|request| request.index == page).unwrap();
        let bytes = request.bytes.start as usize..request.bytes.end as usize;
        let checksum = request.checksum.start as usize..request.checksum.end as usize;
        let answer = |hash| match page_of(hash) == page {
            true => fuzzyset::Answer::Maybe,
            false => open(&sound).contains_hash(hash),
        };
        let expected: Vec<_> = hashes.iter().map(answer).collect();
        let forge = |lie: Lie| {
            let mut file = sound.clone();
            let word = file[bytes.clone()].first_chunk_mut().unwrap();
            *word = lie(u64::from_le_bytes(*word)).to_le_bytes();
            let seal = [header.content_checksum(), page].map(u64::to_le_bytes);
            let crc = crc32fast::hash(&[seal.as_flattened(), &file[bytes.clone()]].concat());
            file[checksum.end - 4..checksum.end].copy_from_slice(&crc.to_le_bytes());
            file
        };
        assert!(forge(|word| word) == sound, "the forged checksum is not a good one");
        for (name, lie) in lies {
            let (file, case) = (forge(lie), format!("{name} in page {page}"));
            for reader in [open(&file), OpenOptions::new().open_ranges(Ranges(&file)).unwrap()] {
                assert_eq!(reader.contains_hashes(&hashes), expected, "{case}");
                assert_eq!(Vec::from_iter(reader.damage().pages), [page], "{case}");
                let cause = format!("page {page} is damaged");
                assert_error(reader.verify(), ErrorKind::Corrupt, &cause);
                let one_by_one = hashes.iter().map(|hash| reader.contains_hash(hash));
                assert!(one_by_one.eq(expected.clone()), "{case}");
            }
            let checksum = &file[checksum.clone()];
            let checked = header.check_page(page, &file[bytes.clone()], checksum);
            assert_error(checked, ErrorKind::Corrupt, "damaged");
        }
    }
}

#[test]
fn keys_that_no_size_can_part_are_refused_and_do_not_make_a_huge_file() {
    let crowd = |hash: u64| hash >> 54 == 5;
    let mut builder = Builder::new(&ribbon(1e-6)).unwrap();
    builder.add_keys(
        keys(0..u64::MAX).filter(|key| crowd(Hasher::default().hash(key).value())).take(8000),
    );
    assert!(builder.flush(Vec::new()).unwrap_err().to_string().contains("another seed"));
}

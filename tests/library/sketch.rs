//! Sketches count distinct keys to within 1%, and survive downsizes and unions.

use fuzzyset::{ErrorKind, FuzzySet, Hasher, KeyCount, KeySchema, Options, Sketch, Target};

use crate::support::{HASHERS, assert_error, built, filled, keys, open, written};

/// Checks the error for each `(key count, number of seeds)`. Counts must rise, and seeds must not.
fn measure(plan: &[(u64, u32)]) {
    let mut errors = vec![Vec::new(); plan.len()];
    for seed in 0..plan[0].1 {
        let hasher = Hasher::with_seed(HASHERS[usize::from(seed % 4 == 0)].function(), seed);
        let options = Options::new().hasher(hasher).hash_count(1).sketch(true);
        let (mut set, mut added) = (FuzzySet::with_blocks(1, &options).unwrap(), 0);
        for (&(count, _), errors) in
            plan.iter().zip(&mut errors).filter(|((_, seeds), _)| seed < *seeds)
        {
            let first = u64::from(seed) << 32;
            set.add_keys(keys(first + added..first + count));
            added = count;
            errors.push(set.sketch().unwrap().estimate() as f64 / count as f64 - 1.0);
        }
    }
    for (&(count, seeds), errors) in plan.iter().zip(errors) {
        let bias = errors.iter().sum::<f64>() / f64::from(seeds);
        let standard =
            (errors.iter().map(|error| error * error).sum::<f64>() / f64::from(seeds)).sqrt();
        let line = format!(
            "{count} keys, {seeds} seeds: standard error {:.2}%, bias {:+.2}%",
            standard * 100.0,
            bias * 100.0
        );
        println!("{line}");
        // An estimate is a whole number, which can move the mean by half a key.
        let noise = 4.0 * standard / f64::from(seeds).sqrt() + 0.5 / count as f64;
        // A few seeds cannot show 1%, only that they agree with the theory's 0.81%.
        let limit =
            if seeds >= 50 { 0.01 } else { 0.0081 * (1.0 + 3.0 / f64::from(2 * seeds).sqrt()) };
        assert!(standard < limit && bias.abs() <= noise, "{line}");
    }
}

/// The counts are densest at 2.5 to 5 times the 16,384 registers, where many estimators are biased.
#[test]
fn the_standard_error_is_under_one_percent_with_no_bias() {
    let few = [1, 2, 10, 100, 1000].map(|count| (count, 3000));
    let middle =
        [4000, 10_000, 20_000, 30_000, 41_000, 50_000, 65_000, 82_000].map(|count| (count, 300));
    measure(&[&few[..], &middle, &[(200_000, 100), (1_000_000, 50)]].concat());
}

#[test]
fn the_standard_error_holds_up_to_a_hundred_million_keys() {
    measure(&[(10_000_000, 6), (100_000_000, 1)]);
}

fn sketch_of(file: &[u8]) -> Sketch {
    open(file).sketch().unwrap().unwrap()
}

#[test]
fn sketches_of_any_filters_unite_to_the_sketch_of_all_their_keys() {
    let options = Options::new().sketch(true);
    let whole = sketch_of(&built(&options, 0..60_000));
    let files =
        [0..30_000, 20_000..20_010, 0..0, 10_000..60_000].map(|numbers| built(&options, numbers));
    let (mut sketch, mut set) = (sketch_of(&files[0]), open(&files[0]).to_set().unwrap());
    for file in &files[1..] {
        sketch.union(&sketch_of(file)).unwrap();
        set.union(&open(file).to_set().unwrap()).unwrap();
    }
    assert!(sketch == whole && sketch_of(&written(&set)) == whole);
    assert_eq!(set.stats().keys, KeyCount::Estimated(whole.estimate()));

    let smaller = filled(&options, 9000, 0..60_000).downsize(Target::Fpp(0.01)).unwrap().unwrap();
    assert!(sketch_of(&written(&smaller)) == whole);

    for (other, words) in [
        (options.clone().hasher(HASHERS[1]), "hash"),
        (options.key_schema(KeySchema(1)), "key schema"),
    ] {
        let outcome = sketch.union(&sketch_of(&built(&other, 70_000..80_000)));
        assert_error(outcome, ErrorKind::Incompatible, words);
        assert!(sketch == whole);
    }
}

#[test]
fn a_sketch_takes_twelve_kibibytes_at_most_and_less_for_few_keys() {
    for count in [0, 1, 100, 4000, 5000, 100_000] {
        let [with, without] = [true, false]
            .map(|sketch| built(&Options::new().sketch(sketch), 0..count).len() as u64);
        assert!(with - without <= 18 + (3 * count).min(12 << 10), "{count} keys");
    }
}

#[test]
fn a_sketch_is_read_without_the_words() {
    let mut file = built(&Options::new().sketch(true), 0..10_000);
    let sketch = sketch_of(&file);
    file[128..10_000].fill(0);
    assert!(sketch_of(&file) == sketch && open(&file).verify().is_err());
}

//! Measures what a call through the C library costs beyond the same call inlined in Rust.
//!
//! The C functions are called through opaque pointers, as a shared library's are.

use std::ffi::c_void;
use std::hint::black_box;
use std::mem::MaybeUninit;
use std::time::Instant;

use fuzzyset::{Builder, Hasher, KeyHash, Options, RangeFilter, RangeFilterBuilder, Reader};
use fuzzyset_c::builder::{
    Builder as CBuilder, fuzzyset_builder_add, fuzzyset_builder_keys_added, fuzzyset_builder_new,
};
use fuzzyset_c::filter::{self as c, Filter};
use fuzzyset_c::keys::{Key, fuzzyset_default_hasher};
use fuzzyset_c::status::Status;

const KEYS: u64 = 100_000;
const ROUNDS: usize = 101;

/// Prints the median times of two loops that take turns, and the median of their differences.
fn race(name: &str, mut rust: impl FnMut() -> usize, mut c: impl FnMut() -> usize) {
    let time = |work: &mut dyn FnMut() -> usize| {
        let start = Instant::now();
        (work(), start.elapsed().as_nanos() as f64 / KEYS as f64)
    };
    let mut columns = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        let ((rust_count, rust), (c_count, c)) = (time(&mut rust), time(&mut c));
        assert_eq!(rust_count, c_count, "{name}");
        columns.iter_mut().zip([rust, c, c - rust]).for_each(|(column, time)| column.push(time));
    }
    let [rust, c, more] = columns.map(|mut column| {
        column.sort_by(f64::total_cmp);
        column[ROUNDS / 2]
    });
    println!("| {name} | {rust:.2} | {c:.2} | {more:.2} |");
}

fn open(file: &[u8]) -> Box<Filter> {
    let mut filter = MaybeUninit::uninit();
    // SAFETY: the file outlives the filter's lookups, and an open always writes the handle.
    unsafe {
        c::fuzzyset_filter_open_bytes(file.as_ptr().cast(), file.len(), None, Some(&mut filter));
        assert!(!filter.assume_init().is_null());
        Box::from_raw(filter.assume_init())
    }
}

fn main() -> fuzzyset::Result<()> {
    let key = |n: u64| [n, !n].map(|half| Hasher::default().hash(half.to_le_bytes()).value());
    let key = |n| key(n).map(u64::to_be_bytes).concat();
    let mut present = Vec::from_iter((0..KEYS).map(key));
    present.sort();
    let options = Options::new().fpp(0.01);
    let (mut points, mut ranges) = (Builder::new(&options)?, RangeFilterBuilder::new(&options)?);
    points.add_keys(&present);
    present.iter().try_for_each(|key| ranges.add(key))?;
    let (mut point_file, mut range_file) = (Vec::new(), Vec::new());
    points.flush(&mut point_file)?;
    ranges.flush(&mut range_file)?;
    let (points, c_points) = (Reader::from_bytes(&point_file)?, open(&point_file));
    let (ranges, c_ranges) = (RangeFilter::from_bytes(&range_file)?, open(&range_file));

    // Both sides get keys whose length the compiler does not know.
    let text = Vec::from_iter((KEYS..2 * KEYS).flat_map(key));
    let keys = black_box(Vec::from_iter(text.chunks(16)));
    let batch = keys.iter().map(|key| Key { data: key.as_ptr().cast(), len: key.len() });
    let (batch, hashes) = (Vec::from_iter(batch), Hasher::default().hash_all(&keys));
    let (hasher, c_hasher) = black_box((Hasher::default(), fuzzyset_default_hasher()));
    println!("| Call | Rust, ns a key | C | More |\n|---|---|---|---|");

    let call = black_box(c::fuzzyset_filter_contains_hash as extern "C" fn(_, _, _) -> _);
    let ask = |hash| points.contains_hash(KeyHash::from_value(hasher, hash)) as usize;
    race(
        "A hash",
        || hashes.values().iter().map(|&hash| ask(hash)).sum(),
        || {
            hashes
                .values()
                .iter()
                .map(|&hash| call(Some(&*c_points), c_hasher, hash) as usize)
                .sum()
        },
    );

    let call = black_box(c::fuzzyset_filter_contains as unsafe extern "C" fn(_, _, _) -> _);
    // SAFETY: each key of the batch points into `text`.
    let ask = |key: &Key| unsafe { call(Some(&*c_points), key.data, key.len) } as usize;
    race(
        "A key",
        || keys.iter().map(|key| points.contains(key) as usize).sum(),
        || batch.iter().map(ask).sum(),
    );

    let (mut answers, mut c_answers) = ([fuzzyset::Answer::No; 32], [0_u8; 32]);
    let mut ask = |keys: &[&[u8]]| {
        points.contains_keys_to_slice(keys, &mut answers);
        answers.iter().map(|&answer| answer as usize).sum::<usize>()
    };
    let call = black_box(c::fuzzyset_filter_contains_keys as unsafe extern "C" fn(_, _, _, _));
    let mut c_ask = |keys: &[Key]| {
        // SAFETY: the keys point into `text`, and there is room for their answers.
        unsafe { call(Some(&*c_points), keys.as_ptr(), keys.len(), c_answers.as_mut_ptr()) };
        c_answers.iter().map(|&answer| usize::from(answer)).sum::<usize>()
    };
    race(
        "Batches of 32 keys",
        || keys.chunks_exact(32).map(&mut ask).sum(),
        || batch.chunks_exact(32).map(&mut c_ask).sum(),
    );

    let call = c::fuzzyset_filter_contains_range as unsafe extern "C" fn(_, _, _, _, _) -> _;
    let call = black_box(call);
    // SAFETY: both bounds point into `text`.
    let ask =
        |key: &Key| unsafe { call(Some(&*c_ranges), key.data, key.len / 2, key.data, key.len) };
    race(
        "A range",
        || keys.iter().map(|&key| ranges.contains_range(&key[..key.len() / 2]..key) as usize).sum(),
        || batch.iter().map(|key| ask(key) as usize).sum(),
    );

    type Add = unsafe extern "C" fn(Option<&mut CBuilder>, *const c_void, usize) -> Status;
    let call = black_box(fuzzyset_builder_add as Add);
    let add = || {
        let mut builder = Builder::new(&Options::new()).expect("the defaults are in range");
        keys.iter().for_each(|key| builder.add(key));
        builder.keys_added() as usize
    };
    let c_add = || {
        let mut builder = MaybeUninit::uninit();
        assert_eq!(fuzzyset_builder_new(None, Some(&mut builder)), Status::FuzzysetOk);
        // SAFETY: the call has made a builder.
        let mut builder = unsafe { Box::from_raw(builder.assume_init()) };
        // SAFETY: each key of the batch points into `text`.
        batch.iter().for_each(|key| _ = unsafe { call(Some(&mut builder), key.data, key.len) });
        fuzzyset_builder_keys_added(Some(&builder)) as usize
    };
    race("Adding a key", add, c_add);
    Ok(())
}

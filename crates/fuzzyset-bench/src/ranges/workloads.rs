//! Sets of keys in the shapes that engines have, and scans that hold none of their keys.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rayon::slice::ParallelSliceMut;
use walkdir::WalkDir;

use super::keys::{Keys, Scan};

const DICTIONARY: &str = "/usr/share/dict/american-english-insane";
/// Times are in milliseconds, and fall within one day from `EPOCH`.
const EPOCH: u64 = 1_798_000_000_000;
const MINUTE: u64 = 60_000;
const DAY: u64 = 24 * 60 * MINUTE;

/// How many keys and scans to make. Words and paths have as many keys as their sources give.
#[derive(Clone, Copy)]
pub struct Size {
    pub keys: usize,
    pub scans: usize,
}

pub type Generator = fn(&mut Rng, Size) -> Result<Workload>;

pub struct Workload {
    pub keys: Keys,
    pub scans: Vec<Scan>,
}

impl Workload {
    /// Keeps the empty scans that lie between the first key and the last. An engine rules out the
    /// other empty scans without a filter.
    fn new(keys: Keys, scans: impl Iterator<Item = Scan>, size: Size) -> Result<Self> {
        let is_in_a_gap = |(start, end): &Scan| {
            let next = keys.count_before(start);
            0 < next && next < keys.len() && keys.get(next) >= end.as_slice()
        };
        let scans: Vec<_> = scans.filter(is_in_a_gap).take(size.scans).collect();
        ensure!(!scans.is_empty(), "no scan falls between two of the {} keys", keys.len());
        Ok(Self { keys, scans })
    }

    fn drawn(keys: Keys, size: Size, scan: impl FnMut() -> Scan) -> Result<Self> {
        Self::new(keys, std::iter::repeat_with(scan).take(size.scans), size)
    }
}

fn sorted<T: Ord + Send>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut values = Vec::from_iter(values);
    values.par_sort_unstable();
    values.dedup();
    values
}

/// The scan of every key that starts with `prefix`, which must not consist of 0xff alone.
fn under(prefix: &[u8]) -> Scan {
    let last = prefix.iter().rposition(|&byte| byte < 0xff).expect("a prefix has a successor");
    (prefix.to_vec(), [&prefix[..last], &[prefix[last] + 1]].concat())
}

fn integer_scan(start: u64, width: u64) -> Scan {
    (start.to_be_bytes().into(), start.saturating_add(width).to_be_bytes().into())
}

/// Random 64-bit integers, and scans of up to 2^20 of them.
pub fn integers(rng: &mut Rng, size: Size) -> Result<Workload> {
    let numbers = sorted((0..size.keys).map(|_| rng.u64(..)));
    let keys = Keys::from_sorted(numbers.into_iter().map(u64::to_be_bytes));
    Workload::drawn(keys, size, || integer_scan(rng.u64(..) >> 21 << 21, 1 << rng.u32(..=20)))
}

/// Integers, and scans that start just after a key. A filter that keeps the order passes them all.
pub fn near(rng: &mut Rng, size: Size) -> Result<Workload> {
    let numbers = sorted((0..size.keys).map(|_| rng.u64(..1 << 63)));
    let keys = Keys::from_sorted(numbers.iter().map(|number| number.to_be_bytes()));
    let scan = || integer_scan(numbers[rng.usize(..numbers.len())] + rng.u64(1..=1024), 32);
    Workload::drawn(keys, size, scan)
}

/// Ids such as `user000123456789`, and scans of 100 of them.
pub fn decimal(rng: &mut Rng, size: Size) -> Result<Workload> {
    const IDS: u64 = 10_u64.pow(12);
    let name = |id: u64| format!("user{id:012}").into_bytes();
    let ids = sorted((0..size.keys).map(|_| rng.u64(..IDS)));
    Workload::drawn(Keys::from_sorted(ids.into_iter().map(name)), size, || {
        let start = rng.u64(..IDS - 100);
        (name(start), name(start + 100))
    })
}

/// Keys of the form `order:UUID`, and scans of the UUID's first one, two, three or five groups.
pub fn uuids(rng: &mut Rng, size: Size) -> Result<Workload> {
    // A random UUID has version 4 and variant 2.
    let uuid = |rng: &mut Rng| rng.u128(..) & !(0xf << 76 | 3 << 62) | 4 << 76 | 2 << 62;
    let name = |uuid: u128| {
        let mut text = Vec::with_capacity(42);
        write!(text, "order:{uuid:032x}").expect("a Vec takes any write");
        for at in [14, 19, 24, 29] {
            text.insert(at, b'-');
        }
        text
    };
    let keys = Keys::from_sorted(sorted((0..size.keys).map(|_| uuid(rng))).into_iter().map(name));
    Workload::drawn(keys, size, || under(&name(uuid(rng))[..[14, 19, 24, 42][rng.usize(..4)]]))
}

fn sample(series: u64, time: u64) -> u128 {
    u128::from(series) << 64 | u128::from(time)
}

/// The ids of some time series, and keys made of an id and a time, ten for each series.
fn series(rng: &mut Rng, size: Size) -> (Vec<u64>, Keys) {
    let ids: Vec<_> = (0..size.keys / 10).map(|_| rng.u64(..)).collect();
    let samples = ids.iter().flat_map(|&id| [id; 10]).map(|id| sample(id, EPOCH + rng.u64(..DAY)));
    let keys = Keys::from_sorted(sorted(samples).into_iter().map(u128::to_be_bytes));
    (ids, keys)
}

fn window(series: u64, width: u64, rng: &mut Rng) -> Scan {
    let start = EPOCH + rng.u64(..DAY);
    (sample(series, start).to_be_bytes().into(), sample(series, start + width).to_be_bytes().into())
}

/// Time series, and scans of an hour of a series that is not there.
pub fn other_series(rng: &mut Rng, size: Size) -> Result<Workload> {
    Workload::drawn(series(rng, size).1, size, || window(rng.u64(..), 60 * MINUTE, rng))
}

/// Time series, and scans of a minute in which one of them has no sample.
pub fn quiet_minute(rng: &mut Rng, size: Size) -> Result<Workload> {
    let (ids, keys) = series(rng, size);
    Workload::drawn(keys, size, || window(ids[rng.usize(..ids.len())], MINUTE, rng))
}

/// A graph's edges, such as `v/17/follows/42`, and scans of a vertex that has none.
pub fn edges(rng: &mut Rng, size: Size) -> Result<Workload> {
    let vertex = |rng: &mut Rng| rng.u32(..1_000_000_000);
    let mut edges = Vec::new();
    for _ in 0..size.keys / 3 {
        // Degrees follow a Pareto distribution of shape 1.3.
        let degree = ((1.0 - rng.f64()).powf(-1.0 / 1.3) as usize).min(1000);
        let source = vertex(rng);
        edges.extend((0..degree).map(|_| format!("v/{source}/follows/{}", vertex(rng))));
    }
    let scan = || under(format!("v/{}/", vertex(rng)).as_bytes());
    Workload::drawn(Keys::from_sorted(sorted(edges)), size, scan)
}

/// One English word in eight, and scans that have one of the other words as their prefix.
pub fn words(rng: &mut Rng, size: Size) -> Result<Workload> {
    let text = std::fs::read_to_string(DICTIONARY).with_context(|| {
        format!("cannot read {DICTIONARY}, which Debian's package wamerican-insane installs")
    })?;
    let mut words = sorted(text.split_ascii_whitespace());
    rng.shuffle(&mut words);
    let (held, others) = words.split_at(words.len() / 8);
    let scans = others.iter().map(|word| under(word.as_bytes()));
    Workload::new(Keys::from_sorted(sorted(held)), scans, size)
}

/// The files of one folder in eight on this machine, and listings of the other folders.
pub fn paths(rng: &mut Rng, size: Size) -> Result<Workload> {
    let rustup = std::env::home_dir().map(|home| home.join(".rustup"));
    let roots = ["/usr", "/opt"].map(PathBuf::from).into_iter().chain(rustup);
    let bytes = |path: &Path| path.as_os_str().as_bytes().to_vec();
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    // A folder that is missing or private adds no paths.
    for entry in roots.flat_map(WalkDir::new).flatten() {
        if let Some(folder) = entry.path().parent().filter(|_| !entry.path().is_dir()) {
            folders.entry(bytes(&folder.join(""))).or_default().push(bytes(entry.path()));
        }
    }
    let mut folders = Vec::from_iter(folders);
    rng.shuffle(&mut folders);
    let (held, others) = folders.split_at(folders.len() / 8);
    let keys = Keys::from_sorted(sorted(held.iter().flat_map(|(_, files)| files)));
    Workload::new(keys, others.iter().map(|(folder, _)| under(folder)), size)
}

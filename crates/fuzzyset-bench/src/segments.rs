//! An engine's read path: a `SegmentSet` against the loop that its author would write.

use std::hint::black_box;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fuzzyset::{Builder, Catalog, Hasher, MultiGet, Options, Reader, SegmentSet, fs};

use crate::programs;
use crate::report::{Report, Series, Target, figure};
use crate::workload::{Key, Sample, key, segment_keys};

const ROUNDS: u64 = 7;

/// A key, and the segment that holds it. A get stops there.
type Get = (Key, Option<u64>);

/// The same unverified filters, both as a `SegmentSet` and as a plain list.
struct Store {
    set: SegmentSet<'static, u64>,
    /// The readers are stored inline, which saves the loop a pointer dereference for each.
    filters: Vec<(u64, Reader<'static>)>,
    hasher: Hasher,
}

impl Store {
    fn write(count: u64, fpp: f64, directory: &Path) -> Result<Self> {
        let (mut set, mut filters) = (SegmentSet::new(), Vec::new());
        for id in 0..count {
            let path = directory.join(id.to_string());
            let mut builder = Builder::new(&Options::new().fpp(fpp))?;
            builder.add_keys(segment_keys(id).map(key));
            fs::publish_unsynced(&path, |out| builder.flush(out))?;
            set.insert(id, Some(Reader::open(&path)?));
            filters.push((id, Reader::open(&path)?));
        }
        let path = directory.join("catalog");
        fs::publish_unsynced(&path, |out| set.catalog_builder().flush(out))?;
        set.set_catalog(Some(Catalog::open(path)?));
        Ok(Self { hasher: set.hasher(), set, filters })
    }

    /// Like the methods below, makes one engine call, and returns how many segments it read.
    #[inline(never)]
    fn get_by_hand(&self, (key, holder): &Get) -> usize {
        let (hash, mut read) = (self.hasher.hash(key), 0);
        for (id, filter) in self.filters.iter().rev() {
            if filter.contains_hash(hash).is_maybe() {
                read += 1;
                if Some(*id) == *holder {
                    break;
                }
            }
        }
        read
    }

    #[inline(never)]
    fn get(&self, (key, holder): &Get) -> usize {
        let mut read = 0;
        for id in self.set.lookup(key).rev() {
            read += 1;
            if Some(*id) == *holder {
                break;
            }
        }
        read
    }

    #[inline(never)]
    fn multi_get(&self, batch: &[Get], pending: &mut MultiGet) -> usize {
        pending.start(self.set.hasher(), batch.iter().map(|(key, _)| key));
        let (mut candidates, mut read) = (self.set.lookup_batch(pending), 0);
        while let Some(&id) = candidates.next_back() {
            read += candidates.places().len();
            candidates.drop_found(|place| batch[place].1 == Some(id));
        }
        read
    }
}

/// Fresh keys for each round, in the segments that `holder` picks from a random number.
fn gets(count: u64, round: u64, holder: impl Fn(u64) -> Option<u64>) -> Vec<Get> {
    let get = |n| {
        let random = u128::from_le_bytes(key(n));
        let holder = holder((random >> 64) as u64);
        let held = holder
            .map(segment_keys)
            .map(|keys| keys.start + random as u64 % (keys.end - keys.start));
        (key(held.unwrap_or(!n)), holder)
    };
    (round * count..(round + 1) * count).map(get).collect()
}

type Contender<'a> = &'a dyn Fn(&[Get]) -> usize;

/// Returns each contender's nanoseconds per key, and checks that all read the same segments. They
/// use different memory, so each timed turn has fresh keys and follows an untimed pass.
fn race<const N: usize>(
    gets: impl Fn(u64) -> Vec<Get>,
    contenders: [Contender<'_>; N],
) -> Result<[Series; N]> {
    let same = gets(0);
    let reads = contenders.map(|contender| contender(&same));
    ensure!(reads == [reads[0]; N], "the contenders read different segments: {reads:?}");
    let mut nanos = [(); N].map(|()| Series::default());
    for round in 0..ROUNDS {
        for ((contender, nanos), turn) in contenders.iter().zip(&mut nanos).zip(1..) {
            let [warm_up, timed] = [0, 1].map(|pass| gets(2 * (round * N as u64 + turn) + pass));
            black_box(contender(&warm_up));
            let sample =
                Sample::of(timed.len(), || Some(contender(&timed))).context("no sample")?;
            nanos.push(sample.nanos);
        }
    }
    Ok(nanos)
}

pub fn run(report: &mut Report) -> Result<()> {
    let mut rows = Vec::new();
    for (fpp, rate) in [(0.001, "0.1%"), (0.01, "1%")] {
        for (count, absent_speed) in [(8, 1.0), (64, 3.0), (512, 10.0)] {
            let scratch = programs::scratch()?;
            let store = Store::write(count, fpp, scratch.path())?;
            let store = black_box(&store);
            let by_hand = |gets: &[Get]| gets.iter().map(|get| store.get_by_hand(get)).sum();
            let ours = |gets: &[Get]| gets.iter().map(|get| store.get(get)).sum();
            let batches = [4, 32].map(|size| {
                move |gets: &[Get]| {
                    let mut pending = MultiGet::new();
                    gets.chunks(size).map(|batch| store.multi_get(batch, &mut pending)).sum()
                }
            });
            let keys = (1 << 22) / count.max(32);
            let absent = race(|round| gets(keys, round, |_| None), [&by_hand, &ours])?;
            let newest =
                race(|round| gets(1 << 17, round, |_| Some(count - 1)), [&by_hand, &ours])?;
            let half = |random: u64| random.is_multiple_of(2).then_some(random / 2 % count);
            let mixed = race(|round| gets(keys, round, half), [&ours, &batches[0], &batches[1]])?;

            let mut row = vec![count.to_string(), rate.to_owned()];
            row.extend(
                newest.iter().chain(&absent).chain(&mixed).map(|nanos| figure(nanos.median())),
            );
            rows.push(row);
            for (what, ratio, target) in [
                ("newest key, time over a loop's", newest[1].over(&newest[0]), Target::AtMost(1.2)),
                (
                    "absent key, speed over a loop's",
                    absent[0].over(&absent[1]),
                    Target::AtLeast(absent_speed),
                ),
                ("batch of 4, time over single", mixed[1].over(&mixed[0]), Target::AtMost(1.0)),
                ("batch of 32, time over single", mixed[2].over(&mixed[0]), Target::AtMost(1.0)),
            ] {
                report.compare(format!("{count} segments at {rate}: {what}"), ratio, target);
            }
        }
    }
    report.table(
        "Gets that stop at their key's segment: nanoseconds a 16-byte key",
        &[
            "Segments",
            "Rate",
            "Newest: loop",
            "Set",
            "Absent: loop",
            "Set",
            "Half present: set",
            "By 4",
            "By 32",
        ],
        rows,
    );
    Ok(())
}

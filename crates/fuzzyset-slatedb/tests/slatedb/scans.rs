//! Scans of a database that has range filters, compared with scans of a map.

use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeBounds;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use fuzzyset::{Options, Prefix};
use slatedb::config::ScanOptions;
use slatedb::{Db, IterationOrder};

use super::model::{Model, Tallied, in_memory};
use super::*;

const IDS: u64 = 10_u64.pow(12);
const SCANS: usize = 300;

type Bounds = (Bound<Bytes>, Bound<Bytes>);

fn id(number: u64) -> Bytes {
    format!("user{number:012}").into()
}

/// One of a few hundred numbers, so that writes overwrite and delete each other.
fn known_number(random: &mut Rng) -> u64 {
    Rng::with_seed(random.u64(..300)).u64(1000..IDS - 1000)
}

/// Most keys are ids. Some are prefixes or extensions of ids, and some have only 0x00 and 0xff.
fn pick(random: &mut Rng) -> Bytes {
    let id = id(known_number(random));
    match random.u8(..20) {
        0 => id.slice(..random.usize(1..id.len())),
        1 => [&id[..], &[[0, 0xff][random.usize(..2)]]].concat().into(),
        2 => (0..random.usize(1..4)).map(|_| [0, 0xff][random.usize(..2)]).collect(),
        _ => id,
    }
}

/// Two keys in order. They are mostly close together, and often one of them has been written.
fn ends(random: &mut Rng) -> [Bytes; 2] {
    let (known, any) = (known_number(random), random.u64(..IDS - 1000));
    let mut ends = match random.u8(..6) {
        0 => [pick(random), pick(random)],
        1 => [known, known + random.u64(..100)].map(id),
        2 => [known - random.u64(..100), known].map(id),
        3 => [known - 50, known + 50].map(id),
        _ => [any, any + 100].map(id),
    };
    ends.sort();
    ends
}

/// SlateDB panics at a range that cannot hold a key, so equal ends are both included.
fn bounds([start, end]: [Bytes; 2], random: &mut Rng) -> Bounds {
    let are_equal = start == end;
    let mut bound = |key| match random.u8(..11) {
        0 => Unbounded,
        1..6 if !are_equal => Excluded(key),
        _ => Included(key),
    };
    (bound(start), bound(end))
}

/// Compares gets, scans and prefix scans with the model. Returns the share of the scans' filter
/// probes that skipped an SST.
async fn check(model: &mut Model, db: &Db) -> f64 {
    let random = &mut model.random;
    for _ in 0..SCANS {
        let ends = ends(random);
        assert_eq!(db.get(&ends[0]).await.unwrap().as_ref(), model.rows.get(&ends[0]), "{ends:?}");

        // A prefix leaves at least one byte of each end for the subrange.
        let shared = ends[0].iter().zip(&ends[1]).take_while(|(a, b)| a == b).count();
        let longest = shared.min(ends[0].len() - 1).min(ends[1].len() - 1);
        let prefix = ends[0].slice(..[0, longest, random.usize(..=longest)][random.usize(..3)]);
        let range = bounds(ends, random);
        let descending = random.bool();
        let order = if descending { IterationOrder::Descending } else { IterationOrder::Ascending };
        let options = ScanOptions::default().with_order(order);
        let scan = if prefix.is_empty() {
            db.scan_with_options(range.clone(), &options).await
        } else {
            let suffix = |bound: &Bound<Bytes>| bound.as_ref().map(|key| key.slice(prefix.len()..));
            let subrange = (suffix(&range.0), suffix(&range.1));
            db.scan_prefix_with_options(&prefix, subrange, &options).await
        };

        let (mut scan, mut found) = (scan.unwrap(), Vec::new());
        while let Some(row) = scan.next().await.unwrap() {
            found.push((row.key, row.value));
        }
        if descending {
            found.reverse();
        }
        let mut expected = Vec::from_iter(model.rows.clone());
        expected.retain(|(key, _)| key.starts_with(&prefix) && range.contains(key));
        assert_eq!(found, expected, "{prefix:?}, {range:?}, descending: {descending}");
    }
    let tally = &model.tally;
    let [range_no, prefix_no, range, prefix] =
        [&tally.range_no, &tally.prefix_no, &tally.range, &tally.prefix]
            .map(|count| count.swap(0, Relaxed) as f64);
    (range_no + prefix_no) / (range_no + prefix_no + range + prefix)
}

fn model_and_policy() -> (Model, Arc<Tallied<RangeFilterPolicy>>) {
    let model = Model { pick, ..in_memory() };
    let policy = Arc::new(Tallied(RangeFilterPolicy::default(), model.tally.clone()));
    (model, policy)
}

async fn scans_equal_a_map_and_skip_tables(beside: Option<FuzzySetPolicy>) {
    let (mut model, ours) = model_and_policy();
    let mut policies: Vec<Arc<dyn FilterPolicy>> = vec![ours.clone()];
    policies.extend(beside.map(|policy| Arc::new(policy) as Arc<dyn FilterPolicy>));

    let db = model.open(policies.clone(), false).await;
    model.flush(&db, 3).await;
    // A snapshot makes the next SST keep several versions of a key.
    model.write(&db).await;
    let (snapshot, old_rows) = (db.snapshot().unwrap(), model.rows.clone());
    model.flush(&db, 1).await;
    for (key, value) in &old_rows {
        assert_eq!(snapshot.get(key).await.unwrap().as_ref(), Some(value), "{key:?}");
    }
    drop(snapshot);
    let flushed = check(&mut model, &db).await;
    db.close().await.unwrap();

    let db = model.open_compacted(policies.clone()).await;
    let compacted = check(&mut model, &db).await;
    db.close().await.unwrap();

    // New tombstones must hide the compacted values.
    let db = model.open(policies, false).await;
    model.flush(&db, 2).await;
    let layered = check(&mut model, &db).await;
    db.close().await.unwrap();

    let skipped = [flushed, compacted, layered];
    assert!(skipped.iter().all(|&share| share > 0.3), "{skipped:?}");
    assert!(model.tally.no.load(Relaxed) > SCANS);
    assert_eq!(ours.0.damaged_filters(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn scans_equal_a_map_with_the_range_policy_alone() {
    scans_equal_a_map_and_skip_tables(None).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn scans_equal_a_map_beside_the_point_policy() {
    scans_equal_a_map_and_skip_tables(Some(FuzzySetPolicy::default())).await;
}

/// The other policy's rule makes SlateDB send prefix queries to both filters.
#[tokio::test(flavor = "multi_thread")]
async fn scans_equal_a_map_beside_a_prefix_rule() {
    let policy = FuzzySetPolicy::new(Options::new().prefix(Prefix::Length(9))).unwrap();
    scans_equal_a_map_and_skip_tables(Some(policy)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_can_gain_and_lose_the_range_policy() {
    let (mut model, ours) = model_and_policy();
    let points: Arc<dyn FilterPolicy> = Arc::new(FuzzySetPolicy::default());
    for policies in [vec![points.clone()], vec![points.clone(), ours.clone()], vec![points]] {
        let has_ranges = policies.len() == 2;
        let db = model.open(policies, false).await;
        model.flush(&db, 1).await;
        assert_eq!(check(&mut model, &db).await > 0.3, has_ranges);
        db.close().await.unwrap();
    }
    assert_eq!(ours.0.damaged_filters(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_prefix_scan_skips_tables_by_its_subrange() {
    let (mut model, ours) = model_and_policy();
    let db = model.open(vec![ours], false).await;
    model.flush(&db, 3).await;
    let mut scan = db.scan_prefix("user", "500000000000".."500000000100").await.unwrap();
    assert!(scan.next().await.unwrap().is_none());
    assert_eq!(model.tally.range_no.load(Relaxed), 3);
    db.close().await.unwrap();
}

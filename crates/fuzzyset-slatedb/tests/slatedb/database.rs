use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use slatedb::{BloomFilterPolicy, PrefixExtractor, PrefixTarget, Settings};

use super::model::{KEYS, Model, Tallied, in_memory};
use super::*;

async fn flushes_compaction_and_reopening(mut model: Model) {
    for _opening in 0..2 {
        let db = model.open(vec![model.ours()], false).await;
        model.flush(&db, 2).await;
        let (no, maybe) = model.check(&db).await;
        assert!(no > 2 * maybe && maybe > 0, "{no} NO, {maybe} MAYBE");
        db.close().await.unwrap();
    }
    model.compact_and_check().await;

    // New tombstones must hide the compacted values.
    let db = model.open(vec![model.ours()], false).await;
    model.flush(&db, 1).await;
    model.check(&db).await;
    db.close().await.unwrap();
}

async fn switching_from_and_to_the_built_in_filter(mut model: Model) {
    let built_in = || vec![Arc::new(BloomFilterPolicy::new(10)) as Arc<dyn FilterPolicy>];
    let db = model.open(built_in(), false).await;
    model.flush(&db, 2).await;
    db.close().await.unwrap();

    let db = model.open(vec![model.ours()], false).await;
    assert_eq!(model.check(&db).await, (0, 0));
    model.flush(&db, 2).await;
    assert!(model.check(&db).await.0 > 0);
    db.close().await.unwrap();
    model.compact_and_check().await;

    let db = model.open(built_in(), false).await;
    model.check(&db).await;
    db.close().await.unwrap();
}

fn on_s3() -> Model {
    let setting = |name| std::env::var(format!("FUZZYSET_S3_{name}")).expect("run by .ci/s3");
    let store = AmazonS3Builder::new()
        .with_endpoint(setting("ENDPOINT"))
        .with_bucket_name(setting("BUCKET"))
        .with_access_key_id(setting("KEY"))
        .with_secret_access_key(setting("SECRET"))
        .with_allow_http(true);
    Model::new(Arc::new(store.build().unwrap()))
}

/// SlateDB retries for ever, so without a limit a server that is gone would hang the test.
async fn in_time(test: impl Future<Output = ()>) {
    tokio::time::timeout(Duration::from_secs(180), test).await.expect("the server did not answer");
}

#[tokio::test(flavor = "multi_thread")]
async fn reads_equal_a_map_through_flushes_compaction_and_reopening() {
    flushes_compaction_and_reopening(in_memory()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the server of .ci/s3"]
async fn reads_equal_a_map_on_s3() {
    in_time(flushes_compaction_and_reopening(on_s3())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_can_switch_filters() {
    switching_from_and_to_the_built_in_filter(in_memory()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the server of .ci/s3"]
async fn a_database_can_switch_filters_on_s3() {
    in_time(switching_from_and_to_the_built_in_filter(on_s3())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn tables_under_min_filter_keys_have_no_filter_and_are_read() {
    let mut model = Model { min_filter_keys: Settings::default().min_filter_keys, ..in_memory() };
    let db = model.open(vec![model.ours()], false).await;
    model.flush(&db, 2).await;
    assert_eq!(model.check(&db).await, (0, 0));
    db.close().await.unwrap();
}

struct FirstNineBytes;

impl PrefixExtractor for FirstNineBytes {
    fn name(&self) -> &str {
        "nine"
    }
    fn prefix_len(&self, target: &PrefixTarget) -> Option<usize> {
        let (PrefixTarget::Point(bytes) | PrefixTarget::Prefix(bytes)) = target;
        (bytes.len() >= 9).then_some(9)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn prefix_queries_meant_for_another_policy_lose_nothing() {
    let mut model = in_memory();
    let prefixes = BloomFilterPolicy::new(10).with_prefix_extractor(Arc::new(FirstNineBytes));
    let db = model.open(vec![model.ours(), Arc::new(prefixes)], false).await;
    model.flush(&db, 2).await;
    model.check(&db).await;
    assert!(model.tally.prefix.load(Relaxed) > 0);
    db.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn prefix_scans_skip_tables_and_lose_nothing_as_rules_and_layouts_change() {
    use fuzzyset::{Layout, Options, Prefix};

    let mut model = in_memory();
    for options in [
        Options::new(),
        Options::new().prefix(Prefix::Length(9)),
        Options::new().prefix(Prefix::Length(10)).layout(Layout::Ribbon),
    ] {
        let policy = Tallied(FuzzySetPolicy::new(options).unwrap(), model.tally.clone());
        let db = model.open(vec![Arc::new(policy)], false).await;
        model.flush(&db, 2).await;
        model.check(&db).await;
        for (n, len) in (0..2 * KEYS).step_by(38).flat_map(|n| (8..=11).map(move |len| (n, len))) {
            let start = key(n).slice(..len);
            let mut scan = db.scan_prefix(&start, ..).await.unwrap();
            for (key, value) in model.rows.iter().filter(|(key, _)| key.starts_with(&start)) {
                let row = scan.next().await.unwrap().unwrap();
                assert_eq!((&row.key, &row.value), (key, value));
            }
            assert!(scan.next().await.unwrap().is_none());
        }
        db.close().await.unwrap();
    }
    assert!(model.tally.prefix_no.load(Relaxed) > 0);
}

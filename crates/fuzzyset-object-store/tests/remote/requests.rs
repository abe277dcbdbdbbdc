use std::time::Duration;

use fuzzyset::{HashFunction, Hasher, Layout, Prefix};
use tokio::time::Instant;

use super::watched::Traffic;
use super::*;

async fn answers_equal_the_local_readers(place: Place) {
    let shapes = [
        Options::new(),
        Options::new().layout(Layout::Page).hasher(Hasher::new(HashFunction::Murmur3)),
        Options::new().layout(Layout::Ribbon),
    ];
    // Sizes either side of what opening reads, and one that takes several merged requests.
    for count in [0, 1, 2000, 8000, 8400, 9000, 700_000] {
        for options in &shapes {
            let bytes = filter_of(0..count, options);
            place.put(bytes.clone()).await;
            let local = OpenOptions::new().open_bytes(bytes).unwrap();
            let remote = place.try_open().await.unwrap();
            for batch in [0, 1, 40, 5000] {
                let asked = keys(0..batch.min(count)).chain(keys(ABSENT..ABSENT + batch));
                let lookup = remote.lookup(asked.clone()).await;
                assert!(lookup.error.is_none(), "{:?}", lookup.error);
                let expected: Vec<_> = asked.map(|key| local.contains(key)).collect();
                assert_eq!(lookup.answers, expected, "{count} keys, batch of {batch}");
            }
        }
    }
}

#[tokio::test]
async fn answers_equal_the_local_readers_in_memory_and_on_disk() {
    answers_equal_the_local_readers(Place::in_memory()).await;
    answers_equal_the_local_readers(Place::on_disk(&tempfile::tempdir().unwrap())).await;
}

#[tokio::test]
#[ignore = "needs the server of .ci/s3"]
async fn answers_equal_the_local_readers_on_s3() {
    answers_equal_the_local_readers(Place::on_s3()).await;
}

#[tokio::test]
async fn prefixes_get_the_local_readers_answers_and_short_ones_cost_no_request() {
    let place = Place::in_memory();
    for layout in [Layout::Line, Layout::Page, Layout::Ribbon] {
        for count in [100, 50_000] {
            let bytes =
                filter_of(0..count, &Options::new().layout(layout).prefix(Prefix::Length(3)));
            place.put(bytes.clone()).await;
            let local = OpenOptions::new().open_bytes(bytes).unwrap();
            let remote = place.try_open().await.unwrap();
            place.store.take_traffic();
            assert_eq!(remote.lookup_prefixes([[255; 2]]).await.answers, [Answer::Maybe]);
            assert_eq!(place.store.take_traffic(), Traffic::default());

            let numbers = keys(count - 100..count + 100).enumerate();
            let starts: Vec<_> =
                numbers.map(|(index, key)| key[..2 + index % 4].to_vec()).collect();
            let lookup = remote.lookup_prefixes(&starts).await;
            assert_eq!(lookup.answers, local.contains_prefixes(&starts), "{layout}, {count} keys");
            assert!(
                lookup.answers[..100].iter().all(|answer| answer.is_maybe()) && nos(&lookup) > 70
            );
        }
    }
}

async fn one_key_against_100_mib(place: Place) {
    place.put(hundred_mib_filter()).await;
    for (key, answer) in [(0_u64, Answer::Maybe), (ABSENT, Answer::No)] {
        let filter = place.try_open().await.unwrap();
        assert_eq!(place.store.take_traffic(), Traffic { requests: 1, bytes: 16 << 10 });
        let lookup = filter.lookup([key.to_le_bytes()]).await;
        assert!(lookup.error.is_none(), "{:?}", lookup.error);
        assert_eq!(lookup.answers, [answer]);
        assert_eq!(place.store.take_traffic(), Traffic { requests: 2, bytes: 4096 + 4 });
    }
}

fn hundred_mib_filter() -> Vec<u8> {
    let bytes = filter_of(0..(100 << 20) / 32, &Options::new().bits_per_key(256.0).hash_count(8));
    assert!(bytes.len() >= 100 << 20);
    bytes
}

#[tokio::test]
async fn one_key_against_100_mib_moves_under_64_kib() {
    one_key_against_100_mib(Place::in_memory()).await;
}

#[tokio::test]
#[ignore = "needs the server of .ci/s3"]
async fn one_key_against_100_mib_moves_under_64_kib_on_s3() {
    one_key_against_100_mib(Place::on_s3()).await;
}

#[tokio::test]
async fn a_small_filter_costs_one_request_in_all() {
    let place = Place::in_memory();
    place.put(filter_of(0..5000, &Options::new())).await;
    let lookup = place.try_open().await.unwrap().lookup(keys(4000..6000)).await;
    assert!((990..=1000).contains(&nos(&lookup)));
    assert_eq!(place.store.take_traffic().requests, 1);
}

/// The clock is simulated: it moves only when every task waits.
#[tokio::test(start_paused = true)]
async fn a_batch_takes_one_round_unless_requests_are_limited() {
    let latency = Duration::from_secs(1);
    for limit in [64, 1] {
        let place = Place::in_memory();
        let filter = place.standard(place.filters().max_requests(limit)).await;
        place.store.fail(Fault::Slow(latency), None);
        let start = Instant::now();
        assert!(nos(&filter.lookup(keys(ABSENT..ABSENT + 20)).await) >= 19);
        let traffic = place.store.take_traffic();
        assert!(traffic.requests > 10 && traffic.bytes < 21 * 4096, "{traffic:?}");
        assert_eq!(start.elapsed(), latency * traffic.requests.div_ceil(limit) as u32);
    }
}

#[tokio::test]
async fn neighbouring_pages_share_a_request_and_cached_ones_need_none() {
    let place = Place::in_memory();
    let filter = place.standard(place.filters()).await;
    let first = filter.lookup(keys(ABSENT..ABSENT + 5000)).await;
    assert_eq!(place.store.take_traffic().requests, 2);
    let second = filter.lookup(keys(ABSENT..ABSENT + 5000)).await;
    assert_eq!(place.store.take_traffic().requests, 0);
    assert_eq!(first.answers, second.answers);
}

#[tokio::test]
async fn the_cache_is_bounded_and_a_page_fetched_again_is_verified_again() {
    for pages in [0, 8] {
        let place = Place::in_memory();
        let filter = place.standard(place.filters().cache_bytes(pages * 4096)).await;
        let asked = keys(ABSENT..ABSENT + 5000);
        assert!(nos(&filter.lookup(asked.clone()).await) > 4950);

        place.store.fail(Fault::Zeroed, None);
        let again = filter.lookup(asked).await;
        // A page answers for about 53 of the keys.
        assert!((pages * 35..=pages * 70).contains(&nos(&again)), "{}", nos(&again));
        assert!(matches!(again.error, Some(Error::Filter(_))));
        assert_eq!(nos(&filter.lookup(keys(0..5000)).await), 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn filters_share_a_cache_across_tasks_without_mixing_pages() {
    let place = Place::in_memory();
    let filters = place.filters().cache_bytes(64 * 4096);
    let mut tasks = tokio::task::JoinSet::new();
    for first in [0, 50_000, 100_000, 150_000] {
        let path = Path::from(first.to_string());
        let bytes = filter_of(first..first + 50_000, &Options::new());
        place.store.put(&path, bytes.into()).await.unwrap();
        let filters = filters.clone();
        tasks.spawn(async move {
            let filter = filters.open(&path, &OpenOptions::new()).await.unwrap();
            for start in (first..first + 50_000).step_by(100) {
                let lookup = filter.lookup(keys(start..start + 100)).await;
                assert!(nos(&lookup) == 0 && lookup.error.is_none());
            }
        });
    }
    tasks.join_all().await;
}

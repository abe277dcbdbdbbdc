use std::time::Duration;

use super::*;

fn kind(error: &Error) -> Option<ErrorKind> {
    match error {
        Error::Filter(error) => Some(error.kind()),
        _ => None,
    }
}

fn fits(error: &Error, fault: Fault) -> bool {
    match fault {
        Fault::Error => matches!(error, Error::Store { .. }),
        Fault::Hang | Fault::HangInBody => matches!(error, Error::TimedOut { .. }),
        Fault::Short | Fault::Long | Fault::IgnoresRange => {
            matches!(error, Error::WrongRange { .. })
        }
        _ => kind(error) == Some(ErrorKind::Corrupt),
    }
}

const FAULTS: [Fault; 8] = [
    Fault::Error,
    Fault::Hang,
    Fault::HangInBody,
    Fault::Short,
    Fault::Long,
    Fault::IgnoresRange,
    Fault::Zeroed,
    Fault::Shifted,
];

#[tokio::test(start_paused = true)]
async fn a_fault_in_any_one_request_is_reported_loses_no_key_and_passes() {
    let place = Place::in_memory();
    let filter = place.standard(place.filters().cache_bytes(0)).await;
    let asked = keys(0..10).chain(keys(ABSENT..ABSENT + 10));
    let sound = filter.lookup(asked.clone()).await;
    assert_eq!(nos(&sound), 10);
    let requests = place.store.take_traffic().requests;

    for fault in FAULTS {
        for request in 0..requests {
            place.store.fail(fault, Some(request));
            let lookup = filter.lookup(asked.clone()).await;
            assert_eq!(lookup.answers[..10], [Answer::Maybe; 10], "{fault:?} in {request}");
            let error = lookup.error.unwrap_or_else(|| panic!("{fault:?} in {request}"));
            assert!(fits(&error, fault), "{fault:?} in {request}: {error}");
            assert!(error.to_string().starts_with(place.path.as_ref()), "{error}");
        }
    }
    place.store.recover();
    assert_eq!(filter.lookup(asked).await.answers, sound.answers);
}

#[tokio::test(start_paused = true)]
async fn a_faulty_store_gives_no_no_and_leaves_nothing_in_the_cache() {
    let place = Place::in_memory();
    let filter = place.standard(place.filters().timeout(Duration::from_secs(2))).await;
    let asked = keys(ABSENT..ABSENT + 1000);
    for fault in FAULTS {
        place.store.fail(fault, None);
        let start = tokio::time::Instant::now();
        assert_eq!(nos(&filter.lookup(asked.clone()).await), 0, "{fault:?}");
        assert!(start.elapsed() <= Duration::from_secs(2));
    }
    place.store.recover();
    assert!(nos(&filter.lookup(asked).await) > 990);
}

#[tokio::test(start_paused = true)]
async fn a_fault_while_opening_is_an_error() {
    let place = Place::in_memory();
    place.put(filter_of(0..KEYS, &Options::new())).await;
    for fault in &FAULTS[..6] {
        place.store.fail(*fault, None);
        let error = place.try_open().await.unwrap_err();
        assert!(fits(&error, *fault), "{fault:?}: {error}");
    }
}

/// Replaces the object with a filter of the same size and other keys, which must not be hidden.
async fn replace_and_look_up(place: &Place) -> (RemoteFilter, Lookup) {
    let filter = place.standard(place.filters()).await;
    place.put(filter_of(ABSENT..ABSENT + KEYS, &Options::new())).await;
    let lookup = filter.lookup(keys(ABSENT..ABSENT + 1000)).await;
    assert_eq!(nos(&lookup), 0);
    (filter, lookup)
}

async fn replacement_ends_every_no(place: Place) {
    let (_, lookup) = replace_and_look_up(&place).await;
    assert!(matches!(lookup.error, Some(Error::Replaced { .. })), "{:?}", lookup.error);

    let filter = place.standard(place.filters()).await;
    let cached = keys(ABSENT..ABSENT + 10);
    assert_eq!(nos(&filter.lookup(cached.clone()).await), 10);
    place.put(filter_of(ABSENT..ABSENT + 2 * KEYS, &Options::new())).await;
    for asked in [keys(ABSENT..ABSENT + 1000).collect::<Vec<_>>(), cached.collect()] {
        let lookup = filter.lookup(asked).await;
        assert_eq!(nos(&lookup), 0);
        assert!(matches!(lookup.error, Some(Error::Replaced { .. })), "{:?}", lookup.error);
    }
    assert!(nos(&place.try_open().await.unwrap().lookup(keys(0..1000)).await) > 990);
}

#[tokio::test]
async fn a_replaced_object_gives_no_no() {
    replacement_ends_every_no(Place::in_memory()).await;
    replacement_ends_every_no(Place::on_disk(&tempfile::tempdir().unwrap())).await;
    let careless = Place::in_memory();
    careless.store.fail(Fault::IgnoresConditions, None);
    replacement_ends_every_no(careless).await;
}

#[tokio::test]
#[ignore = "needs the server of .ci/s3"]
async fn a_replaced_object_gives_no_no_on_s3() {
    replacement_ends_every_no(Place::on_s3()).await;
}

#[tokio::test]
async fn without_entity_tags_a_replaced_object_still_gives_no_no() {
    let place = Place::in_memory();
    place.store.fail(Fault::HasNoTags, None);
    assert!(replace_and_look_up(&place).await.1.error.is_some());
}

#[tokio::test]
async fn a_weak_entity_tag_still_answers_and_still_shows_a_replacement() {
    let place = Place::in_memory();
    place.store.fail(Fault::HasWeakTags, None);
    let filter = place.standard(place.filters().cache_bytes(0)).await;
    for _weak_then_strong in 0..2 {
        let lookup = filter.lookup(keys(ABSENT..ABSENT + 100)).await;
        assert!(lookup.error.is_none() && nos(&lookup) > 95, "{:?}", lookup.error);
        place.store.recover();
    }
    place.store.fail(Fault::HasWeakTags, None);
    replacement_ends_every_no(place).await;
}

async fn bad_objects_are_named(place: Place) {
    let missing = place.try_open().await.unwrap_err();
    assert!(matches!(missing, Error::Store { source: object_store::Error::NotFound { .. }, .. }));

    let sound = filter_of(0..KEYS, &Options::new());
    for (bytes, expected) in [
        (b"id,name\n".repeat(100), ErrorKind::NotAFilter),
        (sound[..100].to_vec(), ErrorKind::Corrupt),
        (sound[..sound.len() - 1].to_vec(), ErrorKind::Corrupt),
    ] {
        place.put(bytes).await;
        let error = place.try_open().await.unwrap_err();
        assert_eq!(kind(&error), Some(expected), "{error}");
        assert!(error.to_string().starts_with(place.path.as_ref()), "{error}");
    }
    place.put(Vec::new()).await;
    assert!(place.try_open().await.is_err());

    let mut damaged = sound.clone();
    damaged[40 * 4096..41 * 4096].fill(0);
    place.put(damaged).await;
    let lookup = place
        .try_open()
        .await
        .unwrap()
        .lookup(keys(0..5000).chain(keys(ABSENT..ABSENT + 5000)))
        .await;
    assert_eq!(lookup.answers[..5000], [Answer::Maybe; 5000]);
    assert!((4880..4980).contains(&nos(&lookup)), "the other pages still answer");
    assert_eq!(lookup.error.as_ref().and_then(kind), Some(ErrorKind::Corrupt));

    let demand = OpenOptions::new().segment_id(7.into());
    let error = place.filters().open(&place.path, &demand).await.unwrap_err();
    assert_eq!(kind(&error), Some(ErrorKind::WrongSegment));

    let filter = place.standard(place.filters()).await;
    place.store.delete(&place.path).await.unwrap();
    let lookup = filter.lookup(keys(ABSENT..ABSENT + 100)).await;
    assert!(nos(&lookup) == 0 && lookup.error.is_some());
}

#[tokio::test]
async fn missing_foreign_cut_and_damaged_objects_are_named() {
    bad_objects_are_named(Place::in_memory()).await;
}

#[tokio::test]
#[ignore = "needs the server of .ci/s3"]
async fn missing_foreign_cut_and_damaged_objects_are_named_on_s3() {
    bad_objects_are_named(Place::on_s3()).await;
}

#[tokio::test]
async fn damage_in_a_small_filter_keeps_it_from_opening() {
    let place = Place::in_memory();
    let mut bytes = filter_of(0..100, &Options::new());
    bytes[128..192].fill(0);
    place.put(bytes).await;
    assert_eq!(kind(&place.try_open().await.unwrap_err()), Some(ErrorKind::Corrupt));
}

//! One handle that asks any kind of stored filter.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ops::Bound;

use fuzzyset::{ErrorKind, KeyHash, Layout, RangeFilter, Reader};

use crate::keys::{self, Hasher, Key};
use crate::options::{
    FUZZYSET_LINE, FUZZYSET_PAGE, FUZZYSET_RANGE, FUZZYSET_RIBBON, Kind, Options, SegmentId,
};
use crate::status::{Failure, Result, Status, new_handle, status_of, value_or};

/// A filter's answer: FUZZYSET_NO or FUZZYSET_MAYBE.
pub type Answer = u8;

/// The segment has no such key: skip it.
pub const FUZZYSET_NO: Answer = 0;
/// The segment may have such a key, or the filter cannot tell: read the segment.
pub const FUZZYSET_MAYBE: Answer = 1;

/// A stored filter of any kind, open for lookups from any number of threads. Opening reads only its
/// header. Each 4 KiB page is verified when a lookup first needs it. Lookups allocate nothing unless
/// they meet damage.
pub struct Filter {
    stored: Stored,
}

enum Stored {
    Points(Reader<'static>),
    Ranges(RangeFilter<'static>),
}

/// The caller's bytes. They are not a slice, since they may be gone before the filter is closed.
#[derive(Clone, Copy)]
struct Borrowed(*const [u8]);

// SAFETY: the bytes are only read, and the caller promises that they do not change.
unsafe impl Send for Borrowed {}
// SAFETY: as for `Send`.
unsafe impl Sync for Borrowed {}

impl AsRef<[u8]> for Borrowed {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the caller keeps the bytes valid during every call but the close, which does not
        // come here.
        unsafe { &*self.0 }
    }
}

impl Filter {
    /// Opens a range filter, or else a point filter, whose error describes any other file.
    fn open(
        ranges: fuzzyset::Result<RangeFilter<'static>>,
        points: impl FnOnce() -> fuzzyset::Result<Reader<'static>>,
    ) -> Result<Self> {
        let stored = match ranges {
            Err(error) if error.kind() == ErrorKind::NotAFilter => Stored::Points(points()?),
            ranges => Stored::Ranges(ranges?),
        };
        Ok(Self { stored })
    }
}

/// Runs a lookup, whose `None` is a doubt.
#[inline(always)]
fn ask(
    filter: Option<&Filter>,
    lookup: impl FnOnce(&Stored) -> Option<fuzzyset::Answer>,
) -> Answer {
    value_or(FUZZYSET_MAYBE, || lookup(&filter?.stored).map(|answer| answer as Answer))
}

/// Runs a batch of lookups. Every answer is MAYBE unless `lookups` changes it.
///
/// # Safety
///
/// Unless it is NULL, `answers` must be valid for writing `count` bytes that nothing else uses.
#[inline(always)]
unsafe fn ask_all(
    filter: Option<&Filter>,
    (answers, count): (*mut Answer, usize),
    lookups: impl FnOnce(&Stored, &mut [fuzzyset::Answer]) -> Option<()>,
) {
    if answers.is_null() {
        return;
    }
    // SAFETY: the caller vouches for the bytes, and each becomes the `repr(u8)` value of `Maybe`.
    let answers = unsafe {
        answers.write_bytes(fuzzyset::Answer::Maybe as u8, count);
        std::slice::from_raw_parts_mut(answers.cast(), count)
    };
    if value_or(None, || Some(lookups(&filter?.stored, answers))).is_none() {
        answers.fill(fuzzyset::Answer::Maybe);
    }
}

/// Opens a file. After a failure `*filter` is NULL, which answers MAYBE to everything.
///
/// The file is mapped if it is over 64 KiB. It may be deleted, or replaced by a rename, but it must
/// not be truncated or overwritten in place while the filter is open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_filter_open(
    path: *const c_char,
    options: Option<&Options>,
    filter: Option<&mut MaybeUninit<*mut Filter>>,
) -> Status {
    new_handle(filter, || {
        // SAFETY: the caller vouches for the path.
        let (path, demands) = (unsafe { keys::path(path) }?, &Options::checked(options)?.demands);
        Filter::open(demands.clone().range_filter().open(path), || demands.open(path))
    })
}

/// Like fuzzyset_filter_open, for bytes that are exactly one filter. They are borrowed, not copied:
/// they must stay valid and unchanged until the last call on the filter other than its close. Any
/// alignment works, and a multiple of 64 is the fastest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_filter_open_bytes(
    bytes: *const c_void,
    len: usize,
    options: Option<&Options>,
    filter: Option<&mut MaybeUninit<*mut Filter>>,
) -> Status {
    new_handle(filter, || {
        // SAFETY: the caller vouches for the bytes.
        let bytes = unsafe { keys::bytes(bytes, len) }.ok_or_else(|| Failure::null("the data"))?;
        let (bytes, demands) = (Borrowed(bytes), &Options::checked(options)?.demands);
        Filter::open(demands.clone().range_filter().open_bytes(bytes), || demands.open_bytes(bytes))
    })
}

/// Closes a filter. This does not touch any borrowed bytes.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_filter_close(filter: Option<Box<Filter>>) {
    drop(filter);
}

/// Answers for a key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_filter_contains(
    filter: Option<&Filter>,
    key: *const c_void,
    len: usize,
) -> Answer {
    // SAFETY: the caller vouches for the key.
    let key = unsafe { keys::bytes(key, len) };
    ask(filter, |stored| match stored {
        Stored::Points(reader) => Some(reader.contains(key?)),
        Stored::Ranges(filter) => Some(filter.contains(key?)),
    })
}

/// Answers for a hash from fuzzyset_hash. The answer is MAYBE if `hasher` is not the filter's, or if
/// this is a range filter.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_filter_contains_hash(
    filter: Option<&Filter>,
    hasher: Hasher,
    hash: u64,
) -> Answer {
    ask(filter, |stored| {
        let Stored::Points(reader) = stored else { return None };
        Some(reader.contains_hash(KeyHash::from_value(hasher.known()?, hash)))
    })
}

/// Writes an answer for each of `count` keys. In a large point filter, this is several times as fast
/// as asking for one key at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_filter_contains_keys(
    filter: Option<&Filter>,
    keys: *const Key,
    count: usize,
    answers: *mut Answer,
) {
    let lookups = |stored: &Stored, answers: &mut [fuzzyset::Answer]| {
        // SAFETY: the caller vouches for the keys.
        let keys = unsafe { keys::batch(keys, count) }?;
        match stored {
            Stored::Points(reader) => _ = reader.contains_keys_to_slice(keys, answers),
            Stored::Ranges(filter) => {
                keys.zip(answers).for_each(|(key, answer)| *answer = filter.contains(key));
            }
        }
        Some(())
    };
    // SAFETY: the caller vouches for the answers.
    unsafe { ask_all(filter, (answers, count), lookups) }
}

/// Like fuzzyset_filter_contains_keys, for hashes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_filter_contains_hashes(
    filter: Option<&Filter>,
    hasher: Hasher,
    hashes: *const u64,
    count: usize,
    answers: *mut Answer,
) {
    let lookups = |stored: &Stored, answers: &mut [fuzzyset::Answer]| {
        let Stored::Points(reader) = stored else { return None };
        // SAFETY: the caller vouches for the hashes.
        reader.contains_values_to_slice(
            hasher.known()?,
            unsafe { keys::items(hashes, count) }?,
            answers,
        );
        Some(())
    };
    // SAFETY: the caller vouches for the answers.
    unsafe { ask_all(filter, (answers, count), lookups) }
}

/// Answers whether any key starts with `prefix`. A range filter answers for any prefix. A point
/// filter answers MAYBE unless it was built with a prefix rule and `prefix` is long enough for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_filter_contains_prefix(
    filter: Option<&Filter>,
    prefix: *const c_void,
    len: usize,
) -> Answer {
    // SAFETY: the caller vouches for the prefix.
    let prefix = unsafe { keys::bytes(prefix, len) };
    ask(filter, |stored| match stored {
        Stored::Points(reader) => Some(reader.contains_prefix(prefix?)),
        Stored::Ranges(filter) => Some(filter.contains_prefix(prefix?)),
    })
}

/// Answers whether any key is at least `start` and below `end`, in byte order. If `end` is NULL, the
/// range has no end. The answer is MAYBE for a point filter, and if `start` is past `end`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_filter_contains_range(
    filter: Option<&Filter>,
    start: *const c_void,
    start_len: usize,
    end: *const c_void,
    end_len: usize,
) -> Answer {
    // SAFETY: the caller vouches for the bounds.
    unsafe { ask_range(filter, (start, start_len), (end, end_len), Bound::Excluded) }
}

/// Like fuzzyset_filter_contains_range, for a range that includes `last`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_filter_contains_range_inclusive(
    filter: Option<&Filter>,
    start: *const c_void,
    start_len: usize,
    last: *const c_void,
    last_len: usize,
) -> Answer {
    // SAFETY: the caller vouches for the bounds.
    unsafe { ask_range(filter, (start, start_len), (last, last_len), Bound::Included) }
}

/// # Safety
///
/// Both bounds must meet the duties of [`keys::bytes`].
#[inline(always)]
unsafe fn ask_range<'a>(
    filter: Option<&Filter>,
    start: (*const c_void, usize),
    end: (*const c_void, usize),
    bound: impl FnOnce(&'a [u8]) -> Bound<&'a [u8]>,
) -> Answer {
    ask(filter, |stored| {
        let Stored::Ranges(filter) = stored else { return None };
        // SAFETY: the caller vouches for the bounds.
        let (first, last) = unsafe { (keys::bytes(start.0, start.1)?, keys::bytes(end.0, end.1)?) };
        if end.0.is_null() {
            return Some(filter.contains_range(first..));
        }
        // Bounds in the wrong order are more likely swapped than meant.
        let answer = filter.contains_range::<[u8]>((Bound::Included(first), bound(last)));
        (first <= last).then_some(answer)
    })
}

/// Checks every byte. Lookups need no such check to be right or fast, but they answer MAYBE wherever
/// it has found damage.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_filter_verify(filter: Option<&Filter>) -> Status {
    status_of(|| match &filter.ok_or_else(|| Failure::null("the filter"))?.stored {
        Stored::Points(reader) => Ok(reader.verify()?),
        Stored::Ranges(filter) => Ok(filter.verify()?),
    })
}

/// Reads a property of either kind of filter. A null handle has the type's default.
fn property<T: Default>(
    filter: Option<&Filter>,
    of_points: impl FnOnce(&Reader) -> T,
    of_ranges: impl FnOnce(&RangeFilter) -> T,
) -> T {
    filter.map_or_else(T::default, |filter| match &filter.stored {
        Stored::Points(reader) => of_points(reader),
        Stored::Ranges(filter) => of_ranges(filter),
    })
}

/// Whether a lookup or a verification has met damage. It is cheap enough to follow every lookup.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_filter_is_damaged(filter: Option<&Filter>) -> bool {
    property(filter, |reader| reader.is_damaged(), |filter| filter.is_damaged())
}

/// The kind of the filter, or zero for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_filter_kind(filter: Option<&Filter>) -> Kind {
    let of_points = |reader: &Reader| match reader.header().layout() {
        Layout::Line => FUZZYSET_LINE,
        Layout::Page => FUZZYSET_PAGE,
        _ => FUZZYSET_RIBBON,
    };
    property(filter, of_points, |_| FUZZYSET_RANGE)
}

/// The hasher of a point filter. A range filter and NULL give the default hasher.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_filter_hasher(filter: Option<&Filter>) -> Hasher {
    property(filter, |reader| reader.hasher(), |_| fuzzyset::Hasher::default()).into()
}

/// The id of the segment that the filter describes. It is all zeros if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_filter_segment_id(filter: Option<&Filter>) -> SegmentId {
    let id = property(filter, |reader| reader.header().segment_id(), |filter| filter.segment_id());
    SegmentId { bytes: id.0 }
}

/// The filter's key schema. It is zero if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_filter_key_schema(filter: Option<&Filter>) -> u64 {
    property(filter, |reader| reader.header().key_schema(), |filter| filter.key_schema()).0
}

/// The number of distinct keys. It is zero for NULL, and for a filter that is too full to tell.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_filter_key_count(filter: Option<&Filter>) -> u64 {
    property(
        filter,
        |reader| reader.header().keys().get().unwrap_or(0),
        |filter| filter.key_count(),
    )
}

/// The bytes of memory that the filter holds, with all of its mapped or borrowed bytes.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_filter_memory_used(filter: Option<&Filter>) -> usize {
    property(filter, |reader| reader.memory_used(), |filter| filter.memory_used())
}

//! One handle that builds any kind of filter.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use fuzzyset::{BuiltFilter, KeyHash, RangeFilterBuilder};

use crate::keys::{self, Hasher, Key};
use crate::options::Options;
use crate::status::{Failure, Result, Status, caught, new_handle, status_of, value_or};

/// Makes one filter of exactly the right size, from any number of keys. Repeats cost nothing.
///
/// If an add fails, the filter would lack a key, so every later add and flush fails with the same
/// error. It is therefore enough to check the flush.
pub struct Builder {
    state: State,
}

#[expect(clippy::large_enum_variant, reason = "the handle is on the heap already")]
#[repr(u8)]
enum State {
    Points(fuzzyset::Builder),
    Ranges(RangeFilterBuilder),
    Built { filter: BuiltFilter, keys_added: u64 },
    Failed(Failure),
}

/// The figures of a finished filter.
#[repr(C)]
pub struct Stats {
    /// The exact length of the filter in bytes.
    pub len: u64,
    /// The number of distinct keys.
    pub keys: u64,
    /// The measured chance that an absent key gets MAYBE. For a range filter it is the chance for
    /// short, empty ranges that fall where keys do; one that starts just after a key nearly always
    /// gets MAYBE.
    pub expected_fpp: f64,
}

impl State {
    /// The error for an add that does not suit this state.
    #[cold]
    fn refusal(&self) -> Failure {
        match self {
            Self::Failed(failure) => failure.clone(),
            Self::Built { .. } => Failure::invalid("a key was added after the filter was finished"),
            _ => Failure::invalid("a range filter needs keys, and cannot take hashes"),
        }
    }

    fn keys_added(&self) -> u64 {
        match self {
            Self::Points(builder) => builder.keys_added(),
            Self::Ranges(builder) => builder.keys_added(),
            Self::Built { keys_added, .. } => *keys_added,
            Self::Failed(_) => 0,
        }
    }

    fn finish(self) -> Result<Self> {
        let keys_added = self.keys_added();
        let filter = match self {
            Self::Points(builder) => builder.build()?,
            Self::Ranges(builder) => builder.build()?,
            finished => return Ok(finished),
        };
        Ok(Self::Built { filter, keys_added })
    }
}

/// Runs an add, and fails the builder for good if the add fails.
#[inline(always)]
fn add(builder: Option<&mut Builder>, step: impl FnOnce(&mut State) -> Result) -> Status {
    let Some(Builder { state }) = builder else { return Failure::null("the builder").report() };
    let added = caught(|| {
        step(state)?;
        match state {
            State::Points(builder) => builder.failure().map_or(Ok(()), |error| Err(error.into())),
            _ => Ok(()),
        }
    });
    added.map_or_else(|failure| fail(state, failure), |()| Status::FuzzysetOk)
}

/// Records the failure, unless an earlier one explains more.
#[cold]
#[inline(never)]
fn fail(state: &mut State, failure: Failure) -> Status {
    if !matches!(state, State::Failed(_)) {
        *state = State::Failed(failure);
    }
    state.refusal().report()
}

/// Finishes the filter, unless that has been done.
fn built(builder: Option<&mut Builder>) -> Result<&BuiltFilter> {
    let Builder { state } = builder.ok_or_else(|| Failure::null("the builder"))?;
    let unfinished = std::mem::replace(state, State::Failed(Failure::invalid("")));
    *state = caught(|| unfinished.finish()).unwrap_or_else(State::Failed);
    match state {
        State::Built { filter, .. } => Ok(filter),
        failed => Err(failed.refusal()),
    }
}

/// Makes a builder, or sets `*builder` to NULL if the options are out of range.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_builder_new(
    options: Option<&Options>,
    builder: Option<&mut MaybeUninit<*mut Builder>>,
) -> Status {
    new_handle(builder, || {
        let Options { filter, is_range, spill, threads, .. } = Options::checked(options)?;
        let state = if *is_range {
            let builder = RangeFilterBuilder::new(filter)?;
            State::Ranges(spill.iter().fold(builder, |new, (path, len)| new.spill_to(path, *len)))
        } else {
            let builder = fuzzyset::Builder::new(filter)?.threads(*threads);
            State::Points(spill.iter().fold(builder, |new, (path, len)| new.spill_to(path, *len)))
        };
        Ok(Builder { state })
    })
}

/// Frees a builder, whether or not it was flushed.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_builder_free(builder: Option<Box<Builder>>) {
    drop(builder);
}

/// Adds a key. Add tombstones too, or a lookup would skip them and find an older value. A range
/// filter fails if a key sorts before the last one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_builder_add(
    builder: Option<&mut Builder>,
    key: *const c_void,
    len: usize,
) -> Status {
    // SAFETY: the caller vouches for the key.
    let key = unsafe { keys::bytes(key, len) };
    add(builder, |state| {
        let key = key.ok_or_else(|| Failure::null("a key"))?;
        match state {
            State::Points(builder) => builder.add(key),
            State::Ranges(builder) => builder.add(key)?,
            _ => return Err(state.refusal()),
        }
        Ok(())
    })
}

/// Adds `count` keys.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_builder_add_keys(
    builder: Option<&mut Builder>,
    keys: *const Key,
    count: usize,
) -> Status {
    // SAFETY: the caller vouches for the keys.
    let keys = unsafe { keys::batch(keys, count) };
    add(builder, |state| {
        let mut keys = keys.ok_or_else(|| Failure::null("a key"))?;
        match state {
            State::Points(builder) => builder.add_keys(keys),
            State::Ranges(builder) => keys.try_for_each(|key| builder.add(key))?,
            _ => return Err(state.refusal()),
        }
        Ok(())
    })
}

/// Adds a key to a point filter by its hash, which is the value that fuzzyset_hash gives. It fails
/// if `hasher` is not the filter's. To use a hash function of your own, add and look up the eight
/// bytes of its value as a key.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_builder_add_hash(
    builder: Option<&mut Builder>,
    hasher: Hasher,
    hash: u64,
) -> Status {
    add(builder, |state| {
        let State::Points(builder) = state else { return Err(state.refusal()) };
        builder.add_hash(KeyHash::from_value(hasher.checked()?, hash));
        Ok(())
    })
}

/// Like fuzzyset_builder_add_hash, for `count` hashes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_builder_add_hashes(
    builder: Option<&mut Builder>,
    hasher: Hasher,
    hashes: *const u64,
    count: usize,
) -> Status {
    // SAFETY: the caller vouches for the hashes.
    let hashes = unsafe { keys::items(hashes, count) };
    add(builder, |state| {
        let State::Points(builder) = state else { return Err(state.refusal()) };
        builder.add_values(hasher.checked()?, hashes.ok_or_else(|| Failure::null("the batch"))?);
        Ok(())
    })
}

/// The number of keys and hashes added so far, repeats included. It is zero after a failure.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_builder_keys_added(builder: Option<&Builder>) -> u64 {
    value_or(0, || Some(builder?.state.keys_added()))
}

/// Estimates the filter's length in bytes, cheaply enough for every key. It is exact once the filter
/// is finished, and zero after a failure.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_builder_likely_len(builder: Option<&Builder>) -> u64 {
    value_or(0, || match &builder?.state {
        State::Points(builder) => Some(builder.likely_file_len()),
        State::Ranges(builder) => Some(builder.likely_file_len()),
        State::Built { filter, .. } => Some(filter.stats().file_len),
        State::Failed(_) => None,
    })
}

/// Makes the filter, and fills `stats` unless that is NULL. No key can be added afterwards. A flush
/// does this too, so call it only to learn the length or the rate first.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_builder_finish(
    builder: Option<&mut Builder>,
    stats: Option<&mut MaybeUninit<Stats>>,
) -> Status {
    status_of(|| {
        let fuzzyset::Stats { file_len, keys, expected_fpp, .. } = built(builder)?.stats();
        if let Some(stats) = stats {
            stats.write(Stats { len: file_len, keys: keys.get().unwrap_or(0), expected_fpp });
        }
        Ok(())
    })
}

/// Writes the filter to the front of `buffer`, and sets `*len` to its length unless `len` is NULL.
/// If `capacity` is less than that length, it still sets `*len`, leaves the buffer alone and returns
/// FUZZYSET_BUFFER_TOO_SMALL. A builder can be flushed any number of times.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_builder_flush_to_buffer(
    builder: Option<&mut Builder>,
    buffer: *mut c_void,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> Status {
    let mut unwanted = 0;
    let len = len.map_or(&mut unwanted, |len| len.write(0));
    status_of(|| {
        let filter = built(builder)?;
        *len = filter.stats().file_len.try_into().unwrap_or(usize::MAX);
        if capacity < *len {
            let message = format!("the filter takes {len} bytes, but the buffer has {capacity}");
            return Err(Failure::new(Status::FuzzysetBufferTooSmall, message));
        }
        if buffer.is_null() {
            return Err(Failure::null("the buffer"));
        }
        // SAFETY: the caller vouches for `capacity` bytes. They are zeroed before they become a
        // slice, because C may have left them uninitialized.
        let buffer = unsafe {
            buffer.cast::<u8>().write_bytes(0, *len);
            std::slice::from_raw_parts_mut(buffer.cast(), *len)
        };
        Ok(filter.flush_to_slice(buffer).map(drop)?)
    })
}

/// Writes the filter to a file, atomically and durably. After a failure, an existing file at `path`
/// is intact and the flush can be tried again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_builder_flush_to_path(
    builder: Option<&mut Builder>,
    path: *const c_char,
) -> Status {
    // SAFETY: the caller vouches for the path.
    status_of(|| Ok(built(builder)?.flush_to_path(unsafe { keys::path(path) }?).map(drop)?))
}

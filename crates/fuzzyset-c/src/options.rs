//! What a caller chooses about new filters, and demands of stored ones.

use std::ffi::c_char;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use fuzzyset::{KeySchema, Layout, OpenOptions, Prefix, SizeEstimate};

use crate::keys::{self, Hasher};
use crate::status::{Failure, Result, value_or};

/// A kind of filter: one of the four constants FUZZYSET_LINE to FUZZYSET_RANGE. The first three are
/// point filters, which hash their keys.
pub type Kind = u32;

/// A Bloom filter whose lookups touch one cache line. It is the default and the fastest kind.
pub const FUZZYSET_LINE: Kind = 1;
/// A Bloom filter whose lookups touch one 4 KiB page. It is smaller than FUZZYSET_LINE at low rates.
pub const FUZZYSET_PAGE: Kind = 2;
/// A ribbon filter, which is 30% smaller than a Bloom filter and slower to build and to ask.
pub const FUZZYSET_RIBBON: Kind = 3;
/// A range filter, which answers for any range or prefix. It takes keys in byte order, and no hashes.
pub const FUZZYSET_RANGE: Kind = 4;

/// Sixteen bytes of your choice that tie a filter to its segment. All zeros mean no id.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct SegmentId {
    /// The id, such as a UUID or a file number that is never reused.
    pub bytes: [u8; 16],
}

/// The parameters of new filters. When a filter is opened with them, it must have their segment id
/// and key schema, if those were set. Every call accepts NULL for the defaults.
///
/// A setter never fails. A value that is out of range fails the calls that use the options. An
/// unknown kind or hash function, a zero id or a NULL directory does so for good.
#[derive(Default)]
pub struct Options {
    pub(crate) filter: fuzzyset::Options,
    pub(crate) demands: OpenOptions,
    pub(crate) is_range: bool,
    pub(crate) spill: Option<(PathBuf, usize)>,
    pub(crate) threads: usize,
    failure: Option<Failure>,
    estimate: OnceLock<Option<SizeEstimate>>,
}

impl Options {
    /// Returns the options or the defaults, unless a setter was given a wrong value.
    pub(crate) fn checked(options: Option<&Self>) -> Result<&Self> {
        static DEFAULTS: LazyLock<Options> = LazyLock::new(Options::default);
        let options = options.unwrap_or_else(|| &DEFAULTS);
        options.failure.clone().map_or(Ok(options), Err)
    }

    fn estimate(options: Option<&Self>) -> Option<SizeEstimate> {
        let options = Self::checked(options).ok()?;
        *options.estimate.get_or_init(|| options.filter.size_estimate().ok())
    }

    fn change(&mut self, change: impl FnOnce(fuzzyset::Options) -> fuzzyset::Options) {
        self.filter = change(self.filter.clone());
    }
}

fn set(options: Option<&mut Options>, step: impl FnOnce(&mut Options) -> Result) {
    if let Some(options) = options {
        options.estimate.take();
        options.failure = step(options).err().or(options.failure.take());
    }
}

fn set_for_filter(
    options: Option<&mut Options>,
    change: impl FnOnce(fuzzyset::Options) -> fuzzyset::Options,
) {
    set(options, |options| {
        options.change(change);
        Ok(())
    });
}

/// Makes the default options: FUZZYSET_LINE, with a false-positive rate of 0.001.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_options_new() -> Box<Options> {
    Box::default()
}

/// Frees the options. Builders and filters that were made with them do not need them any more.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_options_free(options: Option<Box<Options>>) {
    drop(options);
}

/// Chooses the kind of filter to build.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_options_set_kind(options: Option<&mut Options>, kind: Kind) {
    set(options, |options| {
        let layout = match kind {
            FUZZYSET_LINE | FUZZYSET_RANGE => Layout::Line,
            FUZZYSET_PAGE => Layout::Page,
            FUZZYSET_RIBBON => Layout::Ribbon,
            _ => return Err(Failure::invalid(format!("{kind} is not a kind of filter"))),
        };
        options.is_range = kind == FUZZYSET_RANGE;
        options.change(|filter| filter.layout(layout));
        Ok(())
    });
}

/// Sizes filters for this false-positive rate, at least 1e-12 and below 1, in place of bits per key.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_options_set_fpp(options: Option<&mut Options>, rate: f64) {
    set_for_filter(options, |filter| filter.fpp(rate));
}

/// Sizes filters for this many bits per distinct key, from 1 to 256, in place of a rate.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_options_set_bits_per_key(options: Option<&mut Options>, bits: f64) {
    set_for_filter(options, |filter| filter.bits_per_key(bits));
}

/// Chooses the hash function and the seed of a point filter.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_options_set_hasher(options: Option<&mut Options>, hasher: Hasher) {
    set(options, |options| {
        hasher.checked().map(|hasher| options.change(|filter| filter.hasher(hasher)))
    });
}

/// Makes a point filter hold the first `len` bytes of each key too, for prefix scans. Its builder
/// then needs keys, and refuses hashes.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_options_set_prefix_length(options: Option<&mut Options>, len: usize) {
    set_for_filter(options, |filter| filter.prefix(Prefix::Length(len)));
}

/// Like fuzzyset_options_set_prefix_length, for each key's bytes up to and including its first `last`.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_options_set_prefix_through(options: Option<&mut Options>, last: u8) {
    set_for_filter(options, |filter| filter.prefix(Prefix::Through(last)));
}

/// Records this id in new filters, and demands it of opened ones. A sound filter of another segment
/// gives wrong NOs, and only its id can show that. An id of all zeros means none, and cannot be
/// demanded, so it fails the calls that use the options.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_options_set_segment_id(options: Option<&mut Options>, id: SegmentId) {
    let id = fuzzyset::SegmentId(id.bytes);
    set(options, |options| {
        if id == fuzzyset::SegmentId::default() {
            return Err(Failure::invalid("segment id 0 means no id; number segments from 1"));
        }
        options.demands = options.demands.clone().segment_id(id);
        options.change(|filter| filter.segment_id(id));
        Ok(())
    });
}

/// Records this number in new filters, and demands it of opened ones. Change it whenever you change
/// how keys become bytes.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_options_set_key_schema(options: Option<&mut Options>, schema: u64) {
    set(options, |options| {
        options.demands = options.demands.clone().key_schema(KeySchema(schema));
        options.change(|filter| filter.key_schema(KeySchema(schema)));
        Ok(())
    });
}

/// Keeps a builder's memory within about `budget` bytes, with temporary files in `directory`.
/// Without this, the builder of a point filter holds 8 bytes for each key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_options_set_spill(
    options: Option<&mut Options>,
    directory: *const c_char,
    budget: usize,
) {
    // SAFETY: the caller vouches for the path.
    let directory = unsafe { keys::path(directory) };
    set(options, |options| directory.map(|path| options.spill = Some((path.into(), budget))));
}

/// Lets the flush of a point filter use up to this many threads. The default is the caller's alone.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_options_set_threads(options: Option<&mut Options>, threads: usize) {
    if let Some(options) = options {
        options.threads = threads;
    }
}

/// Estimates the bytes of a filter of `keys` distinct keys, or returns UINT64_MAX if the options are
/// out of range. After the first call it is cheap enough for every key. The size of a range filter
/// for a rate depends on its keys, so ask fuzzyset_builder_likely_len about that.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_options_len_for(options: Option<&Options>, keys: u64) -> u64 {
    value_or(u64::MAX, || Some(Options::estimate(options)?.file_len(keys)))
}

/// The most keys whose estimate from fuzzyset_options_len_for is at most `len` bytes. It is zero if
/// not even an empty filter fits, or if the options are out of range. The real filter can be a
/// little longer, so leave a margin if `len` is a hard limit.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_options_keys_within(options: Option<&Options>, len: u64) -> u64 {
    value_or(0, || Some(Options::estimate(options)?.keys_within(len)))
}

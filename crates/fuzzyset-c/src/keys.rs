//! Keys, hashes and paths as C passes them.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;

use fuzzyset::HashFunction;

use crate::status::{Failure, Result, value_or};

/// One key of a batch.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Key {
    /// The key's bytes.
    pub data: *const c_void,
    /// The number of bytes.
    pub len: usize,
}

/// XXH3 with 64 bits, the default hash function.
pub const FUZZYSET_XXH3: u32 = 0;
/// The first 64 bits of MurmurHash3 x64 128.
pub const FUZZYSET_MURMUR3: u32 = 1;

/// A hash function and its seed. Every call that takes a hash also takes the hasher that made it,
/// so that a filter with another hasher can answer MAYBE instead of a wrong NO.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Hasher {
    /// FUZZYSET_XXH3 or FUZZYSET_MURMUR3.
    pub function: u32,
    /// The seed.
    pub seed: u32,
}

impl Hasher {
    #[inline(always)]
    pub(crate) fn known(self) -> Option<fuzzyset::Hasher> {
        let function = match self.function {
            FUZZYSET_XXH3 => HashFunction::Xxh3,
            FUZZYSET_MURMUR3 => HashFunction::Murmur3,
            _ => return None,
        };
        Some(fuzzyset::Hasher::with_seed(function, self.seed))
    }

    #[inline(always)]
    pub(crate) fn checked(self) -> Result<fuzzyset::Hasher> {
        let unknown = || Failure::invalid(format!("hash function {} is unknown", self.function));
        self.known().ok_or_else(unknown)
    }
}

impl From<fuzzyset::Hasher> for Hasher {
    fn from(hasher: fuzzyset::Hasher) -> Self {
        let is_xxh3 = hasher.function() == HashFunction::Xxh3;
        let function = if is_xxh3 { FUZZYSET_XXH3 } else { FUZZYSET_MURMUR3 };
        Self { function, seed: hasher.seed() }
    }
}

/// The hasher that a filter has unless its options name another.
#[unsafe(no_mangle)]
pub extern "C" fn fuzzyset_default_hasher() -> Hasher {
    fuzzyset::Hasher::default().into()
}

/// Hashes a key, so that many filters can be asked for it without hashing it again. It returns zero
/// if the hash function is unknown, or if `key` is NULL and `len` is not zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fuzzyset_hash(hasher: Hasher, key: *const c_void, len: usize) -> u64 {
    // SAFETY: the caller vouches for the key.
    value_or(0, || Some(hasher.known()?.hash(unsafe { bytes(key, len) }?).value()))
}

/// Returns `None` if there should be items but the pointer is NULL.
///
/// # Safety
///
/// Unless it is NULL, `first` must point to `len` items that do not change during `'a`.
#[inline(always)]
pub(crate) unsafe fn items<'a, T>(first: *const T, len: usize) -> Option<&'a [T]> {
    if first.is_null() {
        return (len == 0).then_some(&[]);
    }
    // SAFETY: the pointer is not NULL, and the caller vouches for the rest.
    Some(unsafe { std::slice::from_raw_parts(first, len) })
}

/// # Safety
///
/// The duties are those of [`items`].
#[inline(always)]
pub(crate) unsafe fn bytes<'a>(first: *const c_void, len: usize) -> Option<&'a [u8]> {
    // SAFETY: the duties are the same.
    unsafe { items(first.cast(), len) }
}

/// Returns the keys of a batch, or `None` if the batch or any of its keys is wrongly NULL.
///
/// # Safety
///
/// The batch and each of its keys must meet the duties of [`items`].
#[inline(always)]
pub(crate) unsafe fn batch<'a>(
    first: *const Key,
    count: usize,
) -> Option<impl Iterator<Item = &'a [u8]>> {
    // SAFETY: the caller vouches for the batch.
    let keys = unsafe { items(first, count) }?;
    let is_wrong = keys.iter().fold(false, |any, key| any | (key.data.is_null() & (key.len != 0)));
    // SAFETY: the caller vouches for each key.
    let bytes_of = |key: &Key| unsafe { bytes(key.data, key.len) }.unwrap_or_default();
    (!is_wrong).then(|| keys.iter().map(bytes_of))
}

/// # Safety
///
/// Unless it is NULL, `text` must end with a NUL and not change during `'a`.
pub(crate) unsafe fn path<'a>(text: *const c_char) -> Result<&'a Path> {
    if text.is_null() {
        return Err(Failure::null("the path"));
    }
    // SAFETY: the pointer is not NULL, and the caller vouches for the rest.
    let text = unsafe { CStr::from_ptr(text) };
    #[cfg(unix)]
    let text: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(text.to_bytes());
    #[cfg(not(unix))]
    let text = text.to_str().map_err(|_| Failure::invalid("the path is not UTF-8"))?;
    Ok(Path::new(text))
}

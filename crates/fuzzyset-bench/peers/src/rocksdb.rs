//! RocksDB's two filters, whose loops are in `rocksdb.cc`.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use anyhow::{Result, ensure};

use crate::arena::Filter;
use crate::workload::{BATCH, BITS_PER_KEY, Key, RATE, tally};

type Handle = NonNull<c_void>;

// Each function needs a live handle, and touches `n` items and `n` answers. Lookups need a filter
// that `rocks_finish` has made.
unsafe extern "C" {
    safe fn rocks_bloom(millibits_per_key: c_int) -> Handle;
    safe fn rocks_ribbon(one_in: f64) -> Handle;
    fn rocks_reserve(filter: Handle, keys: usize);
    fn rocks_drop(filter: Handle);
    fn rocks_add_hashes(filter: Handle, items: *const u64, n: usize);
    fn rocks_add_keys(filter: Handle, items: *const Key, n: usize);
    fn rocks_finish(filter: Handle) -> usize;
    fn rocks_single_hashes(filter: Handle, items: *const u64, n: usize) -> usize;
    fn rocks_single_keys(filter: Handle, items: *const Key, n: usize) -> usize;
    fn rocks_batch_hashes(filter: Handle, items: *const u64, n: usize, answers: *mut bool);
    fn rocks_batch_keys(filter: Handle, items: *const Key, n: usize, answers: *mut bool);
}

pub struct RocksDb {
    handle: Handle,
    bytes: usize,
    answers: [bool; BATCH],
}

impl RocksDb {
    pub fn bloom(keys: usize) -> Self {
        Self::new(rocks_bloom(BITS_PER_KEY as c_int * 1000), keys)
    }

    pub fn ribbon(keys: usize) -> Self {
        Self::new(rocks_ribbon(1.0 / RATE), keys)
    }

    fn new(handle: Handle, keys: usize) -> Self {
        // SAFETY: the handle is new.
        unsafe { rocks_reserve(handle, keys) };
        Self { handle, bytes: 0, answers: [false; BATCH] }
    }

    fn finished(&self) -> Option<Handle> {
        (self.bytes > 0).then_some(self.handle)
    }

    fn batch<T>(
        &mut self,
        call: unsafe extern "C" fn(Handle, *const T, usize, *mut bool),
        items: &[T],
    ) -> Option<usize> {
        let (handle, answers) = (self.finished()?, &mut self.answers[..items.len()]);
        // SAFETY: the filter is finished, and both slices have the length that is passed.
        unsafe { call(handle, items.as_ptr(), items.len(), answers.as_mut_ptr()) };
        Some(tally(answers, |&maybe| maybe))
    }
}

impl Filter<Vec<u64>> for RocksDb {
    fn add_hashes(&mut self, hashes: &Vec<u64>) -> Option<()> {
        // SAFETY: the handle lives until the drop, and the length is the slice's own.
        unsafe { rocks_add_hashes(self.handle, hashes.as_ptr(), hashes.len()) };
        Some(())
    }

    fn add_keys(&mut self, keys: &[Key]) {
        // SAFETY: as for `add_hashes`.
        unsafe { rocks_add_keys(self.handle, keys.as_ptr(), keys.len()) }
    }

    fn finish(&mut self) -> Result<usize> {
        // SAFETY: the handle lives until the drop.
        self.bytes = unsafe { rocks_finish(self.handle) };
        ensure!(self.bytes > 0, "RocksDB made no filter");
        Ok(self.bytes)
    }

    fn single_hashes(&mut self, hashes: &Vec<u64>) -> Option<usize> {
        // SAFETY: the filter is finished, and the length is the slice's own.
        Some(unsafe { rocks_single_hashes(self.finished()?, hashes.as_ptr(), hashes.len()) })
    }

    fn single_keys(&mut self, keys: &[Key]) -> Option<usize> {
        // SAFETY: as for `single_hashes`.
        Some(unsafe { rocks_single_keys(self.finished()?, keys.as_ptr(), keys.len()) })
    }

    fn batch_hashes(&mut self, hashes: &Vec<u64>) -> Option<usize> {
        self.batch(rocks_batch_hashes, hashes)
    }

    fn batch_keys(&mut self, keys: &[Key]) -> Option<usize> {
        self.batch(rocks_batch_keys, keys)
    }
}

impl Drop for RocksDb {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        unsafe { rocks_drop(self.handle) }
    }
}

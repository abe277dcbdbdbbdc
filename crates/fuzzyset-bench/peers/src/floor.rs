//! RocksDB's filter and the floor, whose loops are in `shim.cc`.

use std::ffi::c_int;
use std::time::Instant;

use anyhow::Result;

use crate::crates::Lines;
use crate::workload::{BATCH, BITS_PER_KEY, Filter, Key, hash, mix, tally};

#[repr(C)]
struct Raw {
    data: *mut u8,
    len: u32,
    probes: c_int,
}

// Each function touches `n` items, `n` answers and the filter's bytes, and nothing else.
unsafe extern "C" {
    safe fn rocks_probes(millibits_per_key: c_int) -> c_int;
    fn rocks_add_hashes(filter: Raw, items: *const u64, n: usize);
    fn rocks_add_keys(filter: Raw, items: *const Key, n: usize);
    fn rocks_single_hashes(filter: Raw, items: *const u64, n: usize) -> usize;
    fn rocks_single_keys(filter: Raw, items: *const Key, n: usize) -> usize;
    fn rocks_batch_hashes(filter: Raw, items: *const u64, n: usize, answers: *mut bool);
    fn rocks_batch_keys(filter: Raw, items: *const Key, n: usize, answers: *mut bool);
    fn floor_batch(
        data: *const u8,
        lines: u64,
        ahead: usize,
        nearest: bool,
        items: *const u64,
        n: usize,
        answers: *mut bool,
    );
}

pub struct RocksDb {
    lines: Lines,
    probes: c_int,
    answers: [bool; BATCH],
}

impl RocksDb {
    pub fn new(keys: u64) -> Self {
        let probes = rocks_probes(BITS_PER_KEY as c_int * 1000);
        Self { lines: Lines::new(keys), probes, answers: [false; BATCH] }
    }

    fn raw(&mut self) -> Raw {
        let len = (self.lines.count() * 64) as u32;
        Raw { data: self.lines.as_mut_ptr(), len, probes: self.probes }
    }

    fn batch<T>(
        &mut self,
        call: unsafe extern "C" fn(Raw, *const T, usize, *mut bool),
        items: &[T],
    ) -> usize {
        let (raw, answers) = (self.raw(), &mut self.answers[..items.len()]);
        // SAFETY: `raw` describes our lines, and both slices have the length that is passed.
        unsafe { call(raw, items.as_ptr(), items.len(), answers.as_mut_ptr()) };
        tally(answers, |&maybe| maybe)
    }
}

impl Filter<Vec<u64>> for RocksDb {
    fn add_hashes(&mut self, hashes: &Vec<u64>) -> Option<()> {
        // SAFETY: `raw` describes our lines, and the length is the slice's own.
        unsafe { rocks_add_hashes(self.raw(), hashes.as_ptr(), hashes.len()) };
        Some(())
    }

    fn add_keys(&mut self, keys: &[Key]) {
        // SAFETY: as for `add_hashes`.
        unsafe { rocks_add_keys(self.raw(), keys.as_ptr(), keys.len()) }
    }

    fn single_hashes(&mut self, hashes: &Vec<u64>) -> Option<usize> {
        // SAFETY: as for `add_hashes`.
        Some(unsafe { rocks_single_hashes(self.raw(), hashes.as_ptr(), hashes.len()) })
    }

    fn single_keys(&mut self, keys: &[Key]) -> Option<usize> {
        // SAFETY: as for `add_hashes`.
        Some(unsafe { rocks_single_keys(self.raw(), keys.as_ptr(), keys.len()) })
    }

    fn batch_hashes(&mut self, hashes: &Vec<u64>) -> Option<usize> {
        Some(self.batch(rocks_batch_hashes, hashes))
    }

    fn batch_keys(&mut self, keys: &[Key]) -> Option<usize> {
        Some(self.batch(rocks_batch_keys, keys))
    }
}

/// One prefetched cache-line read for each key, from memory of a filter's size.
pub struct Floor {
    lines: memmap2::MmapMut,
    ahead: usize,
    /// Whether to prefetch into the first-level cache or the second.
    nearest: bool,
    answers: [bool; BATCH],
}

impl Floor {
    /// Every bit is set, so the memory is really there, and no key is lost. It gets huge pages,
    /// as a mapped file may.
    pub fn new(keys: u64) -> Result<Self> {
        let mut lines =
            memmap2::MmapMut::map_anon((keys * BITS_PER_KEY).div_ceil(512) as usize * 64)?;
        let _ = lines.advise(memmap2::Advice::HugePage);
        lines.fill(u8::MAX);
        Ok(Self { lines, ahead: 0, nearest: true, answers: [false; BATCH] })
    }

    fn read(&mut self, hashes: &[u64]) -> usize {
        let (data, lines) = (self.lines.as_ptr(), self.lines.len() as u64 / 64);
        let answers = &mut self.answers[..hashes.len()];
        // SAFETY: `data` has `lines` lines, and both slices have the length that is passed.
        unsafe {
            floor_batch(
                data,
                lines,
                self.ahead,
                self.nearest,
                hashes.as_ptr(),
                hashes.len(),
                answers.as_mut_ptr(),
            )
        };
        tally(answers, |&maybe| maybe)
    }
}

impl Filter<Vec<u64>> for Floor {
    fn add_hashes(&mut self, _hashes: &Vec<u64>) -> Option<()> {
        Some(())
    }

    fn add_keys(&mut self, _keys: &[Key]) {}

    /// Finds the best prefetch distance and cache for this machine and size.
    fn seal(&mut self) -> Result<()> {
        let hashes: Vec<_> = (0..1 << 21).map(mix).collect();
        let ways = [4, 8, 16, 32, 64, 96, 128, 192].map(|ahead| [(ahead, true), (ahead, false)]);
        let trials = ways.as_flattened().repeat(3).into_iter().map(|way| {
            (self.ahead, self.nearest) = way;
            let start = Instant::now();
            hashes.chunks(BATCH).for_each(|some| _ = self.read(some));
            (start.elapsed(), way)
        });
        (self.ahead, self.nearest) = trials.min().map_or((0, true), |(_, way)| way);
        Ok(())
    }

    fn batch_hashes(&mut self, hashes: &Vec<u64>) -> Option<usize> {
        Some(self.read(hashes))
    }

    fn batch_keys(&mut self, keys: &[Key]) -> Option<usize> {
        Some(self.read(&keys.iter().map(hash).collect::<Vec<_>>()))
    }
}

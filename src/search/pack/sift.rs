//! Asks the members of packs about hashes: the questions, and how they are shared among threads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::lookups::Job;
use super::{Band, Pack};
use crate::error::Error;
use crate::format::part_of;
use crate::search::store::FieldStore;
use crate::storage::read_each;

/// How much of a pack one job covers, on a disk and in a bucket. The first fits a core's cache.
const LOCAL_JOB_LEN: u64 = 512 << 10;
const BUCKET_JOB_LEN: u64 = 8 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::search) struct Question {
    pub(in crate::search) hash: u64,
    /// The row of each [`Sieve`] that says which members are asked, and that takes their answers.
    pub(in crate::search) row: usize,
}

/// A band, and rows with a bit for each of its members. A NO clears the member's bit.
pub(in crate::search) struct Sieve<'a> {
    pub(super) store: &'a FieldStore,
    pub(super) pack: &'a Pack,
    pub(super) file_len: u64,
    pub(super) band: Band<'a>,
    rows: Vec<AtomicU64>,
    /// A bit for each member that could not answer, because a page was damaged or was not read.
    pub(in crate::search) damaged: Vec<AtomicU64>,
}

/// The positions of the set bits of `word`.
#[inline]
pub(in crate::search) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}

/// Puts `questions` to each sieve. Returns why any pack could not be read.
pub(in crate::search) fn sift(sieves: &[Sieve], mut questions: Vec<Question>) -> Vec<Error> {
    let Some(storage) = sieves.first().map(|sieve| &sieve.store.storage) else { return Vec::new() };
    questions.sort_unstable();
    let job_len = if storage.is_bucket() { BUCKET_JOB_LEN } else { LOCAL_JOB_LEN };
    let jobs = sieves.iter().flat_map(|sieve| sieve.jobs(&questions, job_len)).collect();
    let outcomes = read_each(&**storage, 2 * job_len, jobs, Job::run);
    outcomes.into_iter().filter_map(|outcome| outcome.err()).collect()
}

impl<'a> Sieve<'a> {
    /// A sieve with no rows for each band of `pack`.
    pub(in crate::search) fn of(
        store: &'a FieldStore,
        pack: &'a Pack,
    ) -> impl Iterator<Item = Self> {
        let file_len = pack.file_len();
        pack.bands().map(move |band| {
            let damaged = band.members.chunks(64).map(|_| AtomicU64::new(0)).collect();
            Self { store, pack, file_len, band, rows: Vec::new(), damaged }
        })
    }

    pub(in crate::search) fn band(&self) -> &Band<'a> {
        &self.band
    }

    /// The number of words in a row.
    pub(in crate::search) fn width(&self) -> usize {
        self.damaged.len()
    }

    pub(in crate::search) fn set_rows<'r>(&mut self, rows: impl Iterator<Item = &'r [u64]>) {
        self.rows = rows.flatten().map(|&word| AtomicU64::new(word)).collect();
    }

    pub(in crate::search) fn row(&self, row: usize) -> &[AtomicU64] {
        &self.rows[row * self.width()..][..self.width()]
    }

    pub(in crate::search) fn has_members(&self, row: usize) -> bool {
        self.row(row).iter().any(|word| word.load(Relaxed) != 0)
    }

    /// Groups sorted questions by stripe, and the stripes into runs of about `len` bytes.
    fn jobs<'q>(&'q self, questions: &'q [Question], len: u64) -> Vec<Job<'q>> {
        let stripe_of = |question: &Question| part_of(question.hash, self.band.stripes());
        let stripe_len = (self.band.range.end - self.band.range.start) >> self.band.stripe_bits;
        let mut jobs = Vec::<Job>::new();
        for group in questions.chunk_by(|a, b| stripe_of(a) == stripe_of(b)) {
            let stripe = stripe_of(&group[0]);
            match jobs.last_mut() {
                _ if !group.iter().any(|question| self.has_members(question.row)) => {}
                Some(job) if (stripe - job.stripes[0].0) * stripe_len < len => {
                    job.stripes.push((stripe, group));
                }
                _ => jobs.push(Job { sieve: self, stripes: vec![(stripe, group)] }),
            }
        }
        jobs
    }
}

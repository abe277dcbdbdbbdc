//! Answers the questions of a few stripes, and reads only the pages that hold their blocks.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::Band;
use super::pages::{CONTENT_LEN, PackFile, room_for};
use super::sift::{Question, Sieve, ones};
use crate::Layout;
use crate::error::{Error, Result};
use crate::format::part_of;
use crate::ribbon::RibbonBlock;

/// Only a forged manifest has stripes that need more pages than this at once.
const MAX_JOB_PAGES: u64 = 1 << 18;

const WINDOW_PAGES: usize = 16;

const LINE_LEN: usize = Layout::Line.block_len();

/// Where one member's pieces of a stripe and of the next stripe are.
#[derive(Clone, Copy)]
struct Pieces {
    /// Where in the member's words the second piece starts.
    cut: u64,
    /// For each piece, what to add to an offset in the member's words to get one in the pack.
    shifts: [u64; 2],
}

impl Pieces {
    fn of(band: &Band, stripe: u64) -> Vec<Self> {
        // Until the stripes' starts are known, the shifts count from those starts.
        let (mut starts, mut lens) = ([band.range.start; 2], [0u64; 2]);
        let pieces = band.members.iter().map(|member| {
            let (start, cut) = (band.cut(member, stripe), band.cut(member, stripe + 1));
            let shifts = [lens[0].wrapping_sub(start), lens[1].wrapping_sub(cut)];
            starts = [starts[0] + start, starts[1] + cut];
            lens = [lens[0] + cut - start, lens[1] + band.cut(member, stripe + 2) - cut];
            Self { cut, shifts }
        });
        let mut pieces: Vec<_> = pieces.collect();
        for Self { shifts, .. } in &mut pieces {
            *shifts = [shifts[0].wrapping_add(starts[0]), shifts[1].wrapping_add(starts[1])];
        }
        pieces
    }

    /// Where the pack has this offset of the member's words.
    #[inline]
    fn locate(&self, offset: u64) -> u64 {
        offset + self.shifts[usize::from(offset >= self.cut)]
    }
}

/// The numbers of the pages that hold these bytes of a pack's contents.
fn pages_of(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / CONTENT_LEN as u64..bytes.end.div_ceil(CONTENT_LEN as u64)
}

/// Adds a range that starts no earlier than the last, and joins the two if under `gap` apart.
#[inline]
fn join(ranges: &mut Vec<Range<u64>>, range: Range<u64>, gap: u64) {
    match ranges.last_mut() {
        Some(last) if range.start < last.end + gap => last.end = last.end.max(range.end),
        _ => ranges.push(range),
    }
}

/// A few neighbouring pages of a pack, which move on as they are needed.
struct Window<'a> {
    file: PackFile,
    /// The pages that will be needed.
    runs: &'a [Range<u64>],
    held: Range<u64>,
    contents: Vec<u8>,
    sound: [bool; WINDOW_PAGES],
}

impl<'a> Window<'a> {
    fn over(file: PackFile, runs: &'a [Range<u64>]) -> Self {
        Self { file, runs, held: 0..0, contents: room_for(WINDOW_PAGES), sound: [false; _] }
    }

    /// Returns a block of the pack's contents, or `None` if it is damaged.
    fn get(&mut self, bytes: Range<u64>) -> Result<Option<&[u8]>> {
        let pages = pages_of(&bytes);
        if pages.start < self.held.start || pages.end > self.held.end {
            let run = self.runs.get(self.runs.partition_point(|run| run.end < pages.end));
            let end = run.map_or(pages.end, |run| run.end).min(pages.start + WINDOW_PAGES as u64);
            let sound = &mut self.sound[..(end - pages.start) as usize];
            self.file.read(pages.start, &mut self.contents, sound)?;
            self.held = pages.start..end;
        }
        let start = (bytes.start - self.held.start * CONTENT_LEN as u64) as usize;
        let sound = &self.sound[start / CONTENT_LEN..(pages.end - self.held.start) as usize];
        let block = &self.contents[start..][..(bytes.end - bytes.start) as usize];
        Ok(Some(block).filter(|_| !sound.contains(&false)))
    }
}

/// The questions of some stripes that lie close together.
pub(super) struct Job<'a> {
    pub(super) sieve: &'a Sieve<'a>,
    pub(super) stripes: Vec<(u64, &'a [Question])>,
}

/// One stripe of a job.
struct Stripe<'a> {
    questions: &'a [Question],
    pieces: Vec<Pieces>,
    /// A bit for each member that any of the questions is put to.
    asked: Vec<u64>,
}

impl Stripe<'_> {
    fn members(&self) -> impl Iterator<Item = usize> {
        self.asked
            .iter()
            .enumerate()
            .flat_map(|(word, &bits)| ones(bits).map(move |bit| word * 64 + bit))
    }
}

impl<'a> Job<'a> {
    pub(super) fn run(self) -> Result<()> {
        let Sieve { store, pack, band, file_len, damaged, .. } = self.sieve;
        let stripes =
            Vec::from_iter(self.stripes.iter().map(|&(number, is)| self.stripe(number, is)));
        let runs = self.needed_pages(&stripes);
        let outcome =
            PackFile::open(store, pack, *file_len, &runs).and_then(|file| match band.layout {
                Layout::Line => self.answer_by_lines(&stripes, &file, &runs),
                _ => {
                    let mut window = Window::over(file, &runs);
                    stripes.iter().try_for_each(|stripe| self.answer_by_pages(stripe, &mut window))
                }
            });
        outcome.map_err(|error| {
            for (word, asked) in stripes.iter().flat_map(|stripe| damaged.iter().zip(&stripe.asked))
            {
                word.fetch_or(*asked, Relaxed);
            }
            error.in_file(store.dir.join(pack.name()))
        })
    }

    fn stripe(&self, number: u64, questions: &'a [Question]) -> Stripe<'a> {
        let mut asked = vec![0; self.sieve.width()];
        for row in questions.iter().map(|question| self.sieve.row(question.row)) {
            asked.iter_mut().zip(row).for_each(|(all, word)| *all |= word.load(Relaxed));
        }
        Stripe { questions, pieces: Pieces::of(&self.sieve.band, number), asked }
    }

    /// The runs of pages that hold the blocks in question, in order.
    fn needed_pages(&self, stripes: &[Stripe]) -> Vec<Range<u64>> {
        let (band, mut pages) = (&self.sieve.band, Vec::new());
        for stripe @ Stripe { questions, pieces, .. } in stripes {
            let (lowest, highest) = (questions[0].hash, questions[questions.len() - 1].hash);
            let (mut first, mut second) = (Vec::new(), Vec::new());
            for at in stripe.members() {
                let (member, Pieces { cut, shifts }) = (&band.members[at], pieces[at]);
                let (start, end) =
                    (band.block(member, lowest).start, band.block(member, highest).end);
                if start < cut {
                    join(
                        &mut first,
                        start + shifts[0]..end.min(cut) + shifts[0],
                        CONTENT_LEN as u64,
                    );
                }
                if end > cut {
                    join(
                        &mut second,
                        start.max(cut) + shifts[1]..end + shifts[1],
                        CONTENT_LEN as u64,
                    );
                }
            }
            pages.extend(first.iter().chain(&second).map(pages_of));
        }
        pages.sort_unstable_by_key(|run| run.start);
        let mut runs = Vec::new();
        pages.into_iter().for_each(|run| join(&mut runs, run, 1));
        runs
    }

    /// Answers in `line`, where a page holds the blocks of many members. All are read first.
    fn answer_by_lines(
        &self,
        stripes: &[Stripe],
        file: &PackFile,
        runs: &[Range<u64>],
    ) -> Result<()> {
        let Some((first, last)) = runs.first().zip(runs.last()) else { return Ok(()) };
        let (first, count) = (first.start, last.end - first.start);
        if count > MAX_JOB_PAGES {
            return Err(Error::corrupt("its stripes are too long"));
        }
        // A page that is damaged or not read is all ones, and so answers MAYBE.
        let (mut contents, mut sound) = (room_for(count as usize), vec![true; count as usize]);
        for run in runs {
            let (start, end) = ((run.start - first) as usize, (run.end - first) as usize);
            file.read(run.start, &mut contents[start * CONTENT_LEN..], &mut sound[start..end])?;
        }
        let (sieve, origin, has_damage) =
            (self.sieve, first * CONTENT_LEN as u64, sound.contains(&false));
        // A key's first bits do not depend on the hash count, so the least count is safe.
        let hash_count = sieve.band.members.iter().map(|member| member.detail).min().unwrap_or(1);
        for Stripe { questions, pieces, .. } in stripes {
            for &Question { hash, row } in *questions {
                let mut mask = [0u64; LINE_LEN / 8];
                Layout::Line.each_position(hash, hash_count.into(), |bit| {
                    mask[bit / 64] |= 1 << (bit % 64)
                });
                let groups = sieve.band.members.chunks(64).zip(pieces.chunks(64));
                for (word, (asked, (members, pieces))) in
                    sieve.row(row).iter().zip(groups).enumerate()
                {
                    let (mut absent, bits) = (0, asked.load(Relaxed));
                    let start_of = |at: usize| {
                        let offset = part_of(hash, members[at].positions) * LINE_LEN as u64;
                        (pieces[at].locate(offset) - origin) as usize
                    };
                    for at in ones(bits) {
                        let block =
                            contents[start_of(at)..][..LINE_LEN].as_chunks().0.iter().zip(mask);
                        let unset = block
                            .fold(0, |all, (&word, mask)| all | mask & !u64::from_le_bytes(word));
                        absent |= u64::from(unset != 0) << at;
                    }
                    for at in ones(if has_damage { bits } else { 0 }) {
                        if [0, LINE_LEN - 1]
                            .iter()
                            .any(|end| !sound[(start_of(at) + end) / CONTENT_LEN])
                        {
                            sieve.damaged[word].fetch_or(1 << at, Relaxed);
                        }
                    }
                    if absent != 0 {
                        asked.fetch_and(!absent, Relaxed);
                    }
                }
            }
        }
        Ok(())
    }

    /// Answers in `page` and `ribbon`. Their blocks are large, so only a few are held at a time.
    fn answer_by_pages(&self, stripe: &Stripe, window: &mut Window) -> Result<()> {
        let (sieve, band) = (self.sieve, &self.sieve.band);
        // Taking the first pieces before the second ones reads the file from front to back.
        for (is_second, at) in
            [false, true].into_iter().flat_map(|is| stripe.members().map(move |at| (is, at)))
        {
            let (member, pieces) = (&band.members[at], &stripe.pieces[at]);
            let (word, bit) = (at / 64, 1 << (at % 64));
            let block_of = |question: &Question| band.block(member, question.hash);
            let halves = stripe
                .questions
                .split_at(stripe.questions.partition_point(|is| block_of(is).start < pieces.cut));
            let half = if is_second { halves.1 } else { halves.0 };
            for questions in half.chunk_by(|a, b| block_of(a).start == block_of(b).start) {
                let is_asked =
                    |question: &&Question| sieve.row(question.row)[word].load(Relaxed) & bit != 0;
                if !questions.iter().any(|question| is_asked(&question)) {
                    continue;
                }
                let block = block_of(&questions[0]);
                let start = pieces.locate(block.start);
                let block = window.get(start..start + block.end - block.start)?;
                let ribbon = block.filter(|_| band.layout == Layout::Ribbon).map(RibbonBlock::new);
                let (Some(block), None | Some(Some(_))) = (block, &ribbon) else {
                    sieve.damaged[word].fetch_or(bit, Relaxed);
                    continue;
                };
                for &Question { hash, row } in questions.iter().filter(is_asked) {
                    let mut bits =
                        (0..member.detail.into()).map(|at| Layout::Page.position(hash, at));
                    let may_hold = match &ribbon {
                        Some(Some(ribbon)) => ribbon.contains(hash),
                        _ => bits.all(|bit| block[bit / 8] >> (bit % 8) & 1 == 1),
                    };
                    if !may_hold {
                        sieve.row(row)[word].fetch_and(!bit, Relaxed);
                    }
                }
            }
        }
        Ok(())
    }
}

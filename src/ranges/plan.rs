//! Chooses a block's form and how many bits it stores, and writes the block.

use std::f64::consts::LN_2;

use super::bits::{FIELD_BITS, Isa};
use super::block::{BlockHeader, Form};
use super::code::{Alphabet, Alphabets, Code, LANES, MAX_POSITIONS, shared_bits};
use super::rate::Passes;
use super::table::Table;
use super::trie::{CODE_BITS, CODE_WORDS, TrieWriter};
use crate::machine::math::{ln, pow};

/// A table is taken at once if each key costs at most this many bits more than the
/// `log2(1 / rate)` of a perfect filter. A trie seldom costs less, and it is slower.
const TABLE_OVERHEAD: f64 = 5.5;

/// After a block in which no table meets the rate, this many blocks save the time of trying one.
const TABLE_PAUSE: usize = 3;

/// A trie gives up on a rate once its leaves have this many bits more than random keys would need.
const MOST_EXTRA_LEAF_BITS: f64 = 33.0;

/// The limits on the bits that a run may cost each of its keys. The lower ones are tried if the
/// first leaves a budget with fewer than [`FEW_LEAF_BITS`] for each leaf.
const RUN_BITS: [usize; 3] = [64, 8, 2];
const FEW_LEAF_BITS: usize = 6;

/// The parting of two equal codes of a trie.
const SAME_CODE: u16 = CODE_BITS as u16 + 1;

/// What one block may spend.
#[derive(Clone, Copy)]
pub(super) enum Allowance {
    /// This many of its keys may pass when they are left out.
    Passes(f64),
    Bytes(usize),
}

/// Makes blocks, and keeps its buffers from one to the next.
#[derive(Default)]
pub(super) struct Planner {
    alphabets: Vec<Alphabet>,
    planes: Vec<u8>,
    short_codes: Vec<Code<1>>,
    codes: Vec<Code<CODE_WORDS>>,
    /// The number of bits that tell each code from the one before it, with a zero at both ends.
    partings: Vec<u16>,
    trie: TrieWriter,
    /// How many more blocks are made without trying a table.
    blocks_without_table: usize,
    /// What each key cost the last trie besides its leaf's bits, under each of [`RUN_BITS`]. The
    /// next trie will be similar.
    fork_bits: [usize; RUN_BITS.len()],
}

/// One way to store a block.
#[derive(Clone, Copy)]
struct Choice {
    form: Form,
    positions: usize,
    passes: f64,
}

impl Planner {
    /// Appends the block of sorted keys, given without the `shared` bytes that they all start with.
    /// Returns how many of them pass, or `None` if no block fits the allowance.
    #[inline(always)]
    pub(super) fn write(
        &mut self,
        isa: Isa,
        (keys, shared): (&[&[u8]], usize),
        allowance: Allowance,
        out: &mut Vec<u8>,
    ) -> Option<f64> {
        let lens = keys.iter().map(|key| key.len());
        let (shortest, longest) = (lens.clone().min()?, lens.max()?);
        self.alphabets.clear();
        self.learn_alphabets(keys, longest.min(LANES));
        let mut table = None;
        if let Some(left) = self.blocks_without_table.checked_sub(1) {
            self.blocks_without_table = left;
        } else {
            table = self.plan_table(isa, keys, longest <= LANES, allowance);
            if table.is_none() && matches!(allowance, Allowance::Passes(_)) {
                self.blocks_without_table = TABLE_PAUSE;
            }
        }
        let mut trie = None;
        if table.is_none_or(|(choice, table)| !is_good(choice, table, keys.len(), allowance)) {
            let reach = |alphabets: &[Alphabet]| alphabets.iter().map(|a| a.fewest_bits()).sum();
            let most = longest.min(MAX_POSITIONS);
            while self.alphabets.len() < most && CODE_BITS > reach(&self.alphabets) {
                self.learn_alphabets(keys, LANES.min(most - self.alphabets.len()));
            }
            trie = self.plan_trie(isa, keys, longest, allowance).filter(|trie| {
                matches!(allowance, Allowance::Passes(_))
                    || table.is_none_or(|(table, _)| trie.passes < table.passes)
            });
        }
        let Choice { form, positions, passes } = trie.or(table.map(|(choice, _)| choice))?;
        out.extend(BlockHeader { form, shared, positions, shortest }.encode());
        Alphabet::write_planes(&self.alphabets[..positions], out);
        match (trie, table) {
            (None, Some((_, table))) => table.write(&self.short_codes, out),
            _ => self.trie.write(out),
        }
        Some(passes.min(keys.len() as f64))
    }

    /// Learns the alphabets of the next `count` positions, at most [`LANES`].
    #[inline(always)]
    fn learn_alphabets(&mut self, keys: &[&[u8]], count: usize) {
        let mut seen = [[false; 256]; LANES];
        for key in keys {
            let bytes = key.get(self.alphabets.len()..).unwrap_or_default();
            for (seen, &byte) in seen.iter_mut().zip(bytes) {
                seen[usize::from(byte)] = true;
            }
        }
        self.alphabets.extend(seen[..count].iter().map(Alphabet::covering));
        self.planes.clear();
        Alphabet::write_planes(&self.alphabets, &mut self.planes);
        self.planes.extend([0; LANES]);
    }

    /// The number of positions that codes need to reach `depth` bits. If the codes are stored
    /// whole, then constant positions at their end are kept too, because they can refuse a bound.
    fn positions_for(&self, depth: usize, is_whole: bool) -> usize {
        let mut reach = 0;
        let needed = self.alphabets.iter().take_while(|alphabet| {
            let is_needed = reach < depth;
            reach += alphabet.fewest_bits();
            is_needed
        });
        if is_whole { self.alphabets.len() } else { needed.count() }
    }

    #[inline(always)]
    fn plan_table(
        &mut self,
        isa: Isa,
        keys: &[&[u8]],
        has_all_positions: bool,
        allowance: Allowance,
    ) -> Option<(Choice, Table)> {
        let alphabets = Alphabets::new(&self.planes, self.alphabets.len());
        let mut longest = 0;
        self.short_codes.resize(keys.len(), [0]);
        for (key, code) in keys.iter().zip(&mut self.short_codes) {
            longest = longest.max(alphabets.encode(isa, key, code).len);
        }
        let codes = &self.short_codes;
        find_partings(codes, &mut self.partings);
        let mut parted_at = [0; 66];
        self.partings[1..].iter().for_each(|&parting| parted_at[usize::from(parting)] += 1);
        let distinct = |depth: usize| parted_at[..=depth].iter().sum::<usize>();
        let whole = has_all_positions.then_some(longest);
        let passes = Passes::measure(
            self.partings.windows(2).map(|pair| pair[0].max(pair[1]).into()),
            |depth| {
                let alphabets = self.alphabets[..self.positions_for(depth, false)].iter();
                let skew: f64 = alphabets.map(|alphabet| alphabet.skew()).product();
                skew * (keys.len() * distinct(depth)) as f64 / Table::span(codes, depth) as f64
            },
            whole,
        );
        let choice = |depth| {
            let table = Table::new(codes, depth, distinct(depth));
            let positions = self.positions_for(depth, whole == Some(depth));
            let form = Form::Table { depth, low_bits: table.low_bits };
            (Choice { form, positions, passes: passes.at(depth) }, table)
        };
        match allowance {
            Allowance::Passes(allowed) => passes.bits_for(allowed).map(choice),
            Allowance::Bytes(room) => (0..=longest.min(FIELD_BITS))
                .map(choice)
                .take_while(|(choice, table)| {
                    len_before_body(choice.positions) + table.len() <= room
                })
                .last(),
        }
    }

    #[inline(always)]
    fn plan_trie(
        &mut self,
        isa: Isa,
        keys: &[&[u8]],
        longest: usize,
        allowance: Allowance,
    ) -> Option<Choice> {
        let alphabets = Alphabets::new(&self.planes, self.alphabets.len());
        let mut lens = vec![0; keys.len()];
        self.codes.resize(keys.len(), [0; CODE_WORDS]);
        for ((key, code), len) in keys.iter().zip(&mut self.codes).zip(&mut lens) {
            *len = alphabets.encode(isa, key, code).len;
        }
        find_partings(&self.codes, &mut self.partings);
        if self.partings.contains(&SAME_CODE) {
            let is_new = || self.partings.iter().map(|&parting| parting != SAME_CODE);
            let (mut is_new_code, mut is_new_len) = (is_new(), is_new());
            self.codes.retain(|_| is_new_code.next() == Some(true));
            lens.retain(|_| is_new_len.next() == Some(true));
            self.partings.retain(|&parting| parting != SAME_CODE);
        }
        let (count, partings) = (self.codes.len(), &self.partings);
        let depths = partings.windows(2).map(|pair| usize::from(pair[0].max(pair[1])));
        let deepest = depths.clone().max()?;
        let whole = depths.zip(lens).map(|(depth, len)| len.saturating_sub(depth)).max()?;
        // Without a key, its neighbour's leaf starts at the deeper of the two partings around it.
        let parting = |index: usize| partings.get(index).map_or(0, |&parting| usize::from(parting));
        let needs = (0..count).map(|index| {
            let (before, after) = (parting(index), parting(index + 1));
            let left = before.saturating_sub(after.max(parting(index.wrapping_sub(1))));
            left.max(after.saturating_sub(before.max(parting(index + 2))))
        });
        let passes = Passes::measure(
            needs,
            |bits| count as f64 * pow(0.5, bits as u64),
            (longest == self.alphabets.len()).then_some(whole),
        );
        let most_bits = whole.min(FIELD_BITS);
        let choice = |planner: &Self, leaf_bits, positions, merged: usize| {
            let apart = (count - merged) as f64;
            let passes = keys.len() as f64 - apart + passes.at(leaf_bits) * apart / count as f64;
            Choice {
                form: Form::Trie { leaf_bits, padding: planner.trie.padding() },
                positions,
                passes,
            }
        };

        let room = match allowance {
            Allowance::Bytes(room) => room,
            Allowance::Passes(allowed) => {
                let most = log2(keys.len() as f64 / allowed) + MOST_EXTRA_LEAF_BITS;
                let most = most_bits.min(most.ceil() as usize);
                // If the rate is out of reach, the bits that would gain almost nothing are saved.
                let goal = allowed + if passes.at(most) > allowed { passes.at(most) } else { 0.0 };
                let leaf_bits = passes.bits_for(goal)?.min(most);
                let merged = self.trie.make(&self.codes, &self.partings, leaf_bits, RUN_BITS[0]);
                let positions = self.positions_for(deepest + leaf_bits, false);
                return Some(choice(self, leaf_bits, positions, merged));
            }
        };
        let guess = (8 * room / count).min(most_bits);
        let positions = self.positions_for(deepest + guess, false).min(room / 4 / Alphabet::LEN);
        let room = room.checked_sub(len_before_body(positions))?;
        let mut best: Option<(Choice, usize, usize)> = None;
        for (limit, run_bits) in RUN_BITS.into_iter().enumerate() {
            let Some((leaf_bits, merged)) = self.fill(room, most_bits, limit) else { continue };
            let choice = choice(self, leaf_bits, positions, merged);
            if run_bits == RUN_BITS[0] && leaf_bits >= FEW_LEAF_BITS.min(most_bits) {
                return Some(choice);
            }
            if best.is_none_or(|(best, ..)| choice.passes < best.passes) {
                if limit + 1 == RUN_BITS.len() {
                    return Some(choice);
                }
                best = Some((choice, leaf_bits, run_bits));
            }
        }
        let (choice, leaf_bits, run_bits) = best?;
        self.trie.make(&self.codes, &self.partings, leaf_bits, run_bits);
        Some(choice)
    }

    /// Makes a trie that nearly fills `room` bytes, under the limit `RUN_BITS[limit]`. Returns its
    /// leaf bits and its merged codes.
    #[inline(always)]
    fn fill(&mut self, room: usize, mut most: usize, limit: usize) -> Option<(usize, usize)> {
        let (count, run_bits) = (self.codes.len(), RUN_BITS[limit]);
        let bits_per_key = 8 * room / count;
        let mut leaf_bits = bits_per_key.saturating_sub(self.fork_bits[limit]).min(most);
        loop {
            let merged = self.trie.make(&self.codes, &self.partings, leaf_bits, run_bits);
            let used = (8 * self.trie.len()).div_ceil(count);
            self.fork_bits[limit] = used.saturating_sub(leaf_bits);
            if self.trie.len() > room {
                most = leaf_bits.checked_sub(1)?;
                leaf_bits = most.saturating_sub(used - bits_per_key - 1);
            } else if bits_per_key > used && leaf_bits < most {
                leaf_bits = most.min(leaf_bits + bits_per_key - used);
            } else {
                return Some((leaf_bits, merged));
            }
        }
    }
}

/// Whether a table does so well that no trie need be tried.
fn is_good(choice: Choice, table: Table, keys: usize, allowance: Allowance) -> bool {
    /// A budget of more bits per key than this is more than a table can use.
    const MOST_BITS: f64 = 40.0;
    let bytes = if let Allowance::Bytes(room) = allowance { room } else { table.len() };
    let bits = MOST_BITS.min(8.0 * bytes as f64 / keys as f64);
    choice.passes == 0.0 || bits <= log2(keys as f64 / choice.passes) + TABLE_OVERHEAD
}

#[inline(always)]
fn find_partings<const WORDS: usize>(codes: &[Code<WORDS>], partings: &mut Vec<u16>) {
    partings.clear();
    partings.resize(codes.len() + 1, 0);
    for (parting, pair) in partings[1..].iter_mut().zip(codes.windows(2)) {
        *parting = shared_bits(&pair[0], &pair[1]) as u16 + 1;
    }
}

fn len_before_body(positions: usize) -> usize {
    BlockHeader::LEN + positions * Alphabet::LEN
}

fn log2(x: f64) -> f64 {
    ln(x) / LN_2
}

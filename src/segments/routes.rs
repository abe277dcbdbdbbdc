//! Which segments of a set a catalog answers for, and where in its rows their bits are.

use std::collections::HashMap;

use super::catalog::Catalog;
use super::columns::BlockSpan;
use super::cursor::{End, Sifted, WINDOW};
use crate::format::Header;
use crate::format::sections::Member;
use crate::key::hash::KeyHash;
use crate::key::prefix::Prefix;

/// Turning to the catalog takes about as long as asking this many filters.
pub(super) const MIN_FILTERS: usize = 24;

/// Each span that a lookup reads must save asking this many filters.
const FILTERS_PER_SPAN: usize = 12;

/// A member with more columns than this is so much larger than the others that its filter is the
/// quicker to ask.
const MAX_WIDTH: usize = BlockSpan::COLUMNS / FILTERS_PER_SPAN;

/// A catalog, with the table that maps its members to one set's segments.
#[derive(Clone, Copy)]
pub(super) struct Routes<'s> {
    pub(super) catalog: &'s Catalog<'s>,
    pub(super) table: &'s RouteTable,
}

#[derive(Clone, Debug)]
pub(super) struct RouteTable {
    windows: Vec<RouteWindow>,
    /// For each member that stands for a segment, that segment's bit in its window.
    bits: Vec<u8>,
    /// How many segments have a member.
    pub(super) catalogued: usize,
}

/// How the catalog answers for some neighbouring segments. It is empty where that would not pay.
#[derive(Clone, Debug, Default)]
struct RouteWindow {
    answered: u64,
    spans: Vec<BlockSpan>,
    /// The commonest prefix rule, and the segments that have it. The others' filters are asked.
    rule: Option<(Prefix, u64)>,
}

/// A segment that has a copy in the catalog.
struct Copied<'h> {
    bit: usize,
    member: usize,
    header: &'h Header,
}

impl Routes<'_> {
    /// Starts to load the rows for `hash` in the window that is `distance` on from `window`.
    #[inline]
    pub(super) fn prefetch(self, hash: u64, window: usize, onwards: End, distance: usize) {
        let at =
            if onwards == End::Lowest { window + distance } else { window.wrapping_sub(distance) };
        let spans = self.table.windows.get(at).map_or(&[][..], |window| &window.spans);
        let (Some(first), Some(last)) = (spans.first(), spans.last()) else { return };
        // Further on, the nearer end shares its cache line with the window before.
        if distance == 0 || onwards == End::Highest {
            self.catalog.prefetch(hash, first, 0);
        }
        if distance == 0 || onwards == End::Lowest {
            self.catalog.prefetch(hash, last, BlockSpan::COLUMNS / 8 - 1);
        }
    }

    pub(super) fn rule(self, window: usize) -> Option<(Prefix, u64)> {
        self.table.windows[window].rule
    }

    /// Asks the catalog about a window. No segment is answered if `hash` is from a different hasher
    /// or the lookup meets damage.
    #[inline]
    pub(super) fn sift(self, hash: KeyHash, window: usize) -> Sifted {
        let RouteTable { windows, bits, .. } = self.table;
        let (RouteWindow { answered, spans, .. }, mut hits) = (&windows[window], 0);
        let note = |member: usize, is_hit: bool| hits |= u64::from(is_hit) << bits[member];
        if self.catalog.sift(hash, spans, note) {
            Sifted { answered: *answered, hits }
        } else {
            Sifted::default()
        }
    }
}

impl RouteTable {
    pub(super) fn new(catalog: &Catalog<'_>, headers: &[Option<&Header>]) -> Self {
        let mut unclaimed = HashMap::<Member, Vec<usize>>::new();
        for (index, member) in catalog.members.iter().enumerate().rev() {
            unclaimed.entry(*member).or_default().push(index);
        }
        let mut routes =
            Self { windows: Vec::new(), bits: vec![0; catalog.members.len()], catalogued: 0 };
        for headers in headers.chunks(WINDOW) {
            let claim = |(bit, header): (usize, Option<_>)| {
                let header = header.filter(|&header| catalog.can_answer_for(header))?;
                let member = unclaimed.get_mut(&Member::of(header))?.pop()?;
                Some(Copied { bit, member, header })
            };
            let copied: Vec<_> = headers.iter().copied().enumerate().filter_map(claim).collect();
            copied.iter().for_each(|copy| routes.bits[copy.member] = copy.bit as u8);
            routes.catalogued += copied.len();
            routes.windows.push(RouteWindow::new(catalog, copied));
        }
        routes
    }
}

impl RouteWindow {
    fn new(catalog: &Catalog<'_>, mut copied: Vec<Copied<'_>>) -> Self {
        copied.retain(|copy| catalog.columns_of(copy.member).len() <= MAX_WIDTH);
        copied.sort_unstable_by_key(|copy| (copy.header.hash_count(), copy.member));
        let with_rule = |rule| {
            let same = copied.iter().filter(|copy| copy.header.prefix() == Some(rule));
            (rule, same.fold(0u64, |segments, copy| segments | 1 << copy.bit))
        };
        let rules = copied.iter().filter_map(|copy| copy.header.prefix()).map(with_rule);
        let rule = rules.max_by_key(|(_, segments)| segments.count_ones());
        let mut window = Self { rule, ..Self::default() };
        for Copied { bit, member, header } in &copied {
            window.answered |= 1 << bit;
            for column in catalog.columns_of(*member) {
                BlockSpan::cover(&mut window.spans, column, header.hash_count());
            }
        }
        let pays = copied.len() >= MIN_FILTERS.max(window.spans.len() * FILTERS_PER_SPAN);
        if pays { window } else { Self::default() }
    }
}

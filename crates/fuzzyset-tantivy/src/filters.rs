//! The open filters of one searcher's segments.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use fuzzyset::{Error, ErrorKind, Reader, SegmentSet};
use tantivy::index::SegmentId;
use tantivy::schema::Field;
use tantivy::{SegmentOrdinal, SegmentReader, Term};

use crate::file;

/// What one segment's file yielded.
#[derive(Debug)]
struct SegmentFilters {
    readers: BTreeMap<Field, Arc<Reader<'static>>>,
    /// The first damage that was found, while opening or in a later lookup.
    damage: OnceLock<Error>,
}

impl SegmentFilters {
    fn open(segment: &SegmentReader) -> Self {
        let mut readers = BTreeMap::new();
        let result = file::read(segment, |field, reader| _ = readers.insert(field, reader.into()));
        let damage = OnceLock::new();
        if let Err(error) = result {
            damage.get_or_init(|| error.in_file(file::name(segment.segment_id())));
        }
        Self { readers, damage }
    }

    fn damage(&self, segment: SegmentId) -> Option<&Error> {
        self.damage.get().or_else(|| {
            let mut damaged = self.readers.values().filter(|reader| !reader.damage().is_empty());
            let error = damaged.find_map(|reader| reader.verify().err())?;
            Some(self.damage.get_or_init(|| error.in_file(file::name(segment))))
        })
    }

    /// Whether opening again is pointless. An I/O error may be transient, but other damage is not.
    fn is_final(&self) -> bool {
        self.damage.get().is_none_or(|error| error.kind() != ErrorKind::Io)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Filters {
    segments: BTreeMap<SegmentId, (SegmentOrdinal, Arc<SegmentFilters>)>,
    /// Every segment is a member of each field's set, whether or not it has a filter.
    fields: BTreeMap<Field, SegmentSet<'static, SegmentOrdinal>>,
    /// The set for fields that have no filters, in which every segment is a candidate.
    unfiltered: SegmentSet<'static, SegmentOrdinal>,
}

impl Filters {
    /// Opens the filters of `segments`, and reuses those that `earlier` has already opened.
    pub(crate) fn open(segments: &[SegmentReader], earlier: &Self) -> Self {
        let opened =
            segments.iter().map(|segment| match earlier.segments.get(&segment.segment_id()) {
                Some((_, filters)) if filters.is_final() => filters.clone(),
                _ => Arc::new(SegmentFilters::open(segment)),
            });
        let opened: Vec<_> = (0..).zip(opened).collect();

        let mut fields = BTreeMap::new();
        for &field in opened.iter().flat_map(|(_, filters)| filters.readers.keys()) {
            fields.entry(field).or_insert_with(|| {
                let mut set = SegmentSet::new();
                for (ordinal, filters) in &opened {
                    set.insert_shared(*ordinal, filters.readers.get(&field).cloned());
                }
                set
            });
        }
        let mut unfiltered = SegmentSet::new();
        opened.iter().for_each(|&(ordinal, _)| unfiltered.insert(ordinal, None));
        Self {
            unfiltered,
            segments: segments.iter().map(SegmentReader::segment_id).zip(opened).collect(),
            fields,
        }
    }

    pub(crate) fn ordinal(&self, segment: SegmentId) -> Option<SegmentOrdinal> {
        self.segments.get(&segment).map(|(ordinal, _)| *ordinal)
    }

    /// The segments that may hold `term`, in ascending order.
    pub(crate) fn candidates(&self, term: &Term) -> impl Iterator<Item = SegmentOrdinal> {
        let set = self.fields.get(&term.field()).unwrap_or(&self.unfiltered);
        set.lookup(term.serialized_value_bytes()).copied()
    }

    pub(crate) fn damage(&self) -> Vec<(SegmentId, &Error)> {
        let segments = self.segments.iter();
        segments.filter_map(|(&id, (_, filters))| Some((id, filters.damage(id)?))).collect()
    }
}

//! A term query that skips the segments that filters rule out.

use std::fmt;
use std::sync::Arc;

use tantivy::query::{EmptyScorer, EnableScoring, Explanation, Query, Scorer, TermQuery, Weight};
use tantivy::{DocId, Result, Score, SegmentOrdinal, SegmentReader, Term};

use crate::filters::Filters;

/// A [`TermQuery`] that skips segments, made by
/// [`FilteredSearcher::term_query`](crate::FilteredSearcher::term_query).
///
/// It gives the same documents and scores as the plain query, alone or inside other queries. It
/// works with any searcher of the index: a segment whose filter it lacks is searched.
#[derive(Clone)]
pub struct FilteredTermQuery {
    pub(crate) plain: TermQuery,
    pub(crate) filters: Arc<Filters>,
}

impl fmt::Debug for FilteredTermQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FilteredTermQuery({:?})", self.plain.term())
    }
}

impl Query for FilteredTermQuery {
    fn weight(&self, scoring: EnableScoring<'_>) -> Result<Box<dyn Weight>> {
        Ok(Box::new(FilteredWeight {
            plain: self.plain.weight(scoring)?,
            candidates: self.filters.candidates(self.plain.term()).collect(),
            filters: self.filters.clone(),
        }))
    }

    fn query_terms<'a>(&'a self, visitor: &mut dyn FnMut(&'a Term, bool)) {
        self.plain.query_terms(visitor);
    }
}

struct FilteredWeight {
    plain: Box<dyn Weight>,
    candidates: Vec<SegmentOrdinal>,
    filters: Arc<Filters>,
}

impl FilteredWeight {
    fn skips(&self, segment: &SegmentReader) -> bool {
        let ordinal = self.filters.ordinal(segment.segment_id());
        ordinal.is_some_and(|ordinal| self.candidates.binary_search(&ordinal).is_err())
    }
}

/// Forwards every method that a term's weight specialises, block-max pruning among them.
impl Weight for FilteredWeight {
    fn scorer(&self, segment: &SegmentReader, boost: Score) -> Result<Box<dyn Scorer>> {
        if self.skips(segment) {
            Ok(Box::new(EmptyScorer))
        } else {
            self.plain.scorer(segment, boost)
        }
    }

    fn explain(&self, segment: &SegmentReader, doc: DocId) -> Result<Explanation> {
        self.plain.explain(segment, doc)
    }

    fn count(&self, segment: &SegmentReader) -> Result<u32> {
        if self.skips(segment) { Ok(0) } else { self.plain.count(segment) }
    }

    fn for_each(&self, segment: &SegmentReader, each: &mut dyn FnMut(DocId, Score)) -> Result<()> {
        if self.skips(segment) { Ok(()) } else { self.plain.for_each(segment, each) }
    }

    fn for_each_no_score(
        &self,
        segment: &SegmentReader,
        each: &mut dyn FnMut(&[DocId]),
    ) -> Result<()> {
        if self.skips(segment) { Ok(()) } else { self.plain.for_each_no_score(segment, each) }
    }

    fn for_each_pruning(
        &self,
        threshold: Score,
        segment: &SegmentReader,
        each: &mut dyn FnMut(DocId, Score) -> Score,
    ) -> Result<()> {
        if self.skips(segment) {
            Ok(())
        } else {
            self.plain.for_each_pruning(threshold, segment, each)
        }
    }
}

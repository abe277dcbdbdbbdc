//! Lookups that consult the filters first.

use std::sync::Arc;

use tantivy::collector::Collector;
use tantivy::index::SegmentId;
use tantivy::query::{Bm25StatisticsProvider, Query, TermQuery};
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{DocAddress, DocSet, Result, Searcher, SegmentOrdinal, TERMINATED, Term};

use crate::filters::Filters;
use crate::{FilteredTermQuery, require_indexed};

/// A [`Searcher`] with its segments' filters. Keep one for as long as the searcher; clones are
/// cheap.
///
/// A segment is searched if its filter is missing, damaged or made for another segment, so results
/// always equal plain tantivy's. As in tantivy, a [`Term`] is not tokenised, so use lower-case text
/// for a field that is indexed in lower case.
#[derive(Clone, Debug)]
pub struct FilteredSearcher {
    searcher: Searcher,
    filters: Arc<Filters>,
}

impl FilteredSearcher {
    /// Opens the filters of the searcher's segments. In a mapped or in-memory directory the filters
    /// are used in place, and this call reads only their headers.
    pub fn new(searcher: Searcher) -> Self {
        let filters = Arc::new(Filters::open(searcher.segment_readers(), &Filters::default()));
        Self { searcher, filters }
    }

    /// Like [`new`](Self::new) for a later searcher, sharing the filters that are already open.
    #[must_use]
    pub fn reopen(&self, searcher: Searcher) -> Self {
        let filters = Arc::new(Filters::open(searcher.segment_readers(), &self.filters));
        Self { searcher, filters }
    }

    /// The plain searcher, which fetches documents.
    pub fn searcher(&self) -> &Searcher {
        &self.searcher
    }

    /// The ordinals of the segments that may hold `term`, in ascending order.
    pub fn candidates(&self, term: &Term) -> Vec<SegmentOrdinal> {
        self.filters.candidates(term).collect()
    }

    /// Finds the live document that has `term`. If several do, returns the lowest address.
    ///
    /// # Errors
    ///
    /// If the field is not indexed, or tantivy cannot read a segment that has to be searched.
    pub fn lookup(&self, term: &Term) -> Result<Option<DocAddress>> {
        let field = require_indexed(self.searcher.schema(), term.field())?;
        for ordinal in self.filters.candidates(term) {
            let segment = self.searcher.segment_reader(ordinal);
            let index = segment.inverted_index(field)?;
            let Some(mut postings) = index.read_postings(term, IndexRecordOption::Basic)? else {
                continue;
            };
            while postings.doc() != TERMINATED {
                if !segment.is_deleted(postings.doc()) {
                    return Ok(Some(DocAddress::new(ordinal, postings.doc())));
                }
                postings.advance();
            }
        }
        Ok(None)
    }

    /// A [`TermQuery`] that skips the segments that cannot hold `term`.
    pub fn term_query(&self, term: Term, option: IndexRecordOption) -> FilteredTermQuery {
        FilteredTermQuery { plain: TermQuery::new(term, option), filters: self.filters.clone() }
    }

    /// Like [`Searcher::search`], but also skips segments when it counts a term's frequency for
    /// scoring. The plain method looks the term up in every segment.
    ///
    /// # Errors
    ///
    /// Those of [`Searcher::search`].
    pub fn search<C: Collector>(&self, query: &dyn Query, collector: &C) -> Result<C::Fruit> {
        self.searcher.search_with_statistics_provider(query, collector, self)
    }

    /// The segments whose filters did not open or have since shown damage, each with the cause.
    /// Merging a segment gives it new filters.
    pub fn damage(&self) -> Vec<(SegmentId, &fuzzyset::Error)> {
        self.filters.damage()
    }
}

impl Bm25StatisticsProvider for FilteredSearcher {
    fn total_num_tokens(&self, field: Field) -> Result<u64> {
        self.searcher.total_num_tokens(field)
    }

    fn total_num_docs(&self) -> Result<u64> {
        self.searcher.total_num_docs()
    }

    fn doc_freq(&self, term: &Term) -> Result<u64> {
        let in_segment = |ordinal| {
            let index = self.searcher.segment_reader(ordinal).inverted_index(term.field())?;
            Ok(u64::from(index.doc_freq(term)?))
        };
        self.filters.candidates(term).map(in_segment).sum()
    }
}

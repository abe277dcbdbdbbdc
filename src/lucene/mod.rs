//! Lucene's `FuzzySet`, byte for byte.

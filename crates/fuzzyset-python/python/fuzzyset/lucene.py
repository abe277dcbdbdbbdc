"""Lucene's `FuzzySet`, byte for byte, and the filters of a Lucene index."""

from fuzzyset._native import FuzzySet, Index

__all__ = ["FuzzySet", "Index"]

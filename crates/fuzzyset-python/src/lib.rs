//! The native half of the Python package. `python/fuzzyset/_native.pyi` has its types.

mod builder;
mod calls;
mod combine;
mod dedup;
mod errors;
mod filter;
mod keys;
mod lucene;
mod mask;
mod options;
mod output;
mod search;
mod segments;
mod shortcut;
mod spark;

use pyo3::prelude::*;

/// The native half of fuzzyset. Import its names from `fuzzyset`.
#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        builder::Builder,
        combine::{count, merge},
        dedup::Dedup,
        errors::{
            CorruptError, DamageWarning, FuzzysetError, FuzzysetWarning, IncompatibleError,
            IncompleteError, InputWarning, LockedError, NotAFilterError, UnsupportedError,
        },
        filter::{Filter, from_bytes, open, reopen},
        lucene::{LuceneIndex, LuceneSet},
        mask::{Mask, mask_of},
        options::Options,
        output::require_replaceable,
        search::{Directory, Search},
        segments::SegmentSet,
        spark::{Hashes, Joiner, make_run},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // The wheel is also for Pythons that do not exist yet, and only speed depends on this.
        drop(crate::shortcut::install(module.py()));
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        crate::calls::watch_for_forks(module.py())
    }
}

//! The native half of the Python package. `python/fuzzyset/_native.pyi` has its types.

mod builder;
mod calls;
mod combine;
mod dedup;
mod errors;
mod fast_path;
mod filter;
mod keys;
mod lucene;
mod mask;
mod options;
mod output;
mod ranges;
mod search;
mod segments;
mod spark;
mod stored;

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
        output::require_replaceable,
        search::{Directory, Search},
        segments::SegmentSet,
        spark::{Hashes, Joiner, make_run},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // A future Python may refuse the fast path. That costs only speed, so the error is ignored.
        drop(crate::fast_path::install(module.py()));
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        // The package lists the public names, so the stubs need not repeat PyO3's list.
        module.delattr("__all__")?;
        crate::calls::watch_for_forks(module.py())
    }
}

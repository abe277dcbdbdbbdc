//! Why a filter did not open, or could not answer.

use std::ops::Range;
use std::time::Duration;

use object_store::path::Path;

/// A failure to read a remote filter. The message is complete, and starts with the object's path.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store refused or failed a request.
    #[error("{path}: {source}")]
    #[non_exhaustive]
    Store {
        /// The object.
        path: Path,
        /// The store's error.
        source: object_store::Error,
    },
    /// The store did not answer within the [time-out](crate::FilterStore::timeout).
    #[error("{path}: no answer within {timeout:?}")]
    #[non_exhaustive]
    TimedOut {
        /// The object.
        path: Path,
        /// How long was allowed.
        timeout: Duration,
    },
    /// The store sent a range of bytes other than the one that was requested.
    #[error("{path}: asked for bytes {asked:?} and was sent {sent:?}")]
    #[non_exhaustive]
    WrongRange {
        /// The object.
        path: Path,
        /// The range in the request.
        asked: Range<u64>,
        /// The range in the response.
        sent: Range<u64>,
    },
    /// The object is no longer the one that was opened.
    #[error("{path}: the object was replaced; open it again")]
    #[non_exhaustive]
    Replaced {
        /// The object.
        path: Path,
    },
    /// The bytes are damaged, too new, not a filter, or not the filter that was demanded.
    #[error(transparent)]
    Filter(fuzzyset::Error),
}

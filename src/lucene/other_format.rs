//! The filters of engines built on Lucene, which are recognised and not read.

use std::fmt;

/// A filter format that is not Lucene's. A field that has only such a filter answers MAYBE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum OtherFormat {
    /// OpenSearch's `.fzd` files.
    OpenSearch,
    /// Elasticsearch's `.bfm` and `.bfi` files.
    Elasticsearch,
}

impl OtherFormat {
    /// The format that a file's name tells of, if any.
    pub fn of_file_name(name: impl AsRef<[u8]>) -> Option<Self> {
        match name.as_ref().last_chunk()? {
            b".fzd" => Some(Self::OpenSearch),
            b".bfm" | b".bfi" => Some(Self::Elasticsearch),
            _ => None,
        }
    }
}

impl fmt::Display for OtherFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OpenSearch => "OpenSearch's .fzd",
            Self::Elasticsearch => "Elasticsearch's .bfm",
        })
    }
}

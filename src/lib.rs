//! Bloom-filter files that let a storage engine skip segments.

mod answer;
mod error;
#[cfg(feature = "fs")]
pub mod fs;
pub mod lucene;

pub use answer::Answer;
pub use error::{Error, ErrorKind, Result};

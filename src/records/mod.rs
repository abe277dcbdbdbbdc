//! Turns users' files into records, and records into keys.
//!
//! [`Rules`] say what a key is, and [`Inputs`] reads files or streams under them, a [`Chunk`] of
//! whole records at a time. [`search`](crate::search) reads with the same code, so a filter and a
//! scan cannot disagree about a file's keys.
//!
//! ```
//! use fuzzyset::records::{Chunk, Inputs, Rules};
//!
//! let mut inputs = Inputs::new(&Rules::field("id"))?;
//! inputs.add_stream("people.csv", &b"Export of May\nName;ID\nAda;7\nBo;8\n"[..])?;
//! let (mut chunk, mut keys) = (Chunk::default(), Vec::new());
//! while inputs.read_chunk(&mut chunk)? {
//!     keys.extend(chunk.keys().map(<[u8]>::to_vec));
//!     assert!(chunk.problems().is_empty());
//! }
//! assert_eq!(keys, [b"7", b"8"]);
//! # Ok::<(), fuzzyset::Error>(())
//! ```
//!
//! Nothing is left out in silence. What cannot be read at all is an error, and what may have been
//! misread is a [`Problem`]. `docs/keys.md` has the rules for each format.

mod census;
mod chunk;
mod columns;
mod doubts;
mod format;
mod inputs;
mod json;
mod json_output;
#[cfg_attr(not(feature = "parquet"), path = "no_parquet.rs")]
mod parquet;
mod parts;
mod problem;
mod reader;
mod rules;
mod sink;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod text_reader;
pub(crate) mod values;

pub use chunk::{Chunk, Record, Value};
pub use columns::{Column, Constant};
pub use format::Format;
pub use inputs::Inputs;
pub use problem::{Problem, ProblemKind};
pub use rules::Rules;
pub use values::spelling;

pub(crate) use census::{FieldCensus, FoundFields, ReadSummary};
pub(crate) use columns::Constants;
pub(crate) use doubts::Doubt;
pub(crate) use format::{Compression, is_marker};
pub(crate) use json::exponents::each_exponent;
pub(crate) use json_output::ObjectWriter;
pub(crate) use parts::{DataFile, Digest, PART_LEN};
pub(crate) use problem::{Problems, printable};
pub(crate) use reader::{Extent, KeySieve, Needed, RecordReader};
pub(crate) use text::lines::{count_lines, line_around};
pub(crate) use text::words::{NOT_ASCII, each_token, stands_alone};

use problem::MAX_RECORD_LEN;
use sink::Sink;

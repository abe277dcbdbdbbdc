//! Turns users' files into keys. Every command takes its keys from here, so indexing and
//! scanning cannot disagree about what a key is.
//!
//! Flatten [`KeyArgs`] into a command's arguments, check them with [`KeyArgs::rules`], and read
//! [`Chunk`]s from [`Inputs`]:
//!
//! ```ignore
//! let rules = args.key.rules()?;
//! let options = Options::new().key_schema(rules.schema());
//! let inputs = Inputs::new(&rules, &args.keys, |message| ui::warning(message))?;
//! let progress = ui::progress("reading", inputs.total_bytes());
//! for chunk in inputs {
//!     let chunk = chunk?;
//!     progress.inc(chunk.input_bytes());
//!     chunk.keys().for_each(|key| builder.add(key));
//!     // Or: for record in chunk.records() { record.text(); record.keys(); }
//! }
//! ```
//!
//! - A chunk is the whole records that one read completed, so on a live pipe it arrives as soon
//!   as the input pauses: flush the output after each. It may hold no record.
//! - Chunks and `Inputs` are `Send`. Plain lines are split only when a chunk is iterated, on the
//!   thread that does so. [`Inputs::read_chunk`] refills a chunk without allocating.
//! - A record has any number of keys: none for an empty cell or a line that does not parse,
//!   several for a JSON array. [`Chunk::header`] is a table's header row.
//! - [`Reader`] reads one input from any `Read`, and [`FieldCensus`] tells whether any of several
//!   had the field.
//!
//! Nothing here prints or imports from the rest of the binary, so a fuzz target can include it.

mod buffer;
mod census;
mod chunk;
mod header;
mod inputs;
mod json;
mod own_output;
mod reader;
mod row;
mod rules;
mod table;
#[cfg(test)]
mod tests;
mod text;

pub use census::{FieldCensus, FieldPresence};
pub use chunk::Chunk;
pub use inputs::Inputs;
pub use own_output::is_own_output;
pub use reader::Reader;
pub use rules::{Format, KeyArgs, Rules};

/// The longest record, in bytes of decompressed UTF-8, less its line ending.
pub const MAX_RECORD_LEN: usize = 32 << 20;

/// What is wrong with a record, and on which line. Only an input's first problem is reported.
#[derive(Default)]
struct FirstProblem(Option<(u64, String)>);

impl FirstProblem {
    fn report(&mut self, line: u64, problem: impl std::fmt::Display) {
        self.0.get_or_insert_with(|| (line, problem.to_string()));
    }
}

const NOT_UTF8: &str = "a key is not UTF-8 and is kept as bytes; \
    name the file's encoding with --encoding, such as --encoding windows-1252";

fn too_long(line: u64) -> anyhow::Error {
    anyhow::anyhow!(
        "line {line}: the record is longer than the limit of {} MiB",
        MAX_RECORD_LEN >> 20
    )
}

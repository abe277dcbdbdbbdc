//! Indexes a directory by one field, and prints the records that have a key.
//!
//! `cargo run --example search -- testdata/sample/orders order_id A-1042`

use std::process::ExitCode;

use fuzzyset::records::Rules;
use fuzzyset::search::{Directory, Query, UpdateOptions};

fn main() -> fuzzyset::Result<ExitCode> {
    let mut arguments = std::env::args().skip(1);
    let mut next = |default: &str| arguments.next().unwrap_or_else(|| default.to_owned());
    let (path, field, key) = (next("testdata/sample/orders"), next("order_id"), next("A-1042"));

    let index_dir = tempfile::tempdir()?;
    let directory = Directory::new(path).rules(Rules::field(field)).index_dir(index_dir.path());
    let update = directory.update(&UpdateOptions::new())?;
    println!("{} files indexed", update.written);

    let mut search = directory.find(Query::new([key]))?;
    for batch in &mut search {
        for found in batch.matches() {
            let record = String::from_utf8_lossy(found.record());
            println!("{}:{}:{record}", found.path().display(), found.line());
        }
    }

    // An empty result means "not there" only if nothing was left out.
    let outcome = search.finish();
    println!("{} files skipped, {} scanned", outcome.skipped, outcome.scanned);
    outcome.diagnostics.problems.iter().for_each(|problem| eprintln!("warning: {problem}"));
    outcome.diagnostics.errors.iter().for_each(|error| eprintln!("error: {error}"));
    Ok(if outcome.diagnostics.is_complete() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

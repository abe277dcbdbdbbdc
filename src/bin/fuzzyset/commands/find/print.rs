//! What `find` prints of its matches.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use fuzzyset::search::{Batch, Match, Search};

use crate::{stdout, ui};

const HEADING: &str = "Output";

// ripgrep's colours.
const PATH: Style = AnsiColor::Magenta.on_default();
const LINE: Style = AnsiColor::Green.on_default();
const KEY: Style = AnsiColor::Red.on_default().bold();

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Print PATH:LINE:RECORD; in Parquet, LINE is the row
    #[arg(short = 'n', long, help_heading = HEADING)]
    line_number: bool,

    /// Print each path that has a match once, and no records
    #[arg(short = 'l', long, group = "instead", help_heading = HEADING)]
    files_with_matches: bool,

    /// Print PATH:COUNT for each file that has a match
    #[arg(short, long, group = "instead", help_heading = HEADING)]
    count: bool,

    /// Print an object a line, with path, line or row, keys and record
    #[arg(long, group = "instead", help_heading = HEADING)]
    pub json: bool,

    /// Print the keys that matched nothing, and no records
    #[arg(long, group = "instead", help_heading = HEADING)]
    unmatched: bool,

    /// Print nothing, and stop at the first match
    #[arg(short, long, help_heading = HEADING)]
    pub quiet: bool,

    /// Follow each path with a NUL byte
    #[arg(short = '0', long, conflicts_with_all = ["json", "unmatched"], help_heading = HEADING)]
    null: bool,

    /// grep's -r, -a and -H ask for what is always done
    #[arg(short = 'r', long, hide = true, short_aliases = ['a', 'H'])]
    #[arg(aliases = ["text", "with-filename"])]
    recursive: bool,
}

impl OutputArgs {
    /// Whether a file's later matches would change nothing.
    pub fn needs_one_match(&self) -> bool {
        self.files_with_matches || self.quiet
    }
}

pub struct Printer<'a> {
    args: &'a OutputArgs,
    hex: bool,
    is_terminal: bool,
    has_colour: bool,
    text: Vec<u8>,
    /// The file whose matches are being counted.
    counted: Option<(PathBuf, usize)>,
    pub found: bool,
}

impl<'a> Printer<'a> {
    pub fn new(args: &'a OutputArgs, hex: bool) -> Self {
        let is_terminal = io::stdout().is_terminal();
        let has_colour = is_terminal
            && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            && std::env::var_os("TERM").is_some_and(|name| name != "dumb");
        Self { args, hex, is_terminal, has_colour, text: Vec::new(), counted: None, found: false }
    }

    pub fn print(&mut self, batch: &Batch) -> Result<()> {
        self.found = true;
        if self.args.count || self.args.files_with_matches {
            let path = batch.matches().next().map_or(Path::new(""), Match::path);
            if self.counted.as_ref().is_none_or(|(other, _)| other != path) {
                self.push_count();
                self.counted = Some((path.to_owned(), 0));
                if self.args.files_with_matches {
                    self.push_path(path, b'\n');
                }
            }
            self.counted.iter_mut().for_each(|(_, count)| *count += batch.matches().len());
        } else if self.args.json {
            for object in batch.matches().filter_map(Match::to_json) {
                self.push(&object);
                self.text.push(b'\n');
            }
        } else if !self.args.unmatched {
            batch.matches().for_each(|found| self.push_record(found));
        }
        self.flush()
    }

    /// Prints what had to wait for the end, and returns whether anything was found.
    pub fn finish(mut self, search: &Search) -> Result<bool> {
        self.push_count();
        if self.args.unmatched {
            for key in search.unmatched_keys() {
                match self.hex {
                    true => self.push(hex::encode(key).as_bytes()),
                    false => self.push(&ui::on_one_line(key)),
                }
                self.text.push(b'\n');
            }
        }
        self.flush().map(|()| self.found)
    }

    fn flush(&mut self) -> Result<()> {
        let outcome = if self.args.quiet { Ok(()) } else { stdout::print(&self.text) };
        self.text.clear();
        outcome
    }

    fn push_record(&mut self, found: Match) {
        self.push_path(found.path(), b':');
        if self.args.line_number {
            self.push_in(LINE, found.line().to_string().as_bytes());
            self.text.push(b':');
        }
        let (record, mut done) = (found.record(), 0);
        for place in if self.has_colour { found.places() } else { Vec::new() } {
            self.push(&record[done..place.start]);
            done = place.end;
            self.push_in(KEY, &record[place]);
        }
        self.push(&record[done..]);
        self.text.push(b'\n');
    }

    fn push_count(&mut self) {
        if let Some((path, count)) = self.counted.take().filter(|_| self.args.count) {
            self.push_path(&path, b':');
            self.text.extend_from_slice(format!("{count}\n").as_bytes());
        }
    }

    fn push_path(&mut self, path: &Path, usual_end: u8) {
        self.push_in(PATH, path.as_os_str().as_encoded_bytes());
        self.text.push(if self.args.null { 0 } else { usual_end });
    }

    fn push_in(&mut self, style: Style, text: &[u8]) {
        if !self.has_colour {
            return self.push(text);
        }
        self.text.extend_from_slice(style.render().to_string().as_bytes());
        self.push(text);
        self.text.extend_from_slice(style.render_reset().to_string().as_bytes());
    }

    fn push(&mut self, text: &[u8]) {
        match self.is_terminal {
            true => self.text.extend_from_slice(ui::harmless(text).as_bytes()),
            false => self.text.extend_from_slice(text),
        }
    }
}

//! What `index` and `find` share: the flags that pick files and their index, and the summary of
//! what stood in the way.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fmt::Write;
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fuzzyset::records::{Chunk, Problem, Rules};
use fuzzyset::search::{Directory, Update, UpdateOptions};

use crate::keys::{self, Reading};
use crate::{stdout, ui};

#[derive(clap::Args)]
pub struct PlaceArgs {
    /// The directory, or one file. It may be an s3://, gs:// or az:// URL
    pub dir: PathBuf,

    /// Keys are words inside lines, or inside the fields, as for grep -wF
    #[arg(short, long, visible_alias = "word-regexp", conflicts_with = "hex")]
    words: bool,

    /// Keys are whole lines or values, which is the default; as for grep, this overrides -w
    #[arg(short = 'x', long)]
    line_regexp: bool,

    /// Changes nothing: a key is never a pattern
    #[arg(short = 'F', long)]
    fixed_strings: bool,

    /// Letters match in either case; the same index serves a search with or without this
    #[arg(short, long)]
    pub ignore_case: bool,

    /// Only the paths that match, as for ripgrep; ! excludes. Repeat it for several
    #[arg(short, long)]
    glob: Vec<String>,

    /// Follow symbolic links
    #[arg(short = 'L', long, short_alias = 'R')]
    follow: bool,

    /// Only the files in LIST, such as the live files of a table: a path or URL a line, or - for stdin
    #[arg(long, value_name = "LIST")]
    pub files_from: Option<PathBuf>,

    /// Every data file of a Delta, Iceberg or Hudi table, even those whose rows it has deleted
    #[arg(long, conflicts_with = "files_from")]
    all_files: bool,

    /// Where the index is, as a path or a URL [default: DIR/.fuzzyset, or your cache folder if DIR
    /// holds Parquet or is a URL]
    #[arg(long, value_name = "D")]
    pub index_dir: Option<PathBuf>,
}

impl PlaceArgs {
    pub fn words(&self) -> bool {
        self.words && !self.line_regexp
    }

    pub fn directory(&self, rules: Rules) -> Result<Directory> {
        let directory = Directory::new(&self.dir).rules(rules).words(self.words());
        let directory =
            directory.globs(&self.glob).follow_links(self.follow).all_files(self.all_files);
        let directory = self.listed_files()?.into_iter().fold(directory, Directory::files);
        let directory = self.index_dir.iter().fold(directory, Directory::index_dir);
        Ok(stdout::file().cloned().into_iter().fold(directory, Directory::output))
    }

    fn listed_files(&self) -> Result<Option<Vec<PathBuf>>> {
        let Some(list) = &self.files_from else { return Ok(None) };
        let inputs = keys::inputs(&Rules::default(), std::slice::from_ref(list))?;
        let dir = self.dir.clone();
        let copy = move |chunk: &mut Chunk| {
            let lines = chunk.keys().flat_map(|line| line.split(|&byte| byte == b'\r'));
            let lines = lines.filter(|line| !line.trim_ascii().is_empty());
            Vec::from_iter(lines.map(|line| listed_path(line, &dir)))
        };
        let lists: Vec<_> =
            Reading::start(inputs.keys_only(), None, [copy])?.collect::<Result<_>>()?;
        let paths = lists.concat();
        // A program that failed to make the list must not make the keys seem absent.
        anyhow::ensure!(!paths.is_empty(), "--files-from {}: the list is empty", list.display());
        Ok(Some(paths))
    }
}

/// The path on a line of a list. The spaces around it count only if a local file has them.
fn listed_path(line: &[u8], dir: &Path) -> PathBuf {
    let [whole, trimmed] = [line, line.trim_ascii()].map(|text| Path::new(OsStr::from_bytes(text)));
    let has_spaces = whole != trimmed && (dir.join(whole).exists() || whole.exists());
    if has_spaces { whole } else { trimmed }.to_owned()
}

/// Updates an index under a progress bar.
pub fn update(directory: &Directory, options: &UpdateOptions) -> Result<Update> {
    let (mut listing, bar) =
        (Some(ui::busy("listing")), LazyCell::new(|| ui::progress("indexing", Some(0))));
    Ok(directory.update_with_progress(options, &mut |done, total| {
        drop(listing.take());
        bar.set_length(total);
        bar.set_position(done);
        ControlFlow::Continue(())
    })?)
}

/// The figures of `--stats` for work that has used a bucket, after a space.
pub fn traffic(requests: u64, fetched_bytes: u64) -> String {
    if requests == 0 {
        String::new()
    } else {
        format!(" requests={requests} fetched_bytes={fetched_bytes}")
    }
}

/// One warning for all the problems: how many there are, and the first `most`.
pub fn summarize(problems: &[Problem], most: usize) {
    let (losses, advice): (Vec<_>, Vec<_>) = problems.iter().partition(|problem| problem.is_loss());
    let line = |problem: &Problem| {
        let others = match problem.records() {
            0 | 1 => String::new(),
            records => format!(" [and {} like it]", ui::count(records - 1, "record")),
        };
        format!("{}{others}", ui::with_flag(problem, problem.remedy()))
    };
    if let [first, others @ ..] = &advice[..] {
        let more = format!(" [and {} like it]", ui::count(others.len() as u64, "file"));
        ui::warning(line(first) + if others.is_empty() { "" } else { &more });
    }
    if losses.is_empty() {
        return;
    }
    let files = |whole: bool| {
        let chosen = losses.iter().filter(|problem| problem.line().is_none() == whole);
        chosen.map(|problem| problem.path()).collect::<HashSet<_>>().len() as u64
    };
    let (records, mut what) = (losses.iter().map(|problem| problem.records()).sum(), Vec::new());
    if records > 0 {
        what.push(format!(
            "{} in {}",
            ui::count(records, "record"),
            ui::count(files(false), "file")
        ));
    }
    if let whole @ 1.. = files(true) {
        what.push(ui::count(whole, "whole file"));
    }
    let mut summary = format!("{} may have been missed:", what.join(" and "));
    for problem in losses.iter().take(most) {
        let _ = write!(summary, "\n  {}", line(problem));
    }
    if losses.len() > most {
        let _ = write!(summary, "\n  and {} more; `fuzzyset index` lists all", losses.len() - most);
    }
    ui::warning(summary);
}

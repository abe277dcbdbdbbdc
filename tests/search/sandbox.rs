//! A scratch directory, with the segments under `data/`, and runs of the binary in it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_fuzzyset");

/// What `find` says when the index is not up to date.
pub const ADVICE: &str = "`fuzzyset index` would speed";

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        fs::create_dir(sandbox.path("")).unwrap();
        sandbox
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self::new();
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox
    }

    /// Files `0000`, `0001`, ..., where line j of file i is `i-j`.
    pub fn numbered(files: usize, lines: usize) -> Self {
        let sandbox = Self::new();
        for file in 0..files {
            let text: String = (0..lines).map(|line| format!("{file}-{line}\n")).collect();
            sandbox.write(format!("{file:04}"), text);
        }
        sandbox
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// What the binary takes for the user's cache folder.
    pub fn cache(&self) -> PathBuf {
        self.root().join(".cache")
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root().join("data").join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn append(&self, name: &str, text: &str) {
        let mut file = File::options().append(true).open(self.path(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    /// Overwrites a file in place and puts its modification time back.
    pub fn rewrite_in_disguise(&self, name: &str, text: &str) {
        let mut file = File::options().write(true).open(self.path(name)).unwrap();
        let before = file.metadata().unwrap();
        assert_eq!(before.len(), text.len() as u64);
        file.write_all(text.as_bytes()).unwrap();
        file.set_modified(before.modified().unwrap()).unwrap();
    }

    pub fn swap(&self, a: &Path, b: &Path) {
        let aside = self.root().join("aside");
        for (from, to) in [(a, &*aside), (b, a), (&aside, b)] {
            fs::rename(from, to).unwrap();
        }
    }

    /// The binary with `line`'s words as its arguments.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(line.split_whitespace()).current_dir(self.root()).stdin(Stdio::null());
        command.env("XDG_CACHE_HOME", self.cache());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    /// Runs a shell script in which `$0` is the binary.
    pub fn shell(&self, script: &str) -> Run {
        let mut shell = Command::new("sh");
        shell.args(["-c", script, BINARY]).current_dir(self.root());
        Run::of(shell.env("XDG_CACHE_HOME", self.cache()))
    }

    #[track_caller]
    pub fn index(&self) -> Run {
        self.run("index data").exits(0)
    }

    /// Every file of the index, wherever that is, with what changes when it is written again.
    pub fn index_files(&self) -> BTreeMap<PathBuf, (u64, i64, i64)> {
        let entries = |dir| fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap());
        let cached = entries(self.cache().join("fuzzyset")).map(|index| index.path());
        (cached.chain([self.path(".fuzzyset")]).flat_map(entries))
            .flat_map(|store| entries(store.path()))
            .filter_map(|file| Some((file.path(), file.metadata().ok()?)))
            .map(|(path, file)| (path, (file.ino(), file.ctime(), file.ctime_nsec())))
            .collect()
    }

    /// The files of the index whose names start with `prefix` and end with `suffix`.
    pub fn index_files_named(&self, prefix: &str, suffix: &str) -> Vec<PathBuf> {
        let is_named = |path: &PathBuf| {
            let name = path.file_name().unwrap().to_string_lossy();
            name.starts_with(prefix) && name.ends_with(suffix)
        };
        self.index_files().into_keys().filter(is_named).collect()
    }

    pub fn filters(&self) -> Vec<PathBuf> {
        self.index_files_named("", ".fzs")
    }

    /// The one filter that has all these keys.
    #[track_caller]
    pub fn filter_with(&self, keys: &[&str]) -> PathBuf {
        let has = |filter: fuzzyset::Reader| keys.iter().all(|key| filter.contains(key).is_maybe());
        let mut filters = self.filters();
        filters.retain(|path| fuzzyset::Reader::open(path).is_ok_and(has));
        let [filter] = filters.try_into().unwrap();
        filter
    }

    #[track_caller]
    pub fn manifest(&self) -> PathBuf {
        let [manifest] = self.index_files_named("", ".fzp").try_into().unwrap();
        manifest
    }
}

pub fn flip_bit(path: &Path, bit: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[bit / 8] ^= 1 << (bit % 8);
    fs::write(path, bytes).unwrap();
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.err);
        self
    }

    /// Checks stdout, and the exit code that goes with it.
    #[track_caller]
    pub fn prints(self, expected: &str) -> Self {
        assert_eq!(self.out, expected, "{}", self.err);
        self.exits(i32::from(expected.is_empty()))
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert_eq!(self.err.matches(words).count(), 1, "{words:?} once in: {}", self.err);
        self
    }

    #[track_caller]
    pub fn quiet(self) -> Self {
        assert_eq!(self.err, "");
        self
    }

    /// One figure of the `--stats` lines.
    #[track_caller]
    pub fn stat(&self, name: &str) -> usize {
        let mut figures = self.err.lines().rev().take(2).flat_map(|line| line.split(' '));
        figures.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse().ok()).unwrap()
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        // Bytes that are not UTF-8 show as `\xe9`.
        let text = |bytes: &[u8]| {
            let pieces = bytes.utf8_chunks();
            pieces
                .map(|piece| format!("{}{}", piece.valid(), piece.invalid().escape_ascii()))
                .collect()
        };
        Self { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }
}

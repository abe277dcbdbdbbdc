//! A scratch directory, and runs of the binary in it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use super::{key_lines, testdata};

const BINARY: &str = env!("CARGO_BIN_EXE_fuzzyset");

/// What `find` says when the index is not up to date.
pub const ADVICE: &str = "`fuzzyset index` would speed";

/// A temporary directory. Every file name that a method takes is relative to its folder `data`.
pub struct Sandbox {
    root: TempDir,
    working_directory: PathBuf,
}

impl Sandbox {
    /// A sandbox whose commands run in the parent of `data`.
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        fs::create_dir(root.path().join("data")).unwrap();
        Self { working_directory: root.path().into(), root }
    }

    /// A sandbox whose commands run inside `data`, and so name its files directly.
    pub fn inside() -> Self {
        let sandbox = Self::new();
        Self { working_directory: sandbox.path(""), ..sandbox }
    }

    pub fn with_file(name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write(name, bytes);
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
        self.root.path()
    }

    /// The folder that the binary uses as the user's cache.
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

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Copies a file, or a directory of files, from `testdata/`.
    pub fn copy_fixture(&self, fixture: &str, name: &str) {
        let source = testdata(fixture);
        if source.is_file() {
            return self.write(name, fs::read(source).unwrap());
        }
        for entry in fs::read_dir(source).unwrap() {
            let file = entry.unwrap().file_name().into_string().unwrap();
            self.copy_fixture(&format!("{fixture}/{file}"), &format!("{name}/{file}"));
        }
    }

    /// The names in a directory, sorted.
    pub fn list(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(directory)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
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

    fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.working_directory).env("XDG_CACHE_HOME", self.cache());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The binary with `line`'s words as its arguments. Its stdin is empty and its output is piped.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    pub fn run_on(&self, line: &str, stdin: impl AsRef<[u8]>) -> Run {
        let input = tempfile::NamedTempFile::new().unwrap();
        fs::write(&input, stdin).unwrap();
        Run::of(self.command(line).stdin(input.reopen().unwrap()))
    }

    /// Runs a shell script in which `$0` is the binary.
    pub fn shell(&self, script: &str) -> Run {
        Run::of(self.program("sh").args(["-c", script, BINARY]))
    }

    /// Runs the binary under a limit, which is given as the arguments of `ulimit`.
    pub fn run_limited(&self, limit: &str, line: &str) -> Run {
        self.shell(&format!(r#"ulimit {limit} && exec "$0" {line}"#))
    }

    /// Starts the binary and kills it after `delay`. Returns false if it had succeeded by then.
    pub fn kill_after(&self, line: &str, delay: Duration) -> bool {
        let mut child = self.command(line).spawn().unwrap();
        std::thread::sleep(delay);
        child.kill().unwrap();
        let status = child.wait().unwrap();
        assert!(status.success() || status.signal() == Some(libc::SIGKILL), "{status}");
        !status.success()
    }

    /// Builds `name` from the keys of `numbers`, which must raise no warning.
    pub fn build(&self, name: &str, numbers: Range<u32>, flags: &str) {
        self.run_on(&format!("build -o {name} {flags}"), key_lines(numbers)).succeeds();
    }

    pub fn inspect(&self, args: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("inspect --json {args}")).succeeds()).unwrap()
    }

    /// How many of the keys of `numbers` get MAYBE.
    pub fn maybes(&self, args: &str, numbers: Range<u32>) -> usize {
        self.run_on(&format!("check --only maybe {args}"), key_lines(numbers))
            .succeeds()
            .lines()
            .count()
    }

    /// Runs each line of arguments, and returns its output and, unless it is 0, its exit code.
    pub fn transcript(&self, lines: &[&str]) -> String {
        let show = |args: &&str| {
            let Run { code, out, err } = self.run(args);
            let stderr: String = err.lines().map(|line| format!("! {line}\n")).collect();
            let code = code.filter(|&code| code != 0).map(|code| format!("[exit {code}]\n"));
            format!("$ fuzzyset {args}\n{out}{stderr}{}", code.unwrap_or_default())
        };
        lines.iter().map(show).collect::<Vec<_>>().join("\n").replace("! \n", "!\n")
    }

    #[track_caller]
    pub fn index(&self) -> Run {
        self.run("index data").exits(0)
    }

    /// Every file of the index, in `data` or in the cache, with its inode and time of change.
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

    pub fn packs(&self) -> Vec<PathBuf> {
        self.index_files_named("pack.", ".fzk")
    }

    #[track_caller]
    pub fn pack(&self) -> PathBuf {
        let [pack] = self.packs().try_into().unwrap();
        pack
    }

    /// How many filters the packs of all the stores hold. It reads manifests by `spec/index.md`.
    pub fn filters(&self) -> usize {
        type Options = (Vec<(String, String)>, Vec<Vec<String>>, u64, f64, String, [bool; 3]);
        type Band = (u8, Vec<([u8; 12], u64, u16)>);
        type Pack = ([u8; 16], Option<[u8; 12]>, f64, String, Vec<Band>);
        let bands = self.index_files_named("", ".fzp").into_iter().flat_map(|manifest| {
            let bytes = fs::read(manifest).unwrap();
            let (_, packs): (Options, Vec<Pack>) =
                borsh::BorshDeserialize::deserialize(&mut &bytes[12..]).unwrap();
            packs.into_iter().flat_map(|pack| pack.4)
        });
        bands.map(|(_, members)| members.len()).sum()
    }

    #[track_caller]
    pub fn manifest(&self) -> PathBuf {
        let [manifest] = self.index_files_named("", ".fzp").try_into().unwrap();
        manifest
    }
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

    pub fn wait_for(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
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

    /// The stdout of a run that succeeded with nothing on stderr.
    #[track_caller]
    pub fn succeeds(self) -> String {
        self.exits(0).quiet().out
    }

    /// The stdout of a run that succeeded with `message` on stderr.
    #[track_caller]
    pub fn warns(self, message: &str) -> String {
        assert!(self.err.contains(message), "{message:?} in: {}", self.err);
        self.exits(0).out
    }

    /// The stdout of a run that failed with `message` on stderr.
    #[track_caller]
    pub fn fails(self, message: &str) -> String {
        assert!(self.err.contains(message), "{message:?} in: {}", self.err);
        self.exits(2).out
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
        let show =
            |it: std::str::Utf8Chunk| format!("{}{}", it.valid(), it.invalid().escape_ascii());
        let text = |bytes: &[u8]| bytes.utf8_chunks().map(show).collect();
        Self { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

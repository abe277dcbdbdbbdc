//! A scratch directory to run the binary in.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_fuzzyset");

pub struct Sandbox(tempfile::TempDir);

/// A line for each number.
pub fn keys(numbers: Range<u32>) -> String {
    numbers.map(|number| format!("key-{number}\n")).collect()
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn flip(&self, name: &str, offset: usize) {
        let mut bytes = self.read(name);
        bytes[offset] ^= 1;
        self.write(name, bytes);
    }

    /// Copies a file, or a directory of files, from `testdata/`.
    pub fn copy_fixture(&self, fixture: &str, name: &str) {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata").join(fixture);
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

    /// The binary with `args`, which are split at spaces. Its stdin is empty.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args.split_whitespace()).current_dir(self.0.path());
        command.env("XDG_CACHE_HOME", self.path(".cache"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &str) -> Run {
        self.command(args).output().unwrap().into()
    }

    pub fn run_on(&self, args: &str, stdin: impl AsRef<[u8]>) -> Run {
        let input = tempfile::NamedTempFile::new().unwrap();
        fs::write(&input, stdin).unwrap();
        self.command(args).stdin(input.reopen().unwrap()).output().unwrap().into()
    }

    /// Builds `name` from the keys of `numbers`, which must raise no warning.
    pub fn build(&self, name: &str, numbers: Range<u32>, flags: &str) {
        self.run_on(&format!("build -o {name} {flags}"), keys(numbers)).quiet();
    }

    pub fn inspect(&self, args: &str) -> Value {
        serde_json::from_str(&self.run(&format!("inspect --json {args}")).quiet()).unwrap()
    }

    /// How many of the keys of `numbers` get MAYBE.
    pub fn maybes(&self, args: &str, numbers: Range<u32>) -> usize {
        self.run_on(&format!("check --only maybe {args}"), keys(numbers)).quiet().lines().count()
    }

    /// What a terminal would show for each line of arguments, with any exit code but 0.
    pub fn transcript(&self, lines: &[&str]) -> String {
        let show = |args: &&str| {
            let Run { code, stdout, stderr } = self.run(args);
            let stderr: String = stderr.lines().map(|line| format!("! {line}\n")).collect();
            let code = code.filter(|&code| code != 0).map(|code| format!("[exit {code}]\n"));
            format!("$ fuzzyset {args}\n{stdout}{stderr}{}", code.unwrap_or_default())
        };
        lines.iter().map(show).collect::<Vec<_>>().join("\n").replace("! \n", "!\n")
    }
}

#[derive(Debug)]
pub struct Run {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Run {
    /// The stdout of a run that succeeded with nothing on stderr.
    #[track_caller]
    pub fn quiet(self) -> String {
        assert_eq!((self.code, self.stderr.as_str()), (Some(0), ""));
        self.stdout
    }

    /// The stdout of a run that succeeded with `message` on stderr.
    #[track_caller]
    pub fn says(self, message: &str) -> String {
        assert!(self.code == Some(0) && self.stderr.contains(message), "{message}: {self:?}");
        self.stdout
    }

    /// The stdout of a run that failed with `message` on stderr.
    #[track_caller]
    pub fn fails(self, message: &str) -> String {
        let Self { code, stderr, stdout } = self;
        assert!(code == Some(2) && stderr.contains(message), "{message}: {code:?} {stderr}");
        stdout
    }
}

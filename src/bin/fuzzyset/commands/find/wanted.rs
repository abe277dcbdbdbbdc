//! The keys that `find` is given.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use fuzzyset::Remedy;
use fuzzyset::records::{Chunk, Format, Rules};

use crate::keys::{self, Reading};
use crate::ui;

const HEADING: &str = "A list of keys";

#[derive(clap::Args)]
pub struct WantedArgs {
    /// The keys to find; put -- before one that starts with a dash
    #[arg(
        value_name = "KEY",
        required_unless_present_any = ["key_files", "marked_keys"],
        allow_negative_numbers = true
    )]
    keys: Vec<OsString>,

    /// A key, even if it starts with a dash or is the name of a file. Repeat it for several
    #[arg(short = 'e', long = "regexp", value_name = "KEY", allow_hyphen_values = true)]
    marked_keys: Vec<OsString>,

    /// A file of keys to find, or - for stdin
    #[arg(long = "keys", value_name = "KEYS", help_heading = HEADING)]
    key_files: Vec<PathBuf>,

    /// The column or member of KEYS that has the keys [default: --field]
    #[arg(long, value_name = "NAME", requires = "key_files", help_heading = HEADING)]
    keys_field: Option<String>,

    /// The format of KEYS [default: its extension's, or --format for stdin, or else lines]
    #[arg(long, value_name = "FORMAT", value_parser = keys::format(), ignore_case = true)]
    #[arg(requires = "key_files", hide_possible_values = true, help_heading = HEADING)]
    keys_format: Option<Format>,

    /// The encoding of KEYS [default: --encoding]
    #[arg(long, value_name = "NAME", requires = "key_files", help_heading = HEADING)]
    keys_encoding: Option<String>,
}

impl WantedArgs {
    /// Fails if an argument in a key's place was meant as a path to search, as in grep's order of
    /// arguments or after the shell has expanded `*.log`.
    pub fn refuse_paths(&self, dir: &Path) -> Result<()> {
        let (mut paths, name) = (self.keys.iter().map(Path::new), dir.display());
        if crate::stored::is_url(dir) {
            return Ok(());
        } else if dir.try_exists().is_ok_and(|exists| !exists) {
            let Some(path) = paths.rfind(|path| path.exists()) else { return Ok(()) };
            let path = path.display();
            bail!(
                "{name}: No such file or directory; the path comes before the keys, as in \
                 `fuzzyset find {path} {name}`"
            );
        }
        let has_other_keys = self.keys.len() + self.marked_keys.len() + self.key_files.len() > 1;
        let is_meant_as_path = |path: &&Path| {
            let is_sibling =
                dir.file_name().and(path.file_name()).is_some() && path.parent() == dir.parent();
            let is_same_type = dir.extension().is_some() && path.extension() == dir.extension();
            let is_same_name = dir.file_name().is_some() && path.file_name() == dir.file_name();
            if path.is_dir() {
                has_other_keys && (is_sibling || is_same_name)
            } else if dir.is_file() {
                let is_near = is_sibling || is_same_name || path.is_relative();
                path.is_file() && (is_same_type || has_other_keys && is_near)
            } else {
                // In the search of a directory, a file's bare name is an ordinary key.
                has_other_keys && is_sibling && path.components().count() > 1 && path.is_file()
            }
        };
        let Some(path) = paths.find(is_meant_as_path) else { return Ok(()) };
        bail!(
            "{}: would be taken for a key, since find searches one directory or file; to search \
             several, name their directory and pick them with -g, as in `fuzzyset find . KEY -g \
             '*.log'`; if it is a key, put -e before it",
            path.display()
        );
    }

    pub fn reads_stdin(&self) -> bool {
        self.key_files.iter().any(|path| path == Path::new("-"))
    }

    /// The keys in the arguments. `data` are the rules of the search.
    pub fn typed(&self, data: &Rules) -> Result<Vec<Vec<u8>>> {
        let mut keys = Vec::new();
        // No line holds a line break, so a line break separates two keys, as it does for grep.
        let parts_keys = |byte: &u8| *byte == b'\n' && (data.hex || !data.has_fields());
        let arguments = self.keys.iter().chain(&self.marked_keys).map(|is| is.as_encoded_bytes());
        ensure!(
            !arguments.clone().any(|argument| argument.iter().all(parts_keys)),
            "a key is empty, and files are not searched for empty values; is a variable unset?"
        );
        let given = arguments.flat_map(|argument| argument.split(parts_keys));
        for text in given.filter(|text| !text.is_empty()) {
            let named = || format!("the key {}", String::from_utf8_lossy(text));
            keys.push(data.key(text).with_context(named)?.into_owned());
        }
        Ok(keys)
    }

    pub fn listed(&self, data: &Rules, strict: bool) -> Result<Vec<Vec<u8>>> {
        let mut keys = Vec::new();
        if let Some((_, name)) = data.settings().iter().find(|(name, _)| *name == "encoding")
            && !self.key_files.is_empty()
            && self.keys_encoding.is_none()
        {
            ui::note(format_args!(
                "--keys is read as {name} too; if it is UTF-8, give --keys-encoding utf-8"
            ));
        }
        for path in &self.key_files {
            let rules = self.rules_for(path, data)?;
            let inputs =
                keys::inputs(&rules, std::slice::from_ref(path)).map_err(in_its_own_flags)?;
            let copy =
                |chunk: &mut Chunk| Vec::from_iter(chunk.values().map(|is| is.text().into_owned()));
            let mut reading = Reading::start(inputs.keys_only(), None, [copy])?;
            for some in &mut reading {
                keys.extend(some.map_err(in_its_own_flags)?);
            }
            reading.finish(strict)?;
        }
        Ok(keys)
    }

    /// The rules for a list of keys. With `--keys-field`, the data's table flags do not apply to
    /// it.
    fn rules_for(&self, path: &Path, data: &Rules) -> Result<Rules> {
        let mut rules = match &self.keys_field {
            Some(name) => Rules::field(name),
            None => data.clone(),
        };
        rules.format = None;
        let implied = if path == Path::new("-") { data.format } else { rules.format_of(path) };
        match self.keys_format.or(implied).filter(|&format| format != Format::Lines) {
            Some(format) => {
                ensure!(rules.has_fields(), "this --keys-format needs --field or --keys-field");
                ensure!(
                    !rules.any_field,
                    "{}: name its column of keys with --keys-field",
                    path.display()
                );
                rules.format = Some(format);
            }
            None => {
                ensure!(
                    self.keys_field.is_none(),
                    "{}: --keys-field needs its format: give --keys-format",
                    path.display()
                );
                if self.keys_format.is_none() && Format::of_path(path).is_some() {
                    let name = path.display();
                    ui::note(format_args!(
                        "{name}: each whole line is a key; --keys-field takes one column"
                    ));
                }
                rules = Rules::default();
            }
        }
        rules.encoding = self.keys_encoding.clone().or(data.encoding.clone());
        rules.hex = data.hex;
        Ok(rules)
    }
}

/// Makes an error name the list's flag, such as `--keys-format`, in place of the data's flag.
fn in_its_own_flags(error: anyhow::Error) -> anyhow::Error {
    let Some(cause) = error.downcast_ref::<fuzzyset::Error>() else { return error };
    match cause.remedy() {
        Some(Remedy::Setting(name @ ("field" | "format" | "encoding"))) => {
            anyhow!("{cause} (--keys-{name})")
        }
        None if cause.kind() == fuzzyset::ErrorKind::InvalidParameter => {
            anyhow!("{cause} (--keys-field)")
        }
        _ => error,
    }
}

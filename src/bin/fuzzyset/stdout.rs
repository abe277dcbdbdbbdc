//! Standard output, where no failed write passes for a success.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};

/// Rust's own `Stdout` reports success on a descriptor that cannot be written to.
static STDOUT: LazyLock<io::Result<File>> =
    LazyLock::new(|| io::stdout().as_fd().try_clone_to_owned().map(File::from));

/// Stdout as it was before the first output, if it is a regular file.
static FILE: LazyLock<Option<Metadata>> =
    LazyLock::new(|| metadata_of(io::stdout()).filter(Metadata::is_file));

/// Before `main`, Rust opens `/dev/null` in place of a closed stdout, and writes would succeed.
/// This runs earlier still, and opens it for reading only, so that they fail.
#[cfg(target_os = "linux")]
#[used]
// SAFETY: the section holds pointers to functions of this type, and this one needs no runtime.
#[unsafe(link_section = ".init_array")]
static KEEP_CLOSED: extern "C" fn() = {
    extern "C" fn keep_closed() {
        // SAFETY: `fcntl` only asks about a number, and `open` gets a C string. Each `open` takes
        // the lowest free descriptor, which is 0 or 1, so the loop ends.
        unsafe {
            while libc::fcntl(1, libc::F_GETFD) < 0
                && libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY) >= 0
            {}
        }
    }
    keep_closed
};

/// Writes results, at once.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut file = STDOUT.as_ref().map_err(|error| anyhow!("stdout: {error}"))?;
    file.write_all(bytes.as_ref()).context("stdout")
}

/// The regular file that stdout is. The first call must come before the first output.
pub fn file() -> Option<&'static Metadata> {
    FILE.as_ref()
}

pub fn metadata_of(stream: impl AsFd) -> Option<Metadata> {
    File::from(stream.as_fd().try_clone_to_owned().ok()?).metadata().ok()
}

/// Whether stdout is an input, whose end a command would never reach. That is an error unless it
/// started empty, and so has no records.
pub fn is_input(name: &Path, input: Option<Metadata>) -> Result<bool> {
    let identity = |file: &Metadata| (file.dev(), file.ino());
    let output = file().filter(|output| Some(identity(output)) == input.as_ref().map(identity));
    ensure!(
        output.is_none_or(|is| is.len() == 0),
        "{}: this input is also the output",
        name.display()
    );
    Ok(output.is_some())
}

/// Puts a table's header above its records: once, and again where a later table has another.
#[derive(Default)]
pub struct Headers(Option<Vec<u8>>);

impl Headers {
    /// What to print before records that are under `header`.
    pub fn line_for(&mut self, header: Option<&[u8]>) -> Vec<u8> {
        let Some(header) = header.filter(|&row| Some(row) != self.0.as_deref()) else {
            return Vec::new();
        };
        if self.0.replace(header.to_vec()).is_some() {
            crate::ui::warning("the tables' headers differ, so each is printed above its rows");
        }
        [header, b"\n"].concat()
    }
}

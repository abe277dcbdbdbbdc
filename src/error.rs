//! The one error type of the crate.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds of failure that a caller may want to handle differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Reading or writing failed; [`Error::io_error`] has the cause.
    Io,
    /// The bytes are some other kind of file.
    NotAFilter,
    /// The bytes are damaged, truncated or contradict themselves.
    Corrupt,
    /// The bytes use a version, hash, layout or feature that this release does not read.
    Unsupported,
    /// The filter is sound, but its segment id or key schema is not the one demanded.
    WrongSegment,
    /// Filters, hashes or sketches that cannot be combined.
    Incompatible,
    /// An argument is out of range.
    InvalidParameter,
    /// The memory for a filter could not be allocated.
    OutOfMemory,
    /// Another process is using the same state.
    Locked,
}

/// What a caller can supply to get past a failure, so that a program can name its own flag for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Remedy {
    /// The Lucene release that wrote the file.
    NameLuceneVersion,
    /// A tested release to assume, if the untested release is known to hash the same way.
    AssumeLuceneVersion(&'static str),
    /// A different value for the named setting. The name has hyphens between its words.
    Setting(&'static str),
}

/// A failure: its [kind](Error::kind), the file it concerns, and the values involved.
///
/// The message is complete, the operating system's cause included.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Debug, thiserror::Error)]
#[error("{}{message}", path.as_ref().map(|path| format!("{}: ", shown(path))).unwrap_or_default())]
struct Details {
    kind: ErrorKind,
    path: Option<PathBuf>,
    message: String,
    io: Option<io::Error>,
    remedy: Option<Remedy>,
}

/// A path as a message shows it. A URL loses its password and its query, which may be credentials.
fn shown(path: &Path) -> String {
    let text = path.display().to_string();
    let Some((scheme, mut rest)) = text.split_once("://") else { return text };
    if let Some((user, place)) = rest.rsplit_once('@')
        && user.split('/').next().is_some_and(|first| first.contains(':'))
    {
        rest = place;
    }
    match rest.split_once('?') {
        Some((place, query)) if query.contains('=') => format!("{scheme}://{place}?..."),
        _ => format!("{scheme}://{rest}"),
    }
}

// Some of these constructors are used only under certain features.
#[allow(dead_code)]
impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Details { kind, path: None, message, io: None, remedy: None }))
    }

    pub(crate) fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.0.remedy = Some(remedy);
        self
    }

    pub(crate) fn with_setting(self, name: &'static str) -> Self {
        self.with_remedy(Remedy::Setting(name))
    }

    /// Puts `subject` before the message.
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    pub(crate) fn corrupt(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    pub(crate) fn unsupported(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn incompatible(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Incompatible, message)
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidParameter, message)
    }

    pub(crate) fn out_of_memory(bytes: u64) -> Self {
        Self::new(ErrorKind::OutOfMemory, format!("cannot allocate {bytes} bytes of memory"))
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The file that the failure concerns, if one is known.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// The cause of an [`ErrorKind::Io`] failure.
    pub fn io_error(&self) -> Option<&io::Error> {
        self.0.io.as_ref()
    }

    /// What the message asks the caller to supply, if anything.
    pub fn remedy(&self) -> Option<Remedy> {
        self.0.remedy
    }

    /// Names the file that the failure concerns, unless it already names one.
    #[must_use]
    pub fn in_file(mut self, path: impl AsRef<Path>) -> Self {
        self.0.path.get_or_insert_with(|| path.as_ref().to_owned());
        self
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        let mut error = Self::new(ErrorKind::Io, &cause);
        error.0.io = Some(cause);
        error
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match (error.io_error(), error.kind()) {
            (Some(cause), _) => cause.kind(),
            (_, ErrorKind::InvalidParameter | ErrorKind::Incompatible) => {
                io::ErrorKind::InvalidInput
            }
            (_, ErrorKind::OutOfMemory) => io::ErrorKind::OutOfMemory,
            (_, ErrorKind::Locked) => io::ErrorKind::ResourceBusy,
            _ => io::ErrorKind::InvalidData,
        };
        Self::new(kind, error)
    }
}

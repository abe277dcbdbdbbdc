//! Which Lucene release wrote a set, and what follows from that.

use std::fmt;
use std::str::FromStr;

use super::hash::Murmur;
use crate::error::{Error, Remedy, Result};

/// A Lucene release whose sets this crate reads and writes: 9.6 to 10.5.
///
/// It parses from text such as `10.4` or `10.4.0`. There is no default, because the release decides
/// the hash and the wrong hash gives wrong NOs. To read the sets of a later release that you know
/// hashes as 10.5 does, name [`Version::V10_5`] in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    major: u32,
    minor: u32,
    bugfix: u32,
}

impl Version {
    /// Lucene 10.5.0.
    pub const V10_5: Self = Self { major: 10, minor: 5, bugfix: 0 };

    /// The newest tested release, including its bug-fix releases. It is private because it will
    /// change, and a program that named it would then read stored sets with another release's hash.
    const NEWEST_TESTED: Self = Self::V10_5;
    const NEWEST_TESTED_NAME: &str = "10.5";

    /// The release `major.minor.bugfix`.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) for 9.5 and earlier, and for a release after
    /// the newest that this crate is tested against.
    pub fn new(major: u32, minor: u32, bugfix: u32) -> Result<Self> {
        let version = Self { major, minor, bugfix };
        if (major, minor) < (9, 6) {
            return Err(old_format());
        }
        if Self::is_untested(major, minor) {
            let newest = Self::NEWEST_TESTED_NAME;
            return Err(Error::unsupported(format!(
                "Lucene {version} is newer than {newest}, the newest release tested, and a changed \
                 hash would give wrong NOs; if you know that it hashes as {newest} does, override \
                 this by naming {newest} as the version"
            ))
            .with_remedy(Remedy::AssumeLuceneVersion(newest)));
        }
        Ok(version)
    }

    /// The name of this release's hash: `murmur2` (MurmurHash64A) up to 10.4, then `murmur3`.
    pub fn hash_name(self) -> &'static str {
        match self.key_hash() {
            Murmur::Two => "murmur2",
            Murmur::Three => "murmur3",
        }
    }

    pub(super) fn is_untested(major: u32, minor: u32) -> bool {
        (major, minor) > (Self::NEWEST_TESTED.major, Self::NEWEST_TESTED.minor)
    }

    #[inline]
    pub(super) fn key_hash(self) -> Murmur {
        if (self.major, self.minor) < (10, 5) { Murmur::Two } else { Murmur::Three }
    }

    /// Lucene 9.9.1 treats a budget in bytes as a number of bits, and estimates the key count as if
    /// each key set one bit. 10.4 is the first release known to do neither.
    pub(super) fn has_early_formulas(self) -> bool {
        (self.major, self.minor) < (10, 4)
    }
}

pub(super) fn old_format() -> Error {
    Error::unsupported(
        "the format written by Lucene 9.5 or earlier is not supported; \
         use Lucene 9.6 or later to rewrite the data",
    )
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split('.').map(str::parse).collect::<Result<Vec<u32>, _>>().as_deref() {
            Ok(&[major, minor]) => Self::new(major, minor, 0),
            Ok(&[major, minor, bugfix]) => Self::new(major, minor, bugfix),
            _ => Err(Error::invalid(format!(
                "{text:?} is not a Lucene version such as 10.4 or 10.5.0"
            ))),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.bugfix)
    }
}

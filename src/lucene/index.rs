//! Which segments of a Lucene index directory may hold a key.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::files::segment_name;
use super::hash::Murmur;
use super::segment::Segment;
use super::set::FuzzySet;
use super::version::Version;
use crate::error::{Error, Result};

/// The filters of every segment in a Lucene index directory, as it was when opened.
///
/// Each segment is read with the hash of the release that wrote it, so an index may mix releases.
/// Segments are found by their file names, not through a commit point, so those that Lucene has
/// not yet committed or not yet deleted are listed too. If a merge finishes during the opening, the
/// index can miss both the old segments and the new one.
///
/// ```
/// use fuzzyset::lucene::Index;
///
/// let index = Index::open("testdata/lucene/indexes/9.9.1-joined", None)?;
/// for segment in index.candidates_by_name("id", "id-17") {
///     println!("read {}", segment.name());
/// }
/// # Ok::<(), fuzzyset::Error>(())
/// ```
#[derive(Debug)]
pub struct Index {
    segments: Vec<Segment>,
    /// The numbers that name different fields in different segments.
    ambiguous: BTreeSet<u32>,
    /// The name of every field of every segment.
    names: BTreeSet<String>,
}

impl Index {
    /// Opens and checks the filters of each segment. Of a `.cfs` file it reads only the header, the
    /// footer, the `.blm` files and the `.fnm` file. The files [must not change](super::FileData)
    /// while they are open.
    ///
    /// A segment that is damaged, unreadable or of an unsupported release is still listed: it
    /// answers MAYBE, and [`Segment::damage`] says why. A segment from a release newer than the
    /// newest tested one is read as version `assumed`, if that is given.
    ///
    /// # Errors
    ///
    /// If the directory cannot be listed. [`NotAFilter`](crate::ErrorKind::NotAFilter) if it has
    /// neither a segment nor a commit point, since a mistaken path would rule out every key.
    pub fn open(directory: impl AsRef<Path>, assumed: Option<Version>) -> Result<Self> {
        let directory = directory.as_ref();
        let listing = list(directory).map_err(|error| error.in_file(directory))?;
        let open = |((_, name), files)| Segment::open(directory, name, &files, assumed);
        let segments: Vec<_> = listing.into_iter().map(open).collect();
        let fields = || segments.iter().filter_map(Segment::names).flat_map(|names| names.iter());
        let mut first_names = BTreeMap::new();
        let ambiguous = fields()
            .filter(|&(number, name)| *first_names.entry(number).or_insert(name) != name)
            .map(|(number, _)| number)
            .collect();
        let names = fields().map(|(_, name)| name.to_owned()).collect();
        Ok(Self { segments, ambiguous, names })
    }

    /// Every segment, in the order that Lucene named them.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The segments whose field of this name may hold `key`; the rest can be skipped. The key is
    /// hashed once for each hash in use.
    ///
    /// A segment that lacks the field is ruled out, unless every segment lacks it, since a mistaken
    /// name would rule out every key. A segment with unknown [names](Segment::names) is kept.
    pub fn candidates_by_name(
        &self,
        field_name: &str,
        key: impl AsRef<[u8]>,
    ) -> impl Iterator<Item = &Segment> {
        let (exists, mut may_hold) = (self.names.contains(field_name), asker(key));
        self.segments.iter().filter(move |segment| {
            match segment.names().map(|names| names.number(field_name)) {
                Some(Some(number)) => may_hold(segment.field(number)),
                Some(None) => !exists || segment.damage().is_some(),
                None => true,
            }
        })
    }

    /// Like [`candidates_by_name`](Self::candidates_by_name), for a field that has the same number
    /// in every segment. Where that is [in doubt](Self::check_number), the answer is MAYBE.
    pub fn candidates(
        &self,
        field_number: u32,
        key: impl AsRef<[u8]>,
    ) -> impl Iterator<Item = &Segment> {
        // A segment whose names are lost may be the one in which the number means what is asked.
        let in_doubt = self.ambiguous.contains(&field_number) || self.nameless().is_some();
        let mut may_hold = asker(key);
        self.segments
            .iter()
            .filter(move |segment| in_doubt || may_hold(segment.field(field_number)))
    }

    /// Checks that a number means the same field in every segment. An index with no `.fnm` file at
    /// all is a copy of the filters alone, whose numbers are taken on trust.
    ///
    /// # Errors
    ///
    /// [`Incompatible`](crate::ErrorKind::Incompatible), naming the segments, if the number names
    /// different fields, or if some segments have names and another has none.
    pub fn check_number(&self, field_number: u32) -> Result<()> {
        let mut named = self
            .segments
            .iter()
            .filter_map(|segment| Some((segment.name(), segment.names()?.name(field_number)?)));
        if let Some((first, name)) = named.next()
            && let Some((second, other)) = named.find(|&(_, other)| other != name)
        {
            return Err(Error::incompatible(format!(
                "field {field_number} is {name:?} in segment {first} but {other:?} in {second}, so \
                 every key gets MAYBE"
            )));
        }
        match self.nameless() {
            Some(segment) => Err(Error::incompatible(format!(
                "segment {} has no sound .fnm file that tells which field is {field_number}, so \
                 every key gets MAYBE",
                segment.name()
            ))),
            None => Ok(()),
        }
    }

    /// Returns a segment whose field names are unknown, if another segment's names are known.
    fn nameless(&self) -> Option<&Segment> {
        self.segments.iter().find(|segment| segment.names().is_none() && !self.names.is_empty())
    }

    /// Why segments could not be used: one error for each, naming the file.
    pub fn damage(&self) -> impl Iterator<Item = &Error> {
        self.segments.iter().filter_map(Segment::damage)
    }
}

/// Returns a test of whether a set may hold `key`. A missing set may hold any key.
fn asker(key: impl AsRef<[u8]>) -> impl FnMut(Option<FuzzySet<&[u8]>>) -> bool {
    let (mut murmur2, mut murmur3) = (None, None);
    move |set| {
        set.is_none_or(|set| {
            let hash = set.version().key_hash();
            let stride = match hash {
                Murmur::Two => &mut murmur2,
                Murmur::Three => &mut murmur3,
            };
            set.test(*stride.get_or_insert_with(|| hash.stride(key.as_ref()))).is_maybe()
        })
    }
}

/// Lists each segment's files, by segment number and name. Any file reveals its segment, so a
/// segment whose `.si` file is lost is still listed.
fn list(directory: &Path) -> Result<BTreeMap<(u64, String), BTreeSet<PathBuf>>> {
    let mut segments = BTreeMap::<_, BTreeSet<_>>::new();
    let mut has_commit = false;
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let Ok(file_name) = entry.file_name().into_string() else { continue };
        has_commit |= file_name.starts_with("segments_");
        let name = segment_name(&file_name);
        if let Some(digits) = name.strip_prefix('_')
            && let Ok(number) = u64::from_str_radix(digits, 36)
            && file_name.contains('.')
        {
            segments.entry((number, name.to_owned())).or_default().insert(entry.path());
        }
    }
    if segments.is_empty() && !has_commit {
        let message = "not a Lucene index: it has no segment and no segments_N file";
        return Err(Error::new(crate::ErrorKind::NotAFilter, message));
    }
    Ok(segments)
}

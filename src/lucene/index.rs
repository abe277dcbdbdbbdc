//! Which segments of a Lucene index directory may hold a key.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::compound::Table;
use super::files::{FileData, segment_name};
use super::filters::{FieldFilters, duplicate_field};
use super::hash::Hash;
use super::segment_info::SegmentInfo;
use super::set::FuzzySet;
use super::version::Version;
use crate::answer::Answer;
use crate::error::{Error, Result};

/// The filters of every segment in a Lucene index directory, as it was when opened.
///
/// Each segment is read with the hash of the release that wrote it, so an index may mix releases.
/// Segments are found by their file names, not through a commit point, so those that Lucene has
/// not yet committed or not yet deleted are listed too. Open it while no merge finishes, or it can
/// miss both the old segments and the new one. A field's number must be the same in every segment.
///
/// ```
/// use fuzzyset::lucene::Index;
///
/// let index = Index::open("testdata/lucene/indexes/10.4.0", None)?;
/// for segment in index.candidates(0, "doc-17") {
///     println!("read {}", segment.name());
/// }
/// # Ok::<(), fuzzyset::Error>(())
/// ```
#[derive(Debug)]
pub struct Index {
    segments: Vec<Segment>,
}

/// One segment of an [`Index`].
#[derive(Debug)]
pub struct Segment {
    name: String,
    contents: Result<Contents>,
}

#[derive(Debug)]
struct Contents {
    info: SegmentInfo,
    files: Vec<FieldFilters<FileData>>,
}

impl Index {
    /// Opens and checks the filters of each segment. Of a `.cfs` file it reads only the header, the
    /// footer and the `.blm` files. The files [must not change](FileData) while they are open.
    ///
    /// A segment that is damaged, unreadable or of an unsupported release is still listed: it
    /// answers MAYBE, and [`Segment::damage`] says why. `assumed` is the version to read segments
    /// as if they are of a release after the newest tested.
    ///
    /// # Errors
    ///
    /// If the directory cannot be listed. [`NotAFilter`](crate::ErrorKind::NotAFilter) if it has
    /// neither a segment nor a commit point, since a mistaken path would rule out every key.
    pub fn open(directory: impl AsRef<Path>, assumed: Option<Version>) -> Result<Self> {
        let directory = directory.as_ref();
        let listing = list(directory).map_err(|error| error.in_file(directory))?;
        let segments = listing.into_iter().map(|((_, name), blm_paths)| Segment {
            contents: Contents::open(&directory.join(&name), blm_paths, assumed),
            name,
        });
        Ok(Self { segments: segments.collect() })
    }

    /// Every segment, in the order that Lucene named them.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The segments whose field may hold `key`; the rest can be skipped. The key is hashed once for
    /// each hash in use.
    pub fn candidates(
        &self,
        field_number: u32,
        key: impl AsRef<[u8]>,
    ) -> impl Iterator<Item = &Segment> {
        let (mut murmur2, mut murmur3) = (None, None);
        self.segments.iter().filter(move |segment| {
            segment.field(field_number).is_none_or(|set| {
                let hash = set.version().key_hash();
                let probe = match hash {
                    Hash::Murmur2 => &mut murmur2,
                    Hash::Murmur3 => &mut murmur3,
                };
                set.test(*probe.get_or_insert_with(|| hash.probe(key.as_ref()))).is_maybe()
            })
        })
    }

    /// Why segments could not be used: one error for each, naming the file.
    pub fn damage(&self) -> impl Iterator<Item = &Error> {
        self.segments.iter().filter_map(Segment::damage)
    }
}

impl Segment {
    /// Lucene's name for the segment, such as `_0`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What its `.si` file says, unless the segment has [damage](Self::damage).
    pub fn info(&self) -> Option<&SegmentInfo> {
        self.contents.as_ref().ok().map(|contents| &contents.info)
    }

    /// Why the segment's filters cannot be used, if they cannot. Having none is not damage.
    pub fn damage(&self) -> Option<&Error> {
        self.contents.as_ref().err()
    }

    /// The fields that have a usable filter, in ascending order.
    pub fn field_numbers(&self) -> impl ExactSizeIterator<Item = u32> {
        BTreeSet::from_iter(self.files().iter().flat_map(FieldFilters::field_numbers)).into_iter()
    }

    /// A field's set, if it has a usable one.
    pub fn field(&self, number: u32) -> Option<FuzzySet<&[u8]>> {
        self.files().iter().find_map(|file| file.field(number))
    }

    /// Whether the field may hold `key`. A field without a usable filter answers MAYBE.
    pub fn contains(&self, field_number: u32, key: impl AsRef<[u8]>) -> Answer {
        self.field(field_number).map_or(Answer::Maybe, |set| set.contains(key))
    }

    fn files(&self) -> &[FieldFilters<FileData>] {
        self.contents.as_ref().map_or(&[], |contents| &contents.files)
    }
}

impl Contents {
    /// `stem` is the directory joined with the segment's name.
    fn open(stem: &Path, blm_paths: BTreeSet<PathBuf>, assumed: Option<Version>) -> Result<Self> {
        let info = SegmentInfo::open(stem.with_extension("si"), assumed)?;
        if info.is_compound() {
            let filters = FileData::parse(&stem.with_extension("cfe"), |cfe| {
                let table = Table::read(cfe.as_ref(), Some(info.id()))?;
                FileData::parse(&stem.with_extension("cfs"), |cfs| {
                    FieldFilters::from_table(cfs, &table, info.version(), false)
                })
            })?;
            return Ok(Self { info, files: vec![filters] });
        }
        let mut seen = BTreeSet::new();
        let files = blm_paths.iter().map(|path| {
            FileData::parse(path, |blm| {
                let filters = FieldFilters::from_blm(blm, &info)?;
                let repeated = filters.field_numbers().find(|&number| !seen.insert(number));
                repeated.map_or(Ok(filters), |number| Err(duplicate_field(number)))
            })
        });
        Ok(Self { info, files: files.collect::<Result<_>>()? })
    }
}

/// The loose `.blm` files of each segment, by its number and name. Any file of a segment reveals
/// it, so that one whose `.si` is lost is not passed over.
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
            let blm_paths = segments.entry((number, name.to_owned())).or_default();
            blm_paths.extend(file_name.ends_with(".blm").then(|| entry.path()));
        }
    }
    if segments.is_empty() && !has_commit {
        let message = "not a Lucene index: it has no segment and no segments_N file";
        return Err(Error::new(crate::ErrorKind::NotAFilter, message));
    }
    Ok(segments)
}

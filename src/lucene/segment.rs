//! One segment of an index directory: its release, its field names and its filters.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::compound::CompoundTable;
use super::files::{FileData, open_names};
use super::filters::{FieldFilters, duplicate_field};
use super::names::FieldNames;
use super::other_format::OtherFormat;
use super::segment_info::SegmentInfo;
use super::set::FuzzySet;
use super::version::Version;
use crate::answer::Answer;
use crate::error::{Error, Result};

/// One segment of an [`Index`](super::Index).
#[derive(Debug)]
pub struct Segment {
    name: String,
    info: Option<SegmentInfo>,
    names: Option<FieldNames>,
    other_format: Option<OtherFormat>,
    filters: Result<Vec<FieldFilters<FileData>>>,
}

impl Segment {
    /// `loose` is the files in `directory` that are named after the segment.
    pub(super) fn open(
        directory: &Path,
        name: String,
        loose: &BTreeSet<PathBuf>,
        assumed: Option<Version>,
    ) -> Self {
        let stem = directory.join(&name);
        let other_format = loose
            .iter()
            .find_map(|path| OtherFormat::of_file_name(path.as_os_str().as_encoded_bytes()));
        let mut segment =
            Self { name, info: None, names: None, other_format, filters: Ok(Vec::new()) };
        segment.filters = segment.read(&stem, loose, assumed);
        segment
    }

    /// Reads the field names before any loose filters, and keeps them even if a filter is damaged,
    /// because the names show whether a field number means the same in the other segments.
    fn read(
        &mut self,
        stem: &Path,
        loose: &BTreeSet<PathBuf>,
        assumed: Option<Version>,
    ) -> Result<Vec<FieldFilters<FileData>>> {
        let info = SegmentInfo::open(stem.with_extension("si"), assumed)?;
        let with_extension = |wanted| {
            loose.iter().filter(move |path| path.extension().is_some_and(|end| end == wanted))
        };
        let mut packed = info.is_compound().then(|| open_compound(stem, &info)).transpose()?;
        self.names = match &mut packed {
            Some(packed) => {
                self.other_format = packed.other_format();
                packed.names.take()
            }
            None => open_names(&stem.with_extension("fnm"), info.id())?,
        };
        // An update of doc values writes the names again, and may add a field to them.
        for path in with_extension("fnm").filter(|path| path.with_extension("") != stem) {
            if let (Some(names), Some(update)) = (&mut self.names, open_names(path, info.id())?) {
                names.extend(&update).map_err(|error| error.in_file(path))?;
            }
        }
        let filters = match packed {
            Some(packed) => vec![packed],
            None => open_loose(with_extension("blm"), &info)?,
        };
        self.info = Some(info);
        Ok(filters)
    }

    /// Lucene's name for the segment, such as `_0`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What its `.si` file says, unless the segment has [damage](Self::damage).
    pub fn info(&self) -> Option<&SegmentInfo> {
        self.info.as_ref()
    }

    /// The names of its fields, unless its `.fnm` file is missing or cannot be read.
    pub fn names(&self) -> Option<&FieldNames> {
        self.names.as_ref()
    }

    /// The format of its filters that are not Lucene's, if it has any.
    pub fn other_format(&self) -> Option<OtherFormat> {
        self.other_format
    }

    /// Why the segment's filters cannot be used, if they cannot. Having none is not damage.
    pub fn damage(&self) -> Option<&Error> {
        self.filters.as_ref().err()
    }

    /// The fields that have a usable filter, in ascending order.
    pub fn field_numbers(&self) -> impl ExactSizeIterator<Item = u32> {
        BTreeSet::from_iter(self.files().iter().flat_map(FieldFilters::field_numbers)).into_iter()
    }

    /// A field's set, if it has a usable one. The number is [this segment's](Self::names).
    pub fn field(&self, number: u32) -> Option<FuzzySet<&[u8]>> {
        self.files().iter().find_map(|file| file.field(number))
    }

    /// Whether the field may hold `key`. A field without a usable filter answers MAYBE. The number
    /// is [this segment's](Self::names).
    pub fn contains(&self, field_number: u32, key: impl AsRef<[u8]>) -> Answer {
        self.field(field_number).map_or(Answer::Maybe, |set| set.contains(key))
    }

    fn files(&self) -> &[FieldFilters<FileData>] {
        self.filters.as_deref().unwrap_or_default()
    }
}

fn open_compound(stem: &Path, info: &SegmentInfo) -> Result<FieldFilters<FileData>> {
    FileData::parse(&stem.with_extension("cfe"), |cfe| {
        let table = CompoundTable::read(cfe.as_ref(), Some(info.id()))?;
        FileData::parse(&stem.with_extension("cfs"), |cfs| {
            FieldFilters::from_table(cfs, &table, info.version(), false)
        })
    })
}

fn open_loose<'a>(
    blm_paths: impl Iterator<Item = &'a PathBuf>,
    info: &SegmentInfo,
) -> Result<Vec<FieldFilters<FileData>>> {
    let mut seen = BTreeSet::new();
    let files = blm_paths.map(|path| {
        FileData::parse(path, |blm| {
            let filters = FieldFilters::from_blm(blm, info)?;
            let repeated = filters.field_numbers().find(|&number| !seen.insert(number));
            repeated.map_or(Ok(filters), |number| Err(duplicate_field(number)))
        })
    });
    files.collect()
}

//! What a path holds. Commands open their arguments here, so they all explain a wrong file alike.

mod fields;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use fuzzyset::dedup::{self, Snapshot};
use fuzzyset::lucene::{self, FieldFilters, FileData, FileKind, OtherFormat, Version};
use fuzzyset::search::Directory;
use fuzzyset::{Catalog, ErrorKind, Header, OpenOptions, RangeFilter, Reader};

use crate::ui::explain;
pub use fields::{FieldChoice, other_format_note, pick_field};

/// The flags that say how to read Lucene's files.
#[derive(clap::Args)]
pub struct LuceneArgs {
    /// The Lucene release that wrote a bare set, such as 10.4. A .blm or .cfs file needs it only
    /// if its .si file is missing, or names a release newer than those tested
    #[arg(long = "lucene", value_name = "VERSION", value_parser = lucene_version, help_heading = "Lucene")]
    pub version: Option<Version>,

    /// The field to use, of a .blm or .cfs file or an index directory
    #[arg(long, value_name = "NAME", help_heading = "Lucene", conflicts_with = "field_number")]
    field_name: Option<String>,

    /// The field to use, by its number, which can differ from one segment to the next
    #[arg(long, value_name = "N", help_heading = "Lucene")]
    field_number: Option<u32>,
}

pub fn lucene_version(text: &str) -> Result<Version, String> {
    text.parse().map_err(|error| explain(&error))
}

impl LuceneArgs {
    pub fn field(&self) -> Option<FieldChoice> {
        let by_name = self.field_name.clone().map(FieldChoice::Name);
        by_name.or(self.field_number.map(FieldChoice::Number))
    }

    /// Opens `path`, which must have fields if one was picked.
    pub fn open(&self, path: &Path) -> Result<Stored> {
        let stored = Stored::open(path, self.version)?;
        ensure!(
            self.field().is_none()
                || matches!(stored, Stored::LuceneFields(_) | Stored::LuceneIndex(_)),
            "{}: {} has no fields; drop {}",
            path.display(),
            stored.description(),
            if self.field_name.is_some() { "--field-name" } else { "--field-number" }
        );
        Ok(stored)
    }
}

/// Anything that holds filters, opened.
pub enum Stored {
    Filter(Reader<'static>),
    RangeFilter(RangeFilter<'static>),
    Catalog(Catalog<'static>),
    State(Snapshot),
    LuceneSet(lucene::FuzzySet<FileData>),
    LuceneFields(FieldFilters<FileData>),
    LuceneIndex(lucene::Index),
}

impl Stored {
    /// Opens a file or a directory; `version` is the value of `--lucene`.
    pub fn open(path: &Path, version: Option<Version>) -> Result<Self> {
        let stored = if path.is_dir() {
            Self::open_directory(path, version)?
        } else {
            let is_other = |error: &fuzzyset::Error| error.kind() == ErrorKind::NotAFilter;
            match Reader::open(path) {
                Err(error) if is_other(&error) => match RangeFilter::open(path) {
                    Err(other) if is_other(&other) => match Catalog::open(path) {
                        Err(other) if is_other(&other) => Self::open_foreign(path, version, error)?,
                        catalog => Self::Catalog(catalog?),
                    },
                    filter => Self::RangeFilter(filter?),
                },
                reader => Self::Filter(reader?),
            }
        };
        let ours = matches!(
            stored,
            Self::Filter(_) | Self::RangeFilter(_) | Self::Catalog(_) | Self::State(_)
        );
        ensure!(
            !ours || version.is_none(),
            "{}: is {}, not Lucene's; drop --lucene",
            path.display(),
            stored.description()
        );
        Ok(stored)
    }

    pub fn description(&self) -> &'static str {
        match self {
            Self::Filter(_) => "a fuzzyset filter",
            Self::RangeFilter(_) => "a range filter",
            Self::Catalog(_) => "a catalog",
            Self::State(_) => "a dedup state",
            Self::LuceneSet(_) => "a bare Lucene set",
            Self::LuceneFields(_) => "a Lucene index file",
            Self::LuceneIndex(_) => "a Lucene index",
        }
    }

    fn open_directory(path: &Path, version: Option<Version>) -> Result<Self> {
        let name = path.display();
        if dedup::is_state(path) {
            return Ok(Self::State(Snapshot::open(path)?));
        }
        match lucene::Index::open(path, version) {
            Err(error) if error.kind() != ErrorKind::NotAFilter => Err(error.into()),
            Ok(index) if version.is_some() || !is_indexed(path) => Ok(Self::LuceneIndex(index)),
            _ if is_indexed(path) => {
                bail!("{name}: is an indexed directory, not a filter; search it with `find`")
            }
            _ => bail!(
                "{name}: is a directory, but not an indexed one, a dedup state or a Lucene index"
            ),
        }
    }

    fn open_foreign(
        path: &Path,
        version: Option<Version>,
        refusal: fuzzyset::Error,
    ) -> Result<Self> {
        let name = path.display();
        if let Some(format) = OtherFormat::of_file_name(path.as_os_str().as_encoded_bytes()) {
            bail!("{name}: {}", other_format_note(format));
        }
        // If a file's first bytes are damaged, its extension still tells its type.
        let by_name = path.extension().is_some_and(|end| end == "blm" || end == "cfs");
        let kind = FileKind::sniff(&front(path)?).or(by_name.then_some(FileKind::Blm));
        match (kind, version) {
            (Some(FileKind::Blm | FileKind::CompoundData), _) => {
                let filters = FieldFilters::open(path, version);
                Ok(Self::LuceneFields(filters?))
            }
            (Some(FileKind::Set) | None, Some(version)) => {
                Ok(Self::LuceneSet(lucene::FuzzySet::open(path, version)?))
            }
            (Some(FileKind::Set), None) => bail!(
                "{name}: not a fuzzyset filter, but it looks like a bare Lucene set; \
                 name the release that wrote it with --lucene VERSION, such as --lucene 10.4"
            ),
            (None, None) => bail!("{refusal}; if Lucene wrote it, give --lucene VERSION"),
            (Some(_), _) => bail!(
                "{name}: this Lucene file holds no filters; name the segment's .blm or .cfs file, \
                 or its directory (--lucene is needed only for a bare set)"
            ),
        }
    }
}

/// Opens a filter in our own format, and reads only its header.
pub fn open_filter(path: &Path) -> Result<Reader<'static>> {
    OpenOptions::new().open_unmapped(path).map_err(|error| {
        let lucenes = || front(path).is_ok_and(|front| FileKind::sniff(&front).is_some());
        if error.kind() == ErrorKind::NotAFilter && lucenes() {
            return anyhow!(
                "{}: not a fuzzyset filter; it looks like Lucene's, which only build, check, \
                 inspect, verify and downsize work on (--lucene)",
                path.display()
            );
        }
        error.into()
    })
}

/// Whether `path` is a URL, which can name only a directory that is searched.
pub fn is_url(path: &Path) -> bool {
    fuzzyset::fs::require_local(path).is_err()
}

/// Whether a directory has an index in the usual place.
pub fn is_indexed(path: &Path) -> bool {
    path.is_dir() && Directory::new(path).is_indexed()
}

fn front(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let len = Header::LEN.max(FileKind::SNIFF_LEN) as u64;
    File::open(path)
        .and_then(|file| file.take(len).read_to_end(&mut bytes))
        .with_context(|| path.display().to_string())?;
    Ok(bytes)
}

//! Recognises the folders of Delta, Iceberg and Hudi tables. Such a folder holds files that the
//! table has deleted or replaced, and only the table's own library knows which files are live.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::storage::{Objects, Selection, Storage};

const DELTA_LOG: &str = "_delta_log";
const ICEBERG_METADATA: &str = "metadata";
const ICEBERG_DATA: &str = "data";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TableFormat {
    Delta,
    Iceberg,
    Hudi,
}

impl TableFormat {
    fn refusal(self, relation: &str, path: &Path) -> Error {
        let format = match self {
            Self::Delta => "a Delta",
            Self::Iceberg => "an Iceberg",
            Self::Hudi => "a Hudi",
        };
        let message = format!(
            "{relation} {format} table, whose files hold deleted rows too; list the live files \
             with --files-from (in Python, give files= or the table itself), or take every data \
             file with --all-files (all_files=True)"
        );
        Error::invalid(message).in_file(path)
    }

    /// Whether a file of this name, below the table's folder, holds no rows.
    fn is_metadata(self, name: &Path) -> bool {
        let last = last_name(name);
        match self {
            Self::Delta => {
                [DELTA_LOG, "_symlink_format_manifest"].iter().any(|is| name.starts_with(is))
                    || last.starts_with("deletion_vector_") && last.ends_with(".bin")
            }
            Self::Iceberg => name.starts_with(ICEBERG_METADATA) || last.ends_with(".puffin"),
            Self::Hudi => name.starts_with(".hoodie") || last.starts_with(".hoodie"),
        }
    }
}

fn last_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Whether a file is named as Iceberg names a table's state: `v3.metadata.json`, or
/// `00003-UUID.metadata.json`, either of which may be compressed.
fn is_iceberg_state(name: &str) -> bool {
    let name = name.trim_end_matches(".gz").strip_suffix(".metadata.json");
    let Some(stem) = name.map(|stem| stem.trim_end_matches(".gz")) else { return false };
    let numbered =
        || stem.split_once('-').filter(|(_, id)| id.len() == 36).map(|(number, _)| number);
    stem.strip_prefix('v').or_else(numbered).is_some_and(|number| number.parse::<u64>().is_ok())
}

fn is_hudi_log(name: &str) -> bool {
    name.starts_with('.') && name.contains(".log.") && !name.ends_with(".crc")
}

/// The folder and the format of the table that has metadata of this name.
fn table_marked_by(name: &Path) -> Option<(&Path, TableFormat)> {
    name.ancestors().find_map(|path| match (path.parent()?, last_name(path)) {
        (folder, DELTA_LOG) => Some((folder, TableFormat::Delta)),
        (folder, ".hoodie") => Some((folder, TableFormat::Hudi)),
        (folder, last) if last.starts_with(".hoodie_partition_metadata") => {
            Some((folder, TableFormat::Hudi))
        }
        (folder, last) if folder.ends_with(ICEBERG_METADATA) && is_iceberg_state(last) => {
            Some((folder.parent()?, TableFormat::Iceberg))
        }
        _ => None,
    })
}

/// Whether a name may tell something about a table. Every listed name is tested, so this is quick.
pub(super) fn is_mark(name: &Path) -> bool {
    let mut pieces = name.as_os_str().as_encoded_bytes().split(|&byte| byte == b'/');
    pieces.any(|piece| matches!(piece, b"_delta_log" | b"metadata" | [b'.', ..]))
}

fn is_iceberg(storage: &dyn Storage, folder: &Path) -> bool {
    let children = storage.children(&folder.join(ICEBERG_METADATA)).unwrap_or_default();
    children.iter().any(|child| child.name.to_str().is_some_and(is_iceberg_state))
}

/// Fails if `folder` is a partition of a table, or is in Iceberg's folder of data. Each partition of
/// Hudi has a mark of its own.
pub(super) fn refuse_inside(storage: &dyn Storage, folder: &Path) -> Result<()> {
    let real = (!storage.is_bucket()).then(|| folder.canonicalize().ok()).flatten();
    let folders = real.as_deref().unwrap_or(folder).ancestors();
    // In place of partitions, Delta may spread its files over folders of two random characters.
    let is_partition = |path: &&Path| last_name(path).contains('=') || last_name(path).len() == 2;
    let mut above_partitions = folders.take_while(is_partition).filter_map(Path::parent);
    let mut above_data =
        folders.filter(|is| last_name(is) == ICEBERG_DATA).filter_map(Path::parent);
    if above_partitions
        .any(|is| !last_name(is).contains('=') && storage.is_folder(&is.join(DELTA_LOG)))
    {
        Err(TableFormat::Delta.refusal("is part of", folder))
    } else if above_data.any(|table| is_iceberg(storage, table)) {
        Err(TableFormat::Iceberg.refusal("is part of", folder))
    } else {
        Ok(())
    }
}

/// Takes the tables' metadata out of a listing, or without `all_files` the whole tables.
///
/// # Errors
///
/// Without `all_files`, if the directory itself is a table. A table below it is an error of the
/// listing.
pub(super) fn screen(
    storage: &dyn Storage,
    selection: &Selection,
    all_files: bool,
    Objects { files, marks, errors, .. }: &mut Objects,
) -> Result<()> {
    let mut tables = BTreeMap::<&Path, BTreeSet<_>>::new();
    for mark in marks.iter() {
        // A glob may have kept the listing out of a folder of metadata.
        let unlisted = || {
            let folder = mark.parent().filter(|_| mark.ends_with(ICEBERG_METADATA))?;
            is_iceberg(storage, &selection.path_of(folder))
                .then_some((folder, TableFormat::Iceberg))
        };
        if let Some((folder, format)) = table_marked_by(mark).or_else(unlisted) {
            tables.entry(folder).or_default().insert(format);
        }
    }
    if tables.is_empty() {
        return Ok(());
    }
    // From the innermost table: its folder, a format of it, and the name below that folder.
    let tables_of = |name: &Path| {
        let folders = name.ancestors().skip(1).filter_map(|is| tables.get_key_value(is));
        Vec::from_iter(
            folders.flat_map(|(&folder, formats)| formats.iter().map(move |&is| (folder, is))),
        )
    };
    let is_metadata = |name: &Path| {
        let mut tables = tables_of(name).into_iter();
        tables.any(|(folder, format)| {
            name.strip_prefix(folder).is_ok_and(|is| format.is_metadata(is))
        })
    };
    if all_files {
        files.retain(|file| !is_metadata(&file.name));
        let in_hudi = |name: &Path| tables_of(name).iter().any(|(_, is)| *is == TableFormat::Hudi);
        let logs =
            marks.iter().filter(|is| is_hudi_log(last_name(is)) && in_hudi(is) && !is_metadata(is));
        let unread =
            || Error::unsupported("left out: Hudi's log files are not read; compact the table");
        errors.extend(logs.map(|log| unread().in_file(selection.path_of(log))));
    } else if let Some(format) = tables.get(Path::new("")).and_then(BTreeSet::first) {
        return Err(format.refusal("is", &selection.path));
    } else {
        let mut refused = BTreeMap::<PathBuf, _>::new();
        files.retain(|file| {
            let outermost = tables_of(&file.name).pop();
            refused.extend(outermost.map(|(folder, format)| (selection.path_of(folder), format)));
            outermost.is_none()
        });
        errors.extend(refused.iter().map(|(path, format)| format.refusal("left out: it is", path)));
    }
    Ok(())
}

//! Folders named `name=value`, by which Hive, Spark and their kin partition a table. The value is a
//! field of every record below the folder, and usually is not in the files.

use std::ffi::OsString;
use std::path::Path;

use borsh::BorshSerialize;
use percent_encoding::percent_decode;

use super::names::columns_named;

/// What writers put in a folder's name for a null.
const NULL: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize)]
pub(crate) struct Partition {
    pub(crate) name: Vec<u8>,
    pub(crate) value: Option<Vec<u8>>,
    /// A bit for each field that takes its value from this folder.
    pub(crate) fields: u64,
}

impl Partition {
    /// The partitions of the file at `path`, from the outermost.
    pub(crate) fn all_of(path: &Path, fields: &[String], any_field: bool) -> Vec<Self> {
        let (folders, decode) =
            (partition_folders(path), |text| percent_decode(text).collect::<Vec<_>>());
        let partitions = folders.iter().map(|is| is.as_encoded_bytes()).filter_map(|folder| {
            let equals = memchr::memchr(b'=', folder)?;
            let value = Some(&folder[equals + 1..]).filter(|&value| value != NULL).map(decode);
            Some(Self { name: decode(&folder[..equals]), value, fields: any_field.into() })
        });
        let mut partitions: Vec<_> = partitions.collect();
        for (field, name) in fields.iter().enumerate() {
            for at in columns_named(name, partitions.iter().map(|is| &is.name[..])) {
                partitions[at].fields |= 1 << field;
            }
        }
        partitions
    }
}

/// The folders named `name=value` above the file at `path`. Every folder of the absolute path
/// counts, so that a file has the same fields from whichever directory it is named.
pub(crate) fn partition_folders(path: &Path) -> Vec<OsString> {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut folders = Vec::new();
    for folder in absolute.parent().into_iter().flatten() {
        if folder == ".." { _ = folders.pop() } else { folders.push(folder) }
    }
    folders.retain(|folder| folder.as_encoded_bytes().iter().skip(1).any(|&byte| byte == b'='));
    folders.into_iter().map(ToOwned::to_owned).collect()
}

//! Folders named `name=value`, by which Hive, Spark and their kin partition a table. The value is a
//! field of every record below the folder, and usually is not in the files. A table with a log
//! states such values itself.

use std::ffi::OsString;
use std::path::Path;

use borsh::BorshSerialize;
use percent_encoding::percent_decode;

use super::Kind;
use super::names::columns_named;
use crate::records::{Column, Constant, Constants};

/// What writers put in a folder's name for a null.
const NULL: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize)]
pub(crate) struct Partition {
    pub(crate) name: Vec<u8>,
    pub(crate) value: Option<Vec<u8>>,
    /// Whether the value is a number or a boolean, which JSON does not put in quotes.
    pub(crate) is_literal: bool,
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
            Some(Self { name: decode(&folder[..equals]), value, is_literal: false, fields: 0 })
        });
        Self::assign(partitions.collect(), fields, any_field)
    }

    /// What each column of a table holds in a file that lacks it: a constant, or else null.
    pub(crate) fn of_table(
        columns: &[Column],
        constants: &Constants,
        fields: &[String],
        any_field: bool,
    ) -> Vec<Self> {
        let partitions = columns.iter().map(|Column { name, .. }| {
            let constant = constants.iter().find(|(column, _)| column == name).map(|(_, is)| is);
            let value = constant.map(|constant| match constant {
                Constant::Text(text) | Constant::Number(text) => text.clone().into(),
                Constant::Boolean(value) => value.to_string().into(),
            });
            let is_literal = !matches!(constant, None | Some(Constant::Text(_)));
            Self { name: name.clone().into(), value, is_literal, fields: 0 }
        });
        Self::assign(partitions.collect(), fields, any_field)
    }

    pub(crate) fn kind(&self) -> Kind {
        match self.value.as_deref() {
            Some([b'-' | b'0'..=b'9', ..]) if self.is_literal => Kind::Number,
            _ => Kind::Partition,
        }
    }

    /// Gives each field the partitions that it names.
    fn assign(mut partitions: Vec<Self>, fields: &[String], any_field: bool) -> Vec<Self> {
        partitions.iter_mut().for_each(|partition| partition.fields = any_field.into());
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
    let absolute = std::path::absolute(path).ok().filter(|_| !crate::fs::is_url(path));
    let absolute = absolute.unwrap_or_else(|| path.to_owned());
    let mut folders = Vec::new();
    for folder in absolute.parent().into_iter().flatten() {
        if folder == ".." { _ = folders.pop() } else { folders.push(folder) }
    }
    folders.retain(|folder| folder.as_encoded_bytes().iter().skip(1).any(|&byte| byte == b'='));
    folders.into_iter().map(ToOwned::to_owned).collect()
}

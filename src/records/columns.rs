//! What a Delta or Iceberg table says about the columns of its Parquet files. A file keeps the
//! names that its columns had when it was written, and may lack some of the table's columns.

use borsh::BorshSerialize;

/// A column of a table, or a member of a struct in one.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize)]
#[non_exhaustive]
pub struct Column {
    /// Its present name.
    pub name: String,
    /// Its Parquet field id. Where a file has ids too, they alone decide which column is which.
    pub id: Option<i32>,
    /// The names that it may have in a file.
    pub stored_names: Vec<String>,
    /// The members of the struct that it holds, through any lists and values of maps.
    pub members: Vec<Column>,
}

impl Column {
    /// Creates a column with no id, stored names or members. If all of a table's columns are like
    /// this, its files' own names are used.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Whether a table with these columns may name them differently than its files do.
    pub(super) fn are_mapped(columns: &[Self]) -> bool {
        columns.iter().any(|column| column.id.is_some() || !column.stored_names.is_empty())
    }

    /// The one of `columns` that a file has under this name and id.
    #[cfg(feature = "parquet")]
    pub(super) fn stored_as<'a>(
        columns: &'a [Self],
        name: &str,
        id: Option<i32>,
    ) -> Option<&'a Self> {
        let find = |is_same: fn(&str, &str) -> bool| {
            columns.iter().find(|column| match column.id.zip(id) {
                Some((own, id)) => own == id,
                None => column.stored_names.iter().any(|own| is_same(own, name)),
            })
        };
        find(|own, name| own == name).or_else(|| find(str::eq_ignore_ascii_case))
    }
}

/// The value that a column has in every row of a file which lacks it, such as a partition's value.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize)]
#[non_exhaustive]
pub enum Constant {
    /// A string, or a date or time in ISO 8601.
    Text(String),
    /// A finite number, as JSON writes it.
    Number(String),
    /// `true` or `false`.
    Boolean(bool),
}

/// The constants of one file, by their columns' names.
pub(crate) type Constants = [(String, Constant)];

//! A cursor over one column of one row group.
//!
//! A column is a sequence of *entries*. Each is a value, or marks a null or an empty list somewhere
//! on the way to one, and its [`Levels`] tell which.

use parquet::basic::Encoding;

use super::encodings::{Dictionary, Values, too_few_values};
use super::pages::{PackedPage, PageSource, Pages};
use super::runs::Runs;
use super::schema::{Levels, PlainSize};
use super::{ParquetFile, damaged};
use crate::error::{Error, Result};

#[cold]
pub(super) fn rows_disagree() -> Error {
    damaged("a column does not have the rows that the footer claims")
}

/// A test by which a search skips pages. Its methods may give a false `true`, never a false
/// `false`.
pub(super) trait PageTest {
    /// Whether plain-encoded `values` may include a wanted value; `None` if the test cannot tell.
    fn in_plain(&self, values: &[u8]) -> Option<bool>;

    fn passes(&mut self, value: &[u8]) -> bool;
}

pub(super) struct ColumnCursor {
    pages: Pages,
    most: Levels,
    storage: PlainSize,
    /// The dictionary's page, until a value is wanted from it.
    packed_dictionary: Option<PackedPage>,
    dictionary: Dictionary,
    /// Whether a value in the dictionary passes the search's test, once that is known.
    dictionary_passes: Option<bool>,
    repetitions: Runs,
    definitions: Runs,
    values: Values,
    /// How many of the page's entries have levels that are still to be read.
    left: u32,
    /// The levels of the next entry, if they have been read.
    ahead: Option<Levels>,
    /// How many rows have been started.
    rows: u64,
}

impl ColumnCursor {
    pub(super) fn open(
        file: &ParquetFile,
        group: u64,
        column: usize,
        from: &PageSource,
    ) -> Result<Self> {
        let of = &file.schema.columns[column];
        Ok(Self {
            pages: Pages::open(file, group, column, from)?,
            most: of.most,
            storage: of.storage,
            packed_dictionary: None,
            dictionary: Dictionary::default(),
            dictionary_passes: None,
            repetitions: Runs::default(),
            definitions: Runs::default(),
            values: Values::default(),
            left: 0,
            ahead: None,
            rows: 0,
        })
    }

    /// Whether each row has one entry.
    pub(super) fn is_flat(&self) -> bool {
        self.most.repetition == 0
    }

    pub(super) fn rows(&self) -> u64 {
        self.rows
    }

    #[inline]
    fn peek(&mut self) -> Result<Option<Levels>> {
        if self.ahead.is_none() {
            if self.left == 0 && !self.turn_page()? {
                return Ok(None);
            }
            let level = |runs: &mut Runs, most: u8| {
                runs.next().filter(|&level| level <= most.into()).ok_or_else(too_few_values)
            };
            self.left -= 1;
            self.ahead = Some(Levels {
                repetition: level(&mut self.repetitions, self.most.repetition)? as u8,
                definition: level(&mut self.definitions, self.most.definition)? as u8,
            });
        }
        Ok(self.ahead)
    }

    #[inline]
    pub(super) fn levels(&mut self) -> Result<Levels> {
        self.peek()?.ok_or_else(rows_disagree)
    }

    /// The level of the list that the next entry adds to; zero if the row has no more.
    #[inline]
    pub(super) fn continues(&mut self) -> Result<u8> {
        Ok(if self.is_flat() { 0 } else { self.peek()?.map_or(0, |next| next.repetition) })
    }

    /// Takes the next entry, which must be there, and gives its value.
    #[inline]
    pub(super) fn take(&mut self) -> Result<Option<&[u8]>> {
        let levels = self.levels()?;
        self.ahead = None;
        self.rows += u64::from(levels.repetition == 0);
        match levels.definition == self.most.definition {
            _ if self.rows == 0 => Err(rows_disagree()),
            true => self.values.next(&self.dictionary).map(Some).ok_or_else(too_few_values),
            false => Ok(None),
        }
    }

    /// In a flat column, takes up to `most` rows that are known not to be null, until `each`
    /// returns `false`. This is [`ColumnCursor::take`] without the cost of decoding levels.
    #[inline]
    pub(super) fn take_dense(
        &mut self,
        most: u32,
        mut each: impl FnMut(&[u8], u64) -> Result<bool>,
    ) -> Result<()> {
        let most = if self.ahead.is_some() { 0 } else { most.min(self.left) };
        let dense = self.definitions.repeats(self.most.definition.into()).min(most.into());
        let (start, mut goes_on) = (self.rows, true);
        while goes_on && self.rows < start + dense {
            let value = self.values.next(&self.dictionary).ok_or_else(too_few_values)?;
            goes_on = each(value, self.rows)?;
            self.rows += 1;
        }
        self.left -= (self.rows - start) as u32;
        self.definitions.skip_repeats(self.rows - start);
        Ok(())
    }

    pub(super) fn seek(&mut self, row: u64) -> Result<()> {
        if self.is_flat() && self.ahead.is_none() && self.rows + u64::from(self.left) <= row {
            self.rows += u64::from(std::mem::take(&mut self.left));
            while self.rows < row {
                let page = self.next_page()?.ok_or_else(rows_disagree)?;
                if self.rows + u64::from(page.entries()) > row {
                    self.start_page(&page)?;
                    break;
                }
                self.rows += u64::from(page.entries());
            }
        }
        while self.rows < row || self.continues()? > 0 {
            self.take()?;
            if self.is_flat() {
                let most = (row - self.rows).try_into().unwrap_or(u32::MAX);
                self.take_dense(most, |_, _| Ok(true))?;
            }
        }
        if self.rows == row { Ok(()) } else { Err(rows_disagree()) }
    }

    /// In a flat column, at a page boundary, skips the pages in which no value can pass `test`.
    #[inline]
    pub(super) fn skip_failing_pages(&mut self, test: &mut impl PageTest) -> Result<()> {
        while self.left == 0 && self.ahead.is_none() {
            let Some(page) = self.next_page()? else { break };
            if !page.uses_dictionary() || self.dictionary_passes(test)? {
                self.start_page(&page)?;
                match &self.values {
                    Values::Plain { bytes, .. } if test.in_plain(bytes) == Some(false) => {}
                    _ => break,
                }
            }
            (self.rows, self.left) = (self.rows + u64::from(page.entries()), 0);
        }
        Ok(())
    }

    /// Checks that the column ends here, after this many rows.
    pub(super) fn finish(&mut self, rows: u64) -> Result<()> {
        if self.rows == rows && self.peek()?.is_none() { Ok(()) } else { Err(rows_disagree()) }
    }

    fn dictionary_passes(&mut self, test: &mut impl PageTest) -> Result<bool> {
        if let Some(passes) = self.dictionary_passes {
            return Ok(passes);
        }
        let mut passes = true;
        if let Some(page) = &self.packed_dictionary {
            let values = page.unpack(self.most)?.values;
            passes = test.in_plain(&values) != Some(false);
            if passes {
                self.dictionary = Dictionary::new(values, page.entries(), self.storage)?;
                self.packed_dictionary = None;
                passes = self.dictionary.values().any(|value| test.passes(value));
            }
        }
        Ok(*self.dictionary_passes.insert(passes))
    }

    fn next_page(&mut self) -> Result<Option<PackedPage>> {
        while let Some(page) = self.pages.next()? {
            if !page.is_dictionary() {
                if page.entries() > 0 {
                    return Ok(Some(page));
                }
            } else if self.rows > 0 || self.packed_dictionary.is_some() {
                return Err(damaged("a dictionary is not at the start of its column"));
            } else if page.encoding() == Encoding::PLAIN || page.uses_dictionary() {
                self.packed_dictionary = Some(page);
            } else {
                return Err(damaged("a dictionary is not in the plain encoding"));
            }
        }
        Ok(None)
    }

    #[inline(never)]
    fn turn_page(&mut self) -> Result<bool> {
        self.next_page()?.map_or(Ok(false), |page| self.start_page(&page).map(|()| true))
    }

    fn start_page(&mut self, page: &PackedPage) -> Result<()> {
        if let Some(packed) = self.packed_dictionary.take_if(|_| page.uses_dictionary()) {
            let values = packed.unpack(self.most)?.values;
            self.dictionary = Dictionary::new(values, packed.entries(), self.storage)?;
        }
        // Free the previous page before allocating the next.
        (self.values, self.repetitions, self.definitions) = Default::default();
        let sections = page.unpack(self.most)?;
        self.repetitions = Runs::of_levels(sections.repetitions, self.most.repetition);
        self.definitions = Runs::of_levels(sections.definitions, self.most.definition);
        self.values = Values::new(sections.values, page.encoding(), self.storage)?;
        self.left = page.entries();
        Ok(())
    }
}

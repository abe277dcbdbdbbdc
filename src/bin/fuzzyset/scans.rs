//! Ranges on the command line: the lines of `check --range`, and keys that do not sort as meant.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use fuzzyset::records::Rules;
use fuzzyset::{Answer, RangeFilter};

/// How the bounds are written.
#[derive(Clone, Copy)]
pub struct Scans {
    pub hex: bool,
}

impl Scans {
    /// Answers for one line. An error quotes the line.
    pub fn answer(self, filter: &RangeFilter, line: &[u8]) -> Result<Answer> {
        let answer = || {
            let mut cells = line.split(|&byte| byte == b'\t');
            let (Some(start), Some(end), None) = (cells.next(), cells.next(), cells.next()) else {
                bail!(
                    "it needs one tab, between START and END; give keys that hold tabs with --hex"
                );
            };
            let (start, end) = (self.bound(start)?, self.bound(end)?);
            if end.is_empty() {
                return Ok(filter.contains_range(start..));
            }
            ensure!(
                start <= end,
                "START is after END; keys are compared as bytes, so numbers need a fixed width"
            );
            Ok(filter.contains_range(start..end))
        };
        let quoted = || String::from_utf8_lossy(&line[..line.len().min(200)]);
        answer().with_context(|| format!("the range {:?}", quoted()))
    }

    fn bound(self, text: &[u8]) -> Result<Cow<'_, [u8]>> {
        if !self.hex || text.is_empty() {
            return Ok(text.into());
        }
        let mut rules = Rules::default();
        rules.hex = true;
        Ok(rules.key(text)?.into_owned().into())
    }
}

/// Watches for keys that are all numbers, but whose order as bytes is not that of their values.
#[derive(Default)]
pub struct Widths {
    has_text: bool,
    /// The number of digits before any decimal point, in the last key.
    last: Option<usize>,
    differ: bool,
}

impl Widths {
    pub fn note(&mut self, key: &[u8]) {
        let digits = key.strip_prefix(b"-").unwrap_or(key);
        let parts = || digits.splitn(2, |&byte| byte == b'.');
        self.has_text = self.has_text || !parts().flatten().all(u8::is_ascii_digit);
        if !self.has_text {
            let width = parts().next().map_or(0, <[u8]>::len);
            self.differ |= self.last.replace(width).is_some_and(|last| last != width);
        }
    }

    pub fn are_of_unpadded_numbers(&self) -> bool {
        self.differ && !self.has_text
    }
}

//! The lines of `check --range`: a start, a tab and an end.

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

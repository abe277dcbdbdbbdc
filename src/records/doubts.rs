//! Text that could not be read as asked. A search looks for its keys in that text too, so that it
//! never calls a key absent which may be there.

use std::borrow::Cow;
use std::ops::Range;

use super::problem::ProblemKind;
use super::values::{Kind, Kinds};

/// One record, or a run of lines, that could not be read as asked.
pub(crate) struct Doubt {
    pub(crate) kind: ProblemKind,
    /// The position of the field that it concerns, unless it concerns all.
    pub(crate) field: Option<u8>,
    /// The line that it starts on.
    pub(crate) line: u64,
    /// How many records the chunk has before it.
    pub(crate) records_before: usize,
    pub(crate) message: Cow<'static, str>,
    /// How a key is looked for in it.
    pub(crate) kinds: Kinds,
    /// Its place in [`Doubts::text`], with a final LF.
    pub(crate) text: Range<usize>,
}

/// The doubts of one chunk.
#[derive(Default)]
pub(super) struct Doubts {
    pub(super) list: Vec<Doubt>,
    pub(super) text: Vec<u8>,
    pub(super) kinds: Kinds,
}

impl Doubts {
    pub(super) fn clear(&mut self) {
        self.list.clear();
        self.text.clear();
        self.kinds = Kinds::default();
    }

    pub(super) fn push(
        &mut self,
        field: Option<u8>,
        kind: ProblemKind,
        (line, records_before): (u64, usize),
        text: &[u8],
        message: Cow<'static, str>,
    ) {
        let (start, mut kinds) = (self.text.len(), Kinds::default());
        self.text.extend_from_slice(text);
        self.text.push(b'\n');
        // Text that is only in another encoding has had its ASCII read properly.
        if kind != ProblemKind::NotUtf8 {
            kinds.insert(Kind::Unread);
        }
        if str::from_utf8(text).is_err() {
            kinds.insert(Kind::Undecoded);
        }
        self.kinds = self.kinds.union(kinds);
        self.list.push(Doubt {
            kind,
            field,
            line,
            records_before,
            message,
            kinds,
            text: start..self.text.len(),
        });
    }
}

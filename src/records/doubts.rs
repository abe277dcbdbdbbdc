//! A *doubt* is text that could not be read as asked. A search looks for its keys in doubts too, so
//! that it never calls a key absent which may be there.

use std::borrow::Cow;
use std::ops::Range;

use super::problem::ProblemKind;
use super::values::{Kind, Kinds};

/// One record, or a run of lines, that could not be read as asked.
pub(crate) struct Doubt {
    pub(crate) kind: ProblemKind,
    /// The position of the field that the doubt concerns, or `None` for all fields.
    pub(crate) field: Option<u8>,
    pub(crate) line: u64,
    /// How many records the chunk has before it.
    pub(crate) records_before: usize,
    pub(crate) message: Cow<'static, str>,
    /// The kinds under which keys are looked for in the text.
    pub(crate) kinds: Kinds,
    /// The range of the doubt's text in [`Doubts::text`], including a final LF.
    pub(crate) text: Range<usize>,
}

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
        // A key that is merely not UTF-8 was still parsed, so its ASCII needs no second search.
        if kind != ProblemKind::NotUtf8 {
            kinds.insert(Kind::Unread);
        }
        if str::from_utf8(text).is_err() {
            kinds.insert(Kind::Undecoded);
        }
        self.kinds = self.kinds.union(kinds);
        let text = start..self.text.len();
        self.list.push(Doubt { kind, field, line, records_before, message, kinds, text });
    }
}

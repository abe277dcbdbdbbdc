//! From a file's bytes to lines and words of UTF-8, whatever the format of its records.

pub(crate) mod buffer;
pub(crate) mod decoders;
pub(crate) mod lines;
pub(crate) mod signatures;
pub(crate) mod stream;
pub(crate) mod vector;
pub(crate) mod words;

//! A directory of segments and its index.

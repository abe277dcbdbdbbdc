//! What depends on the computer: instruction sets, buffers, portable arithmetic and threads.

pub(crate) mod cpu;
pub(crate) mod math;
pub(crate) mod memory;
#[cfg(all(feature = "search", unix))]
pub(crate) mod ordered;
pub mod threads;

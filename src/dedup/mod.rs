//! De-duplication that survives a restart.

//! Verify requirements on an unmodified program.

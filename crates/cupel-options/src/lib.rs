//! The table of flags, as data.

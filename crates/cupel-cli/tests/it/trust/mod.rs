//! Incremental builds equal clean ones, whatever happened before.

//! Actions, artifacts and runfiles as plain data.

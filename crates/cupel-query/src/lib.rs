//! Queries over targets, configured targets and actions.

//! The order and number of running actions.

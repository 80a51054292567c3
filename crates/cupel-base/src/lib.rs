//! Labels, depsets, diagnostics, observations, the memo engine and the store.

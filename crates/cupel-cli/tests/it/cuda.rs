//! The CUDA rules.

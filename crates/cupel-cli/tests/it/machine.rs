//! The machine as an input, and reproducible outputs.

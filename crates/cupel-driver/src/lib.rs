//! Takes a command through the stages.

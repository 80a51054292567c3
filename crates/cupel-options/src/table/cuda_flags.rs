//! The flags of the CUDA rules.

use super::Section;

pub(super) static SECTIONS: &[Section] = &[];

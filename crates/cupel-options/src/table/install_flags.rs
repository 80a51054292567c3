//! The flags of `install`.

use super::Section;

pub(super) static SECTIONS: &[Section] = &[];

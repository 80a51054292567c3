//! The flags that choose a target and a kind of build.

use super::Section;

pub(super) static SECTIONS: &[Section] = &[];

//! The flags of the cache, the sandbox and the checks on actions.

use super::Section;

pub(super) static SECTIONS: &[Section] = &[];

//! The flags of the cache, the sandbox and the checks on actions.

use super::Section;
use crate::flag::Flag;
use crate::flag::Kind::*;
use crate::syntax;

#[rustfmt::skip]
pub(super) static SECTIONS: &[Section] = &[
    Section { title: "The cache and checks on actions", flags: &[
        Flag::new("cache_max_size", Text, "20G", "How large the shared results of actions may grow: 500M, 2T").checked(|text| syntax::parse_size(text).map(drop)),
        Flag::new("cache_max_age", Text, "30d", "After how long unused state is removed by `cache gc`: 12h, 7d").checked(|text| syntax::parse_age(text).map(drop)),
        Flag::new("sandbox_debug", Bool, "false", "Keep each action's sandbox, and say where it is"),
        Flag::new("check_determinism", Bool, "false", "Run every action twice, and name those whose outputs differ"),
    ]},
];

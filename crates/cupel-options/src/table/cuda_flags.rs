//! The flags of the CUDA rules.

use super::Section;
use crate::flag::Flag;
use crate::flag::Kind::*;

#[rustfmt::skip]
pub(super) static SECTIONS: &[Section] = &[
    Section { title: "CUDA", flags: &[
        Flag::new("cuda", Choice(&["auto", "on", "off"]), "auto", "Use CUDA if it is installed, insist on it, or build without it").tools_too(),
        Flag::new("cuda_archs", Text, "", "The GPUs to compile for: `sm_80,sm_90`, `compute_90`, `lto_80` or `native`").target_only(),
        Flag::new("cuda_copt", Repeated, "", "Pass an option to `nvcc` when it compiles").target_only(),
    ] },
];

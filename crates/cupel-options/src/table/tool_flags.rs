//! The flags of coverage, and of the commands that write files for other tools.

use super::{Section, check};
use crate::Command::{Compdb, Export, Init, Report};
use crate::flag::Flag;
use crate::flag::Kind::{Bool, Choice, Text};

#[rustfmt::skip]
pub(super) static SECTIONS: &[Section] = &[
    Section { title: "Coverage", flags: &[
        Flag::new("collect_code_coverage", Bool, "false", "Count the lines that tests run; `cupel coverage` sets it").target_only(),
        Flag::new("instrumentation_filter", Text, "^//", "Measure the targets whose labels match: REGEX,-REGEX").checked(check::filter).target_only(),
        Flag::new("instrument_test_targets", Bool, "false", "Measure the tests' own sources too").target_only(),
        Flag::new("combined_report", Choice(&["lcov", "none"]), "lcov", "Whether to add up the coverage of all tests in one file"),
    ]},
    Section { title: "What is written", flags: &[
        Flag::new("out", Text, "", "Write here").only(&[Compdb, Export, Report]),
        Flag::new("language", Choice(&["c++", "cuda"]), "c++", "The language of a new project").only(&[Init]),
        Flag::new("from-cmake", Bool, "false", "Translate the CMake project that is here").formerly("from_cmake").only(&[Init]),
        Flag::new("cmake_source", Text, ".", "The folder of the top CMakeLists.txt, if it is further down").only(&[Init]),
    ]},
];

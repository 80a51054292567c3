//! A new project: a library, a program and a test.

use std::path::Path;

use crate::Project;

const COMMON: [(&str, &str); 3] = [
    ("scale.h", include_str!("../templates/scale.h")),
    ("main.cc", include_str!("../templates/main.cc")),
    ("scale_test.cc", include_str!("../templates/scale_test.cc")),
];
const CPP: [(&str, &str); 2] =
    [("BUILD.bazel", include_str!("../templates/cpp.BUILD")), ("scale.cc", include_str!("../templates/scale.cc"))];
const CUDA: [(&str, &str); 2] =
    [("BUILD.bazel", include_str!("../templates/cuda.BUILD")), ("scale.cu", include_str!("../templates/scale.cu"))];

pub fn template(folder: &Path, is_cuda: bool) -> Project {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let name = crate::module_name(&folder.file_name().unwrap_or_default().to_string_lossy());
    let module = format!("module(name = \"{name}\")\n\nbazel_dep(name = \"rules_cc\", version = \"0.1.1\")\n");
    let ignored = "/bazel-*\n/compile_commands.json\n/cupel-report.html\n";
    let ignored = (!folder.join(".gitignore").exists()).then_some((".gitignore", ignored));
    let files = COMMON.into_iter().chain(if is_cuda { CUDA } else { CPP }).chain([("MODULE.bazel", module.as_str())]);
    let files = files.chain(ignored).map(|(name, text)| (name.to_owned(), text.into())).collect();
    Project { files, remarks: Vec::new(), has_tests: true }
}

//! Linkstamps: sources that are compiled for each program, with the workspace status as macros.

use cupel_base::depset::unique;
use cupel_base::{Depset, Result, Str, path};
use cupel_plan::{Artifact, CommandLine};

use super::{Link, LinkKind};
use crate::cc::compile::CompileVariables;
use crate::cc::features::{Category, actions};
use crate::cc::scope::{Run, Scope};

const REDACTED: &str = r#"#define BUILD_EMBED_LABEL "redacted"
#define BUILD_HOST "redacted"
#define BUILD_USER "redacted"
#define BUILD_SCM_REVISION "0"
#define BUILD_SCM_STATUS "redacted"
#define BUILD_TIMESTAMP 0
"#;

/// Writes the header `$1` from the status files that follow it.
const STATUS_TO_HEADER: &str = r#"
header=$1; shift
status=$(cat "$@")
value() { printf '%s\n' "$status" | sed -n "s/^$1 //p" | tail -n 1 | sed 's/[\\"]/\\&/g'; }
{
  for key in BUILD_EMBED_LABEL BUILD_HOST BUILD_USER BUILD_SCM_STATUS; do
    printf '#define %s "%s"\n' $key "$(value $key)"
  done
  revision=$(value BUILD_SCM_REVISION) timestamp=$(value BUILD_TIMESTAMP)
  printf '#define BUILD_SCM_REVISION "%s"\n#define BUILD_TIMESTAMP %s\n' "${revision:-0}" "${timestamp:-0}"
} > "$header"
"#;

/// Compiles the linkstamps among the link's inputs, and returns the objects.
pub fn compile(scope: &Scope, link: &Link, linked: &Depset<Artifact>) -> Result<Vec<Artifact>> {
    let stamps: Vec<_> = link.inputs.iter().flat_map(|input| &input.linkstamps).collect();
    if stamps.is_empty() {
        return Ok(Vec::new());
    }
    let output = link.output.root_relative_path();
    let folder = path::join(path::dirname(output), &path::join("_objs", path::basename(output)));
    let header = scope.declare_at_root(&path::join(&folder, "build_info.h"));
    if link.stamp {
        let status = [Artifact::stable_status(), Artifact::volatile_status()];
        let files = [&header].into_iter().chain(&status).map(|file| file.path().as_str());
        let arguments = CommandLine::of(["-c", STATUS_TO_HEADER, "sh"].into_iter().chain(files));
        // The volatile status is in no key, so the time stamp is renewed when what is linked changes, and only then.
        let inputs = Depset::new(status, [linked.clone()]);
        scope.run_program("CppBuildInfo", &"/bin/sh".into(), arguments, inputs, &header)?;
    } else {
        scope.rule.write(&header, REDACTED, false)?;
    }

    let defines = [
        format!("GPLATFORM=\"{}\"", scope.features.config.identifier),
        "BUILD_COVERAGE_ENABLED=0".into(),
        format!("G3_TARGET_NAME=\"{}\"", scope.label()),
        format!("G3_BUILD_TARGET=\"{}\"", link.output.path()),
    ];
    let options = scope.options();
    let general = CompileVariables {
        defines: defines.into_iter().map(Str::from).collect(),
        includes: Depset::of([".".into()]),
        flags: [&options.copts[..], &options.cxxopts].concat(),
        pic: options.force_pic || (link.kind != LinkKind::Executable && scope.uses_pic(true)),
        ..CompileVariables::default()
    };
    let mut variables = general.build(scope.toolchain);
    variables.set("includes", vec![header.path().clone()]);
    let mut objects = Vec::new();
    for source in unique(stamps.iter().map(|stamp| &stamp.source).collect()) {
        let stem = path::join(&folder, path::without_extension(source.root_relative_path()));
        let object = scope.declare_at_root(&scope.features.config.artifact_name(Category::OBJECT, &stem));
        variables.set("source_file", source.path());
        variables.set("output_file", object.path());
        let headers = stamps.iter().filter(|stamp| stamp.source == *source).map(|stamp| stamp.headers.clone());
        let headers = headers.chain([scope.toolchain.files.compiler.clone()]);
        scope.run(Run {
            action: actions::LINKSTAMP_COMPILE,
            mnemonic: "CppLinkstampCompile",
            progress: format!("Compiling {}", source.path()),
            variables: &variables,
            inputs: Depset::new([source.clone(), header.clone()], headers),
            outputs: vec![object.clone()],
        })?;
        objects.push(object);
    }
    Ok(objects)
}

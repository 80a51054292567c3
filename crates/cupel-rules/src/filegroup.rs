//! `filegroup`: one name for the files of several targets.

use cupel_analysis::{NativeRule, RuleContext};
use cupel_base::{Depset, Result};
use cupel_loading::{Attribute, RuleClass};
use cupel_plan::Runfiles;
use cupel_value::{DefaultInfo, Providers};

pub fn rule() -> NativeRule {
    let class = RuleClass::native("filegroup").attrs([
        Attribute::labels("srcs").allow_files(),
        Attribute::labels("data").allow_files(),
        Attribute::string("output_group"),
        Attribute::strings("output_licenses"),
        // Only rules inside Bazel ever read it.
        Attribute::string("path"),
    ]);
    NativeRule { class, implementation: analyze }
}

fn analyze(ctx: &RuleContext) -> Result<Providers> {
    let files = match ctx.string("output_group") {
        "" => ctx.file_set("srcs"),
        group if group.ends_with("_INTERNAL_") => {
            return Err(ctx.attr_error("output_group", format!("the output group `{group}` is internal")));
        }
        group => Depset::union(ctx.deps("srcs").iter().map(|dep| dep.output_group(group))),
    };
    Ok(Providers::default().with(DefaultInfo {
        // A group of one file can stand wherever a program is wanted.
        executable: files.single().cloned(),
        default_runfiles: ctx.collect_runfiles(),
        data_runfiles: Some(Runfiles::merge([Runfiles::of(files.clone()), ctx.data_runfiles("data")])),
        ..DefaultInfo::of(files)
    }))
}

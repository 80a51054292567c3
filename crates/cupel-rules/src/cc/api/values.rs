//! The fields and methods of the C++ types, as Starlark sees them.

use std::sync::Arc;

use cupel_base::{Depset, Result, Str};
use cupel_plan::Artifact;
use cupel_value::{Arguments, FromValue, Native, Value};
use serde::{Deserialize, Serialize};

use crate::cc::compile::CompilationOutputs;
use crate::cc::features::{FeatureConfiguration, ToolchainConfig, Variables};
use crate::cc::info::{CcInfo, CompilationContext, DebugContext, Library, LinkerInput, LinkingContext, Linkstamp};
use crate::cc::toolchain::CcToolchain;

/// Starlark's `FeatureConfiguration`. It is stored as the question, and the toolchain remembers the answer.
#[derive(Clone, Serialize, Deserialize)]
pub struct Features {
    pub toolchain: CcToolchain,
    pub requested: Vec<Str>,
    pub unsupported: Vec<Str>,
}

impl Features {
    pub fn resolve(&self) -> Result<Arc<FeatureConfiguration>> {
        self.toolchain.configure(self.requested.clone(), self.unsupported.clone())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LinkingOutputs {
    pub executable: Option<Artifact>,
    pub library: Option<Library>,
}

/// Implements [`Native`] for a type whose fields are expressions of `$this`, and the way back from a value.
macro_rules! native {
    ($type:ident, $name:literal, $provider:expr, |$this:ident| { $($field:ident: $value:expr,)* } $($methods:tt)*) => {
        #[typetag::serde(name = $name)]
        impl Native for $type {
            fn type_name(&self) -> &'static str {
                $name
            }

            fn provider(&self) -> Option<&'static str> {
                $provider
            }

            fn field_names(&self) -> &'static [&'static str] {
                &[$(stringify!($field)),*]
            }

            fn field(&self, name: &str) -> Option<Value> {
                let $this = self;
                match name {
                    $(stringify!($field) => Some(Value::from($value)),)*
                    _ => None,
                }
            }

            $($methods)*
        }

        impl FromValue for $type {
            fn from_value(value: &Value) -> Result<$type> {
                value.downcast().cloned().ok_or_else(|| value.expected(concat!("a `", $name, "`")))
            }
        }
    };
}

native!(CcInfo, "CcInfo", Some("CcInfo"), |info| {
    compilation_context: Value::native(info.compilation.clone()),
    linking_context: Value::native(info.linking.clone()),
}
    fn method_names(&self) -> &'static [&'static str] {
        &["debug_context"]
    }

    fn call_method(&self, _name: &str, arguments: Arguments) -> Result<Value> {
        arguments.finish().map(|()| Value::native(self.debug.clone()))
    }
);

native!(CompilationContext, "CompilationContext", None, |context| {
    defines: context.defines.clone(),
    direct_headers: [&context.direct_public_headers[..], &context.direct_private_headers].concat(),
    direct_private_headers: context.direct_private_headers.clone(),
    direct_public_headers: context.direct_public_headers.clone(),
    direct_textual_headers: context.direct_textual_headers.clone(),
    external_includes: context.external_includes.clone(),
    framework_includes: context.framework_includes.clone(),
    headers: context.headers.clone(),
    includes: context.includes.clone(),
    local_defines: context.local_defines.clone(),
    quote_includes: context.quote_includes.clone(),
    system_includes: context.system_includes.clone(),
    validation_artifacts: context.header_tokens.clone(),
});

native!(LinkingContext, "LinkingContext", None, |context| {
    linker_inputs: context.inputs.clone(),
});

native!(DebugContext, "CcDebugInfoContext", None, |context| {
    files: context.dwo_files.clone(),
    pic_files: context.pic_dwo_files.clone(),
});

native!(LinkerInput, "LinkerInput", None, |input| {
    additional_inputs: input.additional_inputs.clone(),
    libraries: Value::list(input.libraries.iter().cloned().map(Value::native)),
    linkstamps: Value::list(input.linkstamps.iter().cloned().map(Value::native)),
    owner: input.owner,
    user_link_flags: input.flags.clone(),
});

native!(Linkstamp, "Linkstamp", None, |_stamp| {}
    fn method_names(&self) -> &'static [&'static str] {
        &["file", "hdrs"]
    }

    fn call_method(&self, name: &str, arguments: Arguments) -> Result<Value> {
        arguments.finish().map(|()| if name == "file" { self.source.clone().into() } else { self.headers.clone().into() })
    }
);

native!(Library, "LibraryToLink", None, |library| {
    alwayslink: library.alwayslink,
    dynamic_library: library.dynamic_library.clone(),
    interface_library: library.interface_library.clone(),
    lto_bitcode_files: Vec::<Artifact>::new(),
    objects: library.objects.clone(),
    pic_lto_bitcode_files: Vec::<Artifact>::new(),
    pic_objects: library.pic_objects.clone(),
    pic_static_library: library.pic_static_library.clone(),
    resolved_symlink_dynamic_library: library.resolved_dynamic_library.clone(),
    resolved_symlink_interface_library: library.resolved_interface_library.clone(),
    static_library: library.static_library.clone(),
});

native!(CompilationOutputs, "CcCompilationOutputs", None, |outputs| {
    objects: outputs.objects.clone(),
    pic_objects: outputs.pic_objects.clone(),
}
    fn method_names(&self) -> &'static [&'static str] {
        &["temps"]
    }

    fn call_method(&self, _name: &str, arguments: Arguments) -> Result<Value> {
        arguments.finish().map(|()| Depset::of(self.temps.clone()).into())
    }
);

native!(LinkingOutputs, "CcLinkingOutputs", None, |outputs| {
    executable: outputs.executable.clone(),
    library_to_link: outputs.library.clone().map(Value::native),
});

native!(Features, "FeatureConfiguration", None, |_features| {});
native!(Variables, "Variables", None, |_variables| {});
native!(ToolchainConfig, "CcToolchainConfigInfo", Some("CcToolchainConfigInfo"), |_config| {});

native!(CcToolchain, "CcToolchainInfo", Some("CcToolchainInfo"), |toolchain| {
    all_files: toolchain.files.all.clone(),
    ar_executable: toolchain.tool_path("ar").unwrap_or_default(),
    built_in_include_directories: toolchain.include_folders.clone(),
    compiler: toolchain.config.compiler.clone(),
    compiler_executable: toolchain.tool_path("gcc").unwrap_or_default(),
    cpu: toolchain.config.target_cpu.clone(),
    gcov_executable: toolchain.tool_path("gcov").unwrap_or_default(),
    ld_executable: toolchain.tool_path("ld").unwrap_or_default(),
    libc: toolchain.config.target_libc.clone(),
    nm_executable: toolchain.tool_path("nm").unwrap_or_default(),
    objcopy_executable: toolchain.tool_path("objcopy").unwrap_or_default(),
    objdump_executable: toolchain.tool_path("objdump").unwrap_or_default(),
    preprocessor_executable: toolchain.tool_path("cpp").unwrap_or_default(),
    strip_executable: toolchain.tool_path("strip").unwrap_or_default(),
    sysroot: toolchain.sysroot.clone(),
    target_gnu_system_name: toolchain.config.target_system_name.clone(),
    toolchain_id: toolchain.config.identifier.clone(),
}
    fn gives_copy(&self, field: &str) -> bool {
        field == "built_in_include_directories"
    }

    fn host_inputs(&self) -> Option<cupel_base::Shared<cupel_plan::HostInputs>> {
        Some(self.0.host_inputs())
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["dynamic_runtime_lib", "needs_pic_for_dynamic_libraries", "static_runtime_lib"]
    }

    fn call_method(&self, name: &str, mut arguments: Arguments) -> Result<Value> {
        let features = arguments.required::<Features>("feature_configuration")?.resolve()?;
        arguments.finish()?;
        if name == "needs_pic_for_dynamic_libraries" {
            return Ok(self.uses_pic(&features, true).into());
        }
        Ok(self.runtime_library(&features, name == "static_runtime_lib")?.cloned().unwrap_or_default().into())
    }
);

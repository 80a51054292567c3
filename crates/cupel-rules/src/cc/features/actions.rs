//! The names of the actions that toolchains describe.

pub const ASSEMBLE: &str = "assemble";
pub const PREPROCESS_ASSEMBLE: &str = "preprocess-assemble";
pub const C_COMPILE: &str = "c-compile";
pub const CPP_COMPILE: &str = "c++-compile";
pub const LINKSTAMP_COMPILE: &str = "linkstamp-compile";
pub const HEADER_PARSING: &str = "c++-header-parsing";
pub const MODULE_COMPILE: &str = "c++-module-compile";
pub const MODULE_CODEGEN: &str = "c++-module-codegen";
pub const LTO_BACKEND: &str = "lto-backend";
pub const LINK_EXECUTABLE: &str = "c++-link-executable";
pub const LINK_DYNAMIC: &str = "c++-link-dynamic-library";
pub const LINK_NODEPS_DYNAMIC: &str = "c++-link-nodeps-dynamic-library";
pub const LINK_STATIC: &str = "c++-link-static-library";
pub const STRIP: &str = "strip";
pub const OBJCOPY: &str = "objcopy_embed_data";
pub const CC_FLAGS: &str = "cc-flags-make-variable";
pub const VALIDATE_STATIC_LIBRARY: &str = "validate-static-library";

/// Every action that runs the compiler.
pub const COMPILE: &[&str] = &[
    ASSEMBLE,
    PREPROCESS_ASSEMBLE,
    LINKSTAMP_COMPILE,
    C_COMPILE,
    CPP_COMPILE,
    HEADER_PARSING,
    MODULE_COMPILE,
    MODULE_CODEGEN,
    LTO_BACKEND,
];
/// Those that compile C++.
pub const CPP: &[&str] = &[LINKSTAMP_COMPILE, CPP_COMPILE, HEADER_PARSING, MODULE_COMPILE, MODULE_CODEGEN, LTO_BACKEND];
/// Those that run the preprocessor.
pub const PREPROCESS: &[&str] =
    &[PREPROCESS_ASSEMBLE, LINKSTAMP_COMPILE, C_COMPILE, CPP_COMPILE, HEADER_PARSING, MODULE_COMPILE];
/// Every action that runs the linker.
pub const LINK: &[&str] = &[LINK_EXECUTABLE, LINK_DYNAMIC, LINK_NODEPS_DYNAMIC];
pub const LINK_SHARED: &[&str] = &[LINK_DYNAMIC, LINK_NODEPS_DYNAMIC];

/// The action configs that every rule asks for.
pub fn requested_by_default() -> impl Iterator<Item = &'static str> {
    COMPILE.iter().chain(LINK).copied().chain([LINK_STATIC, STRIP, OBJCOPY, CC_FLAGS])
}

"""Built-in globals under other names: a file cannot both read a global and define its name."""

builtins = struct(
    cc_common = cc_common,
    CcInfo = CcInfo,
    CcSharedLibraryInfo = CcSharedLibraryInfo,
    CcSharedLibraryHintInfo = CcSharedLibraryHintInfo,
    DebugPackageInfo = DebugPackageInfo,
    CcToolchainConfigInfo = CcToolchainConfigInfo,
)

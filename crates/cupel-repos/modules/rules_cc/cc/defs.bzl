"""The C and C++ rules, in one file."""

load("//cc/common:builtins.bzl", "builtins")
load("//cc/toolchains:cc_flags_supplier.bzl", _cc_flags_supplier = "cc_flags_supplier")
load("//cc/toolchains:compiler_flag.bzl", _compiler_flag = "compiler_flag")

cc_binary = native.cc_binary
cc_import = native.cc_import
cc_library = native.cc_library
cc_proto_library = native.cc_proto_library
cc_shared_library = native.cc_shared_library
cc_static_library = native.cc_static_library
cc_test = native.cc_test
cc_toolchain = native.cc_toolchain
cc_toolchain_suite = native.cc_toolchain_suite
fdo_prefetch_hints = native.fdo_prefetch_hints
fdo_profile = native.fdo_profile
objc_import = native.objc_import
objc_library = native.objc_library

cc_flags_supplier = _cc_flags_supplier
compiler_flag = _compiler_flag

cc_common = builtins.cc_common
CcInfo = builtins.CcInfo
CcToolchainConfigInfo = builtins.CcToolchainConfigInfo
DebugPackageInfo = builtins.DebugPackageInfo

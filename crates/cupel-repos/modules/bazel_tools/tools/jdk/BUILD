load("//tools/private:placeholders.bzl", "refused")

package(default_visibility = ["//visibility:public"])

[alias(
    name = name,
    actual = "@host_jdk//:" + name,
) for name in [
    "jni",
    "jni_header",
    "jni_md_header-linux",
]]

[refused(
    name = "jni_md_header-" + system,
    reason = "the host's JDK has headers only for Linux",
    tags = ["manual"],
) for system in [
    "darwin",
    "freebsd",
    "openbsd",
    "windows",
]]

[toolchain_type(name = name) for name in [
    "bootstrap_runtime_toolchain_type",
    "runtime_toolchain_type",
    "toolchain_type",
]]

[refused(
    name = name,
    reason = "Cupel does not build or run Java",
    tags = ["manual"],
) for name in [
    "current_host_java_runtime",
    "current_java_runtime",
    "current_java_toolchain",
    "toolchain",
]]

filegroup(
    name = "bzl_srcs",
    srcs = glob(["*.bzl"]),
)

# The defaults of `--proto_compiler` and the `--proto_toolchain_for_*` flags.
[alias(
    name = name,
    actual = "@protobuf//:" + name,
    visibility = ["//visibility:public"],
) for name in [
    "cc_toolchain",
    "java_toolchain",
    "javalite_toolchain",
    "protoc",
]]

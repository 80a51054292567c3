load(":sh_toolchain.bzl", "sh_toolchain")

package(default_visibility = ["//visibility:public"])

toolchain_type(name = "toolchain_type")

sh_toolchain(
    name = "host_shell",
    path = "/bin/bash",
)

toolchain(
    name = "host_toolchain",
    toolchain = ":host_shell",
    toolchain_type = ":toolchain_type",
)

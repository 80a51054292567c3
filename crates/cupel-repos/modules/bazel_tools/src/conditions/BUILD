package(default_visibility = ["//visibility:public"])

[config_setting(
    name = name,
    constraint_values = ["@platforms//os:" + os] + ["@platforms//cpu:" + cpu for cpu in cpus],
) for name, os, cpus in [
    ("darwin", "osx", []),
    ("darwin_arm64", "osx", ["aarch64"]),
    ("darwin_arm64e", "osx", ["arm64e"]),
    ("darwin_x86_64", "osx", ["x86_64"]),
    ("freebsd", "freebsd", []),
    ("linux", "linux", []),
    ("linux_aarch64", "linux", ["aarch64"]),
    ("linux_arm", "linux", ["aarch32"]),
    ("linux_mips64", "linux", ["mips64"]),
    ("linux_ppc", "linux", ["ppc"]),
    ("linux_ppc64le", "linux", ["ppc64le"]),
    ("linux_riscv64", "linux", ["riscv64"]),
    ("linux_s390x", "linux", ["s390x"]),
    ("linux_x86_64", "linux", ["x86_64"]),
    ("openbsd", "openbsd", []),
    ("windows", "windows", []),
    ("windows_arm64", "windows", ["aarch64"]),
    ("windows_msvc", "windows", []),
    ("windows_x64", "windows", ["x86_64"]),
]]

config_setting(
    name = "host_windows",
    values = {"host_cpu": "x64_windows"},
)

config_setting(
    name = "remote",
    define_values = {"EXECUTOR": "remote"},
)

config_setting(
    name = "debian_build",
    define_values = {"distribution": "debian"},
)

# Where constraints were until Bazel 6.

package(default_visibility = ["//visibility:public"])

[
    alias(
        name = name,
        actual = "@platforms//%s:%s" % (setting, name),
    )
    for setting, values in {
        "cpu": ["aarch64", "arm", "ppc", "s390x", "x86_32", "x86_64"],
        "os": ["android", "freebsd", "ios", "linux", "openbsd", "osx", "windows"],
    }.items()
    for name in [setting] + values
]

alias(
    name = "host_platform",
    actual = "//tools:host_platform",
)

load(":triples.bzl", "TRIPLES")

package(default_visibility = ["//visibility:public"])

# One for each value of --target. Naming it in --platforms, in a transition or as a parent sets that flag too.
[platform(
    name = name,
    constraint_values = [
        "@platforms//cpu:" + cpu,
        "@platforms//os:" + os,
    ],
    flags = ["--target=" + name],
) for name, (cpu, os) in TRIPLES.items()]

package(default_visibility = ["//visibility:public"])

# With no toolchain of this type, programs run on the `python3` in PATH.
toolchain_type(name = "toolchain_type")

"""The built-in rule `cc_toolchain`."""

cc_toolchain = native.cc_toolchain

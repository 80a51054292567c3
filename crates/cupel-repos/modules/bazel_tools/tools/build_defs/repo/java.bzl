"""The older name of `jvm_import_external`."""

load(":jvm.bzl", "jvm_import_external")

java_import_external = jvm_import_external

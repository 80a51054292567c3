"""A package that uses `py_proto_library` loads; building the target is an error."""

load("//python/private:unsupported.bzl", "unsupported")

py_proto_library = unsupported("py_proto_library")

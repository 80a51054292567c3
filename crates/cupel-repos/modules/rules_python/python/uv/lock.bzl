"""A package that uses `lock` loads; building the target is an error."""

load("//python/private:unsupported.bzl", "unsupported")

lock = unsupported("lock", [".run", ".update"], manual = True)

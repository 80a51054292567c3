"""A package that uses `py_console_script_binary` loads; building the target is an error."""

load("//python/private:unsupported.bzl", "unsupported")

py_console_script_binary = unsupported("py_console_script_binary")

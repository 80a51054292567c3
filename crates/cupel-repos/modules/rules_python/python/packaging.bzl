"""Wheels. A package that makes one loads; building it is an error."""

load("//python/private:unsupported.bzl", "unsupported")

PyWheelInfo = provider(fields = ["name_file", "wheel"])

py_package = unsupported("py_package")
py_wheel = unsupported("py_wheel", [".dist", ".publish"])
py_wheel_dist = unsupported("py_wheel_dist")
py_wheel_rule = unsupported("py_wheel_rule")

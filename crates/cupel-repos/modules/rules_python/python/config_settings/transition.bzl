"""The older place of the rules that take a `python_version`."""

load("//python:defs.bzl", _py_binary = "py_binary", _py_test = "py_test")

py_binary = _py_binary
py_test = _py_test

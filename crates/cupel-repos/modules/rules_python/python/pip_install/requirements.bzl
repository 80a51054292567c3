"""The older place of `compile_pip_requirements`."""

load("//python:pip.bzl", _compile_pip_requirements = "compile_pip_requirements")

compile_pip_requirements = _compile_pip_requirements

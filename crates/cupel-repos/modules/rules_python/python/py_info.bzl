"""The provider of Python libraries."""

load("//python/private:native.bzl", "NativePyInfo")

PyInfo = NativePyInfo

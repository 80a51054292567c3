"""Stands where Bazel downloads its coverage tools."""

_BUILD = """\
[
    alias(name = name, actual = "@bazel_tools//tools/test:" + name, visibility = ["//visibility:public"])
    for name in ["coverage_report_generator", "lcov_merger"]
]
"""

_tools = repository_rule(lambda ctx: ctx.file("BUILD", _BUILD))

remote_coverage_tools_extension = module_extension(lambda _: _tools(name = "remote_coverage_tools"))

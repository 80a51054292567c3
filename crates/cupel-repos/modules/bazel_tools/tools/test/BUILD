load("//tools/private:placeholders.bzl", "refused_tool")

[refused_tool(
    name = name,
    reason = "`cupel coverage` gathers and merges the counts itself",
    visibility = ["//visibility:public"],
) for name in [
    "collect_cc_coverage",
    "collect_coverage",
    "coverage_report_generator",
    "lcov_merger",
]]
